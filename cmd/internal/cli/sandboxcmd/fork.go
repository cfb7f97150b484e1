package sandboxcmd

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func forkCommand() *cobra.Command {
	spec := core.ForkSpec{Count: new(int)}
	var snapshotRef string
	cmd := &cobra.Command{
		Use:   "fork {SANDBOX | --snapshot SNAPSHOT}",
		Short: "Copy a sandbox or a snapshot, with its processes running",
		Long: `Copy a sandbox as it is now, or copy a snapshot. In each copy, the processes continue from that
moment. If any copy fails, none is kept.`,
		Example: `  emberbox fork demo --count 3 --name copy
  emberbox fork --snapshot before-upgrade`,
		Args:              command.ArgCount(0, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithClient(func(in command.Invocation) error {
			source, err := forkSource(in, snapshotRef)
			if err != nil {
				return err
			}
			var forks []api.Sandbox
			if err := in.Call(in.Ctx, http.MethodPost, source+"/fork", spec, &forks); err != nil {
				return err
			}
			return in.Show(forks, sandboxRows(forks...))
		}),
	}
	cmd.Flags().IntVarP(spec.Count, "count", "n", 1, "how many copies")
	cmd.Flags().Func("name", "the copy's `name`; several are called NAME-1, NAME-2 and so on",
		command.Into(&spec.Name, command.ParseText))
	cmd.Flags().BoolVar(&spec.KeepRun, "keep-run", false,
		"continue the agent's current run in each copy, instead of stopping it there")
	cmd.Flags().StringVar(&snapshotRef, "snapshot", "", "copy this `snapshot` instead of a sandbox")
	return cmd
}

func forkSource(in command.Invocation, snapshotRef string) (path string, err error) {
	if (len(in.Args) == 0) == (snapshotRef == "") {
		return "", errors.New("name either a sandbox or a --snapshot to fork")
	}
	if snapshotRef != "" {
		snapshot, err := in.FindSnapshot(in.Ctx, snapshotRef)
		return "/snapshots/" + snapshot.ID, err
	}
	sb, err := in.FindSandbox(in.Ctx, in.Args[0])
	return "/sandboxes/" + sb.ID, err
}
