package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

func runRows(runs ...api.Run) [][]string {
	rows := [][]string{{"RUN", "STATUS", "STARTED", "TIME", "TOKENS", "COST", "PROMPT"}}
	for _, r := range runs {
		cost := "-"
		if usd := r.Usage.CostUSD; usd != nil {
			cost = core.FormatDollars(*usd)
		}
		rows = append(rows, []string{
			r.ID[:client.ShortID], string(r.Status), since(r.StartedAt, "-"), lasted(r.StartedAt, r.EndedAt),
			humanize.Comma(r.Usage.Tokens()), cost, clip(oneLine(r.Prompt), 60),
		})
	}
	return rows
}

func listRuns(in invocation, sb api.Sandbox) (runs []api.Run, err error) {
	err = in.Call(in.ctx, http.MethodGet, "/sandboxes/"+sb.ID+"/runs", nil, &runs)
	return runs, err
}

// chooseRun returns the run that the second argument names, or else the one whose turn it is, or else the latest.
func chooseRun(in invocation, sb api.Sandbox) (api.Run, error) {
	if sb.Status == core.Failed {
		return api.Run{}, fmt.Errorf("%s failed to start: %s", sb.Name, sb.LastError)
	}
	if len(in.args) > 1 {
		return in.FindRun(in.ctx, sb, in.args[1])
	}
	runs, err := listRuns(in, sb)
	if err != nil {
		return api.Run{}, err
	}
	if len(runs) == 0 {
		return api.Run{}, fmt.Errorf(`%s has had no run; begin one with: emberbox run %s "PROMPT"`, sb.Name, refOf(in, sb))
	}
	for _, run := range slices.Backward(runs) {
		if run.EndedAt.IsZero() {
			return run, nil
		}
	}
	return runs[0], nil
}

func runsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "runs SANDBOX",
		Short:             "List a sandbox's runs, newest first",
		Long:              "List the prompts that a sandbox's agent has had, newest first, without waking it.\nWherever a command takes a RUN, the start of its id will do.",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			return callAndList(in, path+"/runs", runRows)
		}),
	}
}

func attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach SANDBOX [RUN]",
		Short: "Replay an agent's run, and follow it to its end",
		Long: `Replay a run, and follow it to its end: by default the one that is running, or else the latest.
It never wakes the sandbox. Its output and its exit code are those of emberbox run, and
Ctrl-C only detaches.`,
		Example: `  emberbox attach coder
  emberbox attach coder 3f9a --json > transcript.jsonl`,
		Args:              argCount(1, 2),
		ValidArgsFunction: completeRuns,
		RunE: withSandbox(func(in invocation, sb api.Sandbox, _ string) error {
			run, err := chooseRun(in, sb)
			if err != nil {
				return err
			}
			note("Run %s: %s", run.ID[:client.ShortID], clip(oneLine(run.Prompt), 200))
			return watchRun(in, sb, run)
		}),
	}
}

func cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel SANDBOX [RUN]",
		Short: "Stop an agent's run, with all that it started",
		Long: `Stop a run, with all that it started, or take a prompt out of the queue. By default it is
the one that is running. The sandbox and its files stay, and the next prompt has its turn.`,
		Args:              argCount(1, 2),
		ValidArgsFunction: completeRuns,
		RunE: withSandbox(func(in invocation, sb api.Sandbox, _ string) error {
			run, err := chooseRun(in, sb)
			if err != nil {
				return err
			}
			if !run.EndedAt.IsZero() {
				return errors.New("there is nothing to cancel. " + runSummary(run))
			}
			return callAndShowOne(in, http.MethodPost, client.RunPath(run)+"/cancel", nil, runRows)
		}),
	}
}
