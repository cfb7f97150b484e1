package trycmd

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

// measuredAtOnce is how many paused sandboxes a comparison has running at a time.
const measuredAtOnce = 4

func compareCommand() *cobra.Command {
	var spec core.CheckSpec
	cmd := &cobra.Command{
		Use:   "compare SANDBOX...",
		Short: "Show the outcome, cost and changes of sandboxes in one table",
		Long: `Compare sandboxes in one table, like the table that emberbox try prints. The outcome and the
message come from each sandbox's newest run. Time, cost and changed lines are counted from when
the sandbox was created or forked.

A paused sandbox is resumed to measure it, and then paused again.`,
		Example: `  emberbox compare port-1 port-2
  emberbox compare port-1 port-2 --check 'npm run bench'`,
		Args:              command.ArgCount(1, core.MaxForks),
		ValidArgsFunction: command.CompleteSandboxes(-1),
		RunE:              command.WithClient(func(in command.Invocation) error { return compare(in, spec) }),
	}
	checkFlags(cmd, &spec)
	return cmd
}

func compare(in command.Invocation, spec core.CheckSpec) error {
	if err := spec.Clean(); err != nil {
		return err
	}
	var sandboxes []api.Sandbox
	for _, ref := range in.Args {
		sb, err := in.FindSandbox(in.Ctx, ref)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(sandboxes, func(other api.Sandbox) bool { return other.ID == sb.ID }) {
			sandboxes = append(sandboxes, sb)
		}
	}
	results := make([]api.Result, len(sandboxes))
	var group errgroup.Group
	group.SetLimit(measuredAtOnce)
	for i, sb := range sandboxes {
		group.Go(func() error {
			if err := in.Call(in.Ctx, http.MethodPost, "/sandboxes/"+sb.ID+"/result", spec, &results[i]); err != nil {
				return fmt.Errorf("%s: %w", sb.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return showResults(in, results, results)
}
