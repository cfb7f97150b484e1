package trycmd

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

func keepCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "keep FORK",
		Short: "Keep one attempt of a try, and delete the others",
		Long: `Keep FORK, and delete the other attempts of the same try. It asks first. The original sandbox
and the try's snapshot also stay.`,
		Example:           `  emberbox keep port-2`,
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, path string) error {
			if !yes {
				if err := confirm(in, sb, path); err != nil {
					return err
				}
			}
			var kept api.Kept
			if err := in.Call(in.Ctx, http.MethodPost, path+"/keep", nil, &kept); err != nil {
				return err
			}
			rows := [][]string{{"Kept " + sb.Name}}
			for _, other := range kept.Deleted {
				rows = append(rows, []string{"Deleted " + other.Name})
			}
			return in.Show(kept, rows)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	return cmd
}

// confirm lists what would be deleted, and asks. It has nothing to ask if the sandbox has no rivals.
func confirm(in command.Invocation, sb api.Sandbox, path string) error {
	var tries []api.Try
	if err := in.Call(in.Ctx, http.MethodGet, path+"/tries", nil, &tries); err != nil {
		return err
	}
	isKept := func(attempt api.Result) bool { return attempt.SandboxID == sb.ID }
	var lines []string
	for _, try := range tries {
		if !slices.ContainsFunc(try.Attempts, isKept) {
			continue
		}
		for _, other := range slices.DeleteFunc(try.Attempts, isKept) {
			lines = append(lines, fmt.Sprintf("%s (%s): %s", other.Name, other.SandboxStatus, describeTask(other, 60)))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	in.Note("This deletes these sandboxes for good, with any work that you have not pulled:\n\n  %s\n",
		strings.Join(lines, "\n  "))
	return in.ConfirmUnlessInterrupted("deleted")
}
