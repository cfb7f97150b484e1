package cli

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

func restartCommand() *cobra.Command {
	var size core.SizeRequest
	cmd := &cobra.Command{
		Use:               "restart SANDBOX",
		Short:             "Boot a sandbox from its disk, perhaps at a new size",
		Long:              "Boot a sandbox from its disk. Its files stay and its processes end. The disk can grow, but not shrink.",
		Example:           "  emberbox restart demo --memory 4G --disk 20G",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			return in.callAndShow(http.MethodPost, path+"/restart", size)
		}),
	}
	sizeFlags(cmd.Flags(), &size)
	return cmd
}

func rollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rollback SANDBOX SNAPSHOT",
		Short:             "Take a sandbox back to a snapshot",
		Long:              "Take a sandbox's memory, processes and disk back to a snapshot. What it has done since is lost, unless you snapshot that first.",
		Example:           "  emberbox rollback demo before-upgrade",
		Args:              argCount(2, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			snapshot, err := in.FindSnapshot(in.ctx, in.args[1])
			if err != nil {
				return err
			}
			return in.callAndShow(http.MethodPost, path+"/rollback", api.Rollback{SnapshotID: snapshot.ID})
		}),
	}
}

func diffCommand() *cobra.Command {
	var dir string
	var exclude []string
	var list bool
	cmd := &cobra.Command{
		Use:   "diff SANDBOX [SNAPSHOT]",
		Short: "Show what a sandbox has changed",
		Long:  "Print what has changed in a directory since a snapshot, or since the sandbox was created or\nforked, as a patch for git apply. Untracked files are in it, and .git is not.",
		Example: `  emberbox diff demo-3f9a1c --list
  emberbox diff demo clean --path /workspace/app --exclude node_modules | git apply`,
		Args:              argCount(1, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, sb api.Sandbox, path string) error {
			query := url.Values{"path": {cmp.Or(dir, core.ComparedDir(sb.WorkingDir))}, "exclude": exclude}
			if len(in.args) > 1 {
				snapshot, err := in.FindSnapshot(in.ctx, in.args[1])
				if err != nil {
					return err
				}
				query.Set("snapshot_id", snapshot.ID)
			}
			if path += "/changes?" + query.Encode(); !list && !in.json {
				return in.Call(in.ctx, http.MethodGet, path+"&format=patch", nil, os.Stdout)
			}
			var changes []api.Change
			if err := in.Call(in.ctx, http.MethodGet, path, nil, &changes); err != nil {
				return err
			}
			var rows [][]string
			for _, change := range changes {
				rows = append(rows, []string{string(change.Change), change.Path})
			}
			return in.show(changes, rows)
		}),
	}
	cmd.Flags().StringVar(&dir, "path", "", "the `directory` to compare (default: the template's, or /workspace)")
	cmd.Flags().StringArrayVar(&exclude, "exclude", nil, "leave out names or paths that match this `pattern`")
	cmd.Flags().BoolVar(&list, "list", false, "only list the files")
	return cmd
}

func eventsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "events SANDBOX",
		Short:             "Show what has happened to a sandbox, and why",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			var events []api.Event
			if err := in.Call(in.ctx, http.MethodGet, path+"/events", nil, &events); err != nil {
				return err
			}
			slices.Reverse(events)
			rows := [][]string{{"TIME", "EVENT", "CAUSE", "BY", "DETAILS"}}
			for _, e := range events {
				var details []string
				if e.Error != nil {
					details = append(details, "failed: "+*e.Error)
				}
				for _, name := range slices.Sorted(maps.Keys(e.Metadata)) {
					details = append(details, name+"="+e.Metadata[name])
				}
				rows = append(rows, []string{e.CreatedAt.Local().Format(time.DateTime), string(e.Action), string(e.Cause), *cmp.Or(e.ActorName, new("-")), strings.Join(details, ", ")})
			}
			return in.show(events, rows)
		}),
	}
}
