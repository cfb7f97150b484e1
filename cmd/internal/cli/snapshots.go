package cli

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

func snapshotCommand() *cobra.Command {
	var spec core.SnapshotSpec
	cmd := &cobra.Command{
		Use:   "snapshot SANDBOX",
		Short: "Keep a sandbox's present moment, to fork later",
		Long:  "Keep a sandbox's memory, processes and disk as they are now. The sandbox goes on, and the snapshot outlives it.",
		Example: `  emberbox snapshot demo --name before-upgrade
  emberbox snapshot ls`,
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			var snapshot api.Snapshot
			if err := in.Call(in.ctx, http.MethodPost, path+"/snapshot", spec, &snapshot); err != nil {
				return err
			}
			return in.show(snapshot, snapshotRows(snapshot))
		}),
	}
	cmd.Flags().Func("name", "a `name` to fork it by", into(&spec.Name, parseText))
	cmd.Flags().Func("expires-in", "delete it after this `time` (default: never)", into(&spec.ExpiresIn, duration.Seconds))
	cmd.AddCommand(&cobra.Command{
		Use:               "ls [SANDBOX]",
		Short:             "List snapshots, newest first",
		Args:              argCount(0, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE:              withClient(listSnapshots),
	}, &cobra.Command{
		Use:               "rm SNAPSHOT...",
		Short:             "Delete snapshots; their forks stay",
		Args:              argCount(1, -1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              withClient(removeSnapshots),
	})
	return cmd
}

func listSnapshots(in invocation) error {
	path := "/snapshots"
	if len(in.args) > 0 {
		sb, err := in.FindSandbox(in.ctx, in.args[0])
		if err != nil {
			return err
		}
		path = "/sandboxes/" + sb.ID + path
	}
	var snapshots []api.Snapshot
	if err := in.Call(in.ctx, http.MethodGet, path, nil, &snapshots); err != nil {
		return err
	}
	return in.show(snapshots, snapshotRows(snapshots...))
}

func removeSnapshots(in invocation) (failures error) {
	deleted := []api.Snapshot{}
	var rows [][]string
	for _, ref := range in.args {
		snapshot, err := in.FindSnapshot(in.ctx, ref)
		if err == nil {
			err = in.Call(in.ctx, http.MethodDelete, "/snapshots/"+snapshot.ID, nil, nil)
		}
		if failures = errors.Join(failures, err); err == nil {
			snapshot.Status = core.SnapshotDeleted
			deleted, rows = append(deleted, snapshot), append(rows, []string{"deleted " + ref})
		}
	}
	return errors.Join(failures, in.show(deleted, rows))
}
