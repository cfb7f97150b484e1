package runcmd

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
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
			r.ID[:client.ShortID], api.Outcome(r.Status, r.Undone),
			command.Since(r.StartedAt, "-"), command.Lasted(r.StartedAt, r.EndedAt),
			humanize.Comma(r.Usage.Tokens()), cost, command.Clip(command.OneLine(r.Prompt), 60),
		})
	}
	return rows
}

func listRuns(in command.Invocation, sb api.Sandbox) (runs []api.Run, err error) {
	err = in.Call(in.Ctx, http.MethodGet, "/sandboxes/"+sb.ID+"/runs", nil, &runs)
	return runs, err
}

// chooseRun returns the run that the second argument names, or else the one whose turn it is, or else the latest.
func chooseRun(in command.Invocation, sb api.Sandbox) (api.Run, error) {
	if len(in.Args) > 1 {
		return in.FindRun(in.Ctx, sb, in.Args[1])
	}
	runs, err := listRuns(in, sb)
	if err != nil {
		return api.Run{}, err
	}
	if len(runs) == 0 && sb.Status == core.Failed {
		return api.Run{}, fmt.Errorf("%s failed to start: %s", sb.Name, sb.LastError)
	}
	if len(runs) == 0 {
		return api.Run{}, fmt.Errorf(`%s has had no run; begin one with: emberbox run %s "PROMPT"`,
			sb.Name, command.RefOf(in, sb))
	}
	for _, run := range slices.Backward(runs) {
		if run.EndedAt.IsZero() {
			return run, nil
		}
	}
	return runs[0], nil
}

func runsCommand() *cobra.Command {
	var beforeFork bool
	cmd := &cobra.Command{
		Use:   "runs SANDBOX",
		Short: "List a sandbox's runs, newest first",
		Long: `List the prompts that a sandbox's agent has had, newest first, without waking it.
Wherever a command takes a RUN, the start of its id will do.`,
		Example:           "  emberbox runs coder",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return command.CallAndList(in, path+"/runs?before_fork="+strconv.FormatBool(beforeFork), runRows)
		}),
	}
	cmd.Flags().BoolVar(&beforeFork, "before-fork", false, "list the runs that a fork inherited, instead of its own")
	return cmd
}

func attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach SANDBOX [RUN]",
		Short: "Replay an agent's run, and follow it to its end",
		Long: `Replay a run, and follow it to its end. Without RUN, use the run in progress, or else the latest
run. This never wakes the sandbox.

The output and the exit code are the same as for emberbox run. Ctrl-C only detaches.`,
		Example: `  emberbox attach coder
  emberbox attach coder 3f9a --json > transcript.jsonl`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: completeRuns,
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
			run, err := chooseRun(in, sb)
			if err != nil {
				return err
			}
			in.Note("Run %s: %s", run.ID[:client.ShortID], command.Clip(command.OneLine(run.Prompt), 200))
			return watchRun(in, sb, run)
		}),
	}
}

func cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel SANDBOX [RUN]",
		Short: "Stop an agent's run, and every process that it started",
		Long: `Stop a run and every process that it started, or remove a prompt from the queue. Without RUN,
stop the run in progress. The sandbox and its files stay, and the next queued prompt starts.`,
		Example: `  emberbox cancel coder
  emberbox cancel coder 3f9a`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: completeRuns,
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
			run, err := chooseRun(in, sb)
			if err != nil {
				return err
			}
			if !run.EndedAt.IsZero() {
				return errors.New("there is nothing to cancel. " + runSummary(run))
			}
			return command.CallAndShowOne(in, http.MethodPost, client.RunPath(run)+"/cancel", nil, runRows)
		}),
	}
}

// completeRuns completes a sandbox, and then one of its runs.
func completeRuns(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) != 1 {
		return command.CompleteSandboxes(1)(cmd, args, typed)
	}
	_ = command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
		runs, err := listRuns(in, sb)
		for _, r := range runs {
			about := command.Clip(api.Outcome(r.Status, r.Undone)+": "+command.OneLine(r.Prompt), 60)
			ids = append(ids, cobra.CompletionWithDesc(r.ID[:client.ShortID], about))
		}
		return err
	})(cmd, args)
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
