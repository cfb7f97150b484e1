package sandboxcmd

import (
	"net/http"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

func snapshotCommand() *cobra.Command {
	var spec core.SnapshotSpec
	cmd := &cobra.Command{
		Use:   "snapshot SANDBOX",
		Short: "Save a sandbox's current state, to fork or roll back to later",
		Long: `Save a sandbox's memory, processes and disk as they are now. The sandbox keeps running. The
snapshot stays even if you delete the sandbox.`,
		Example: `  emberbox snapshot demo --name before-upgrade
  emberbox snapshot ls`,
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return command.CallAndShowOne(in, http.MethodPost, path+"/snapshot", spec, snapshotRows)
		}),
	}
	cmd.Flags().Func("name", "a `name` for the snapshot", command.Into(&spec.Name, command.ParseText))
	cmd.Flags().Func("expires-in", "delete it after this `time` (default: never)",
		command.Into(&spec.ExpiresIn, duration.Seconds))
	cmd.AddCommand(&cobra.Command{
		Use:   "ls [SANDBOX]",
		Short: "List snapshots, newest first",
		Example: `  emberbox snapshot ls
  emberbox snapshot ls demo`,
		Args:              command.ArgCount(0, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE:              command.WithClient(listSnapshots),
	}, &cobra.Command{
		Use:               "rm SNAPSHOT...",
		Short:             "Delete snapshots; their forks stay",
		Example:           "  emberbox snapshot rm before-upgrade",
		Args:              command.ArgCount(1, -1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              command.WithClient(removeSnapshots),
	}, exportSnapshotCommand(), importSnapshotCommand())
	return cmd
}

func listSnapshots(in command.Invocation) error {
	path := "/snapshots"
	if len(in.Args) > 0 {
		sb, err := in.FindSandbox(in.Ctx, in.Args[0])
		if err != nil {
			return err
		}
		path = "/sandboxes/" + sb.ID + path
	}
	return command.CallAndList(in, path, listedSnapshotRows)
}

func removeSnapshots(in command.Invocation) error {
	return command.ForEachArg(in, func(ref string) (api.Snapshot, string, error) {
		snapshot, err := in.FindSnapshot(in.Ctx, ref)
		if err == nil {
			err = in.Call(in.Ctx, http.MethodDelete, "/snapshots/"+snapshot.ID, nil, nil)
		}
		snapshot.Status = core.SnapshotDeleted
		return snapshot, "deleted " + ref, err
	})
}

func rollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rollback SANDBOX SNAPSHOT",
		Short: "Take a sandbox back to a snapshot",
		Long: "Take a sandbox's memory, processes and disk back to a snapshot. " +
			"What it has done since is lost, unless you snapshot that first. " +
			"A run in progress is interrupted, and queued prompts then start on the snapshot's files.",
		Example:           "  emberbox rollback demo before-upgrade",
		Args:              command.ArgCount(2, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			snapshot, err := in.FindSnapshot(in.Ctx, in.Args[1])
			if err != nil {
				return err
			}
			return callAndShow(in, http.MethodPost, path+"/rollback", api.Rollback{SnapshotID: snapshot.ID})
		}),
	}
}

func snapshotRows(snapshots ...api.Snapshot) [][]string {
	rows := [][]string{{"NAME", "SIZE", "TAKEN", "EXPIRES", "HOLDS", "SANDBOX", "ID"}}
	for _, s := range snapshots {
		name, expires := "-", "never"
		if s.Name != nil {
			name = *s.Name
		}
		if s.Automatic {
			name, expires = "(checkpoint)", "when displaced"
		} else if !s.ExpiresAt.IsZero() {
			expires = humanize.Time(s.ExpiresAt.Time)
		}
		holds := "memory and disk"
		if s.Unanswered {
			holds = "disk only (guest unresponsive)"
		}
		size := humanize.IBytes(uint64(s.SizeBytes))
		rows = append(rows, []string{name, size, humanize.Time(s.CreatedAt.Time), expires, holds, s.SandboxID, s.ID})
	}
	return rows
}
