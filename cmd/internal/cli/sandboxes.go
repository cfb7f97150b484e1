package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

func listCommand() *cobra.Command {
	var statuses []string
	metadata := map[string]string{}
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List sandboxes, newest first",
		Example: "  emberbox ls --status paused -m project=api",
		Args:    argCount(0, 0),
		RunE: withClient(func(in invocation) error {
			query := url.Values{"status": statuses}
			for name, value := range metadata {
				query.Set("metadata."+name, value)
			}
			var sandboxes []api.Sandbox
			if err := in.Call(in.ctx, http.MethodGet, "/sandboxes?"+query.Encode(), nil, &sandboxes); err != nil {
				return err
			}
			return in.show(sandboxes, sandboxRows(sandboxes...))
		}),
	}
	cmd.Flags().StringSliceVar(&statuses, "status", nil, "only those in this `status`, such as active or paused")
	cmd.Flags().FuncP("metadata", "m", "only those with this `NAME=VALUE`", addPair(metadata))
	return cmd
}

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "inspect SANDBOX",
		Short:             "Show all that is known of a sandbox",
		Long:              "Show all that is known of a sandbox, without waking it. With --json that includes its access token.",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, sb api.Sandbox, path string) error {
			if err := in.Call(in.ctx, http.MethodGet, path, nil, &sb); err != nil {
				return err
			}
			rows := [][]string{
				{"name", sb.Name}, {"id", sb.ID}, {"status", string(sb.Status)}, {"progress", sb.Progress},
				{"size", fmt.Sprint(sb.Size)}, {"created", sb.CreatedAt.Local().Format(time.RFC3339)}, {"key", sb.Key},
				{"template", sb.Template}, {"image", sb.Image}, {"user", sb.User}, {"directory", sb.WorkingDir},
				{"parent", sb.ParentID}, {"from snapshot", sb.SourceSnapshotID},
				{"boots from disk", strconv.Itoa(sb.DiskBoots)}, {"last error", sb.LastError},
			}
			if agent := sb.Agent; agent != nil {
				rows = append(rows, []string{"agent", agent.Name}, []string{"agent's command", shellquote.Join(agent.Command...)}, []string{"model", agent.Model})
			}
			rows = slices.DeleteFunc(append(rows, timerRows(sb.Timers)...), func(row []string) bool { return row[1] == "" })
			rows = slices.Concat(rows, networkRows(sb.Network, sb.Agent), bindingRows(sb.Secrets...))
			for _, name := range slices.Sorted(maps.Keys(sb.Metadata)) {
				rows = append(rows, []string{"metadata." + name, sb.Metadata[name]})
			}
			return in.show(sb, rows)
		}),
	}
}

// eachSandbox makes a command that acts on every sandbox named, and goes on past failures.
func eachSandbox(use, short, done string, act func(invocation, *api.Sandbox) error) *cobra.Command {
	return &cobra.Command{
		Use:               use + " SANDBOX...",
		Short:             short,
		Args:              argCount(1, -1),
		ValidArgsFunction: completeSandboxes(-1),
		RunE: withClient(func(in invocation) (failures error) {
			changed := []api.Sandbox{}
			var rows [][]string
			for _, ref := range in.args {
				sb, err := in.FindSandbox(in.ctx, ref)
				if err == nil {
					err = act(in, &sb)
				}
				if failures = errors.Join(failures, err); err == nil {
					changed, rows = append(changed, sb), append(rows, []string{done + " " + sb.Name})
				}
			}
			return errors.Join(failures, in.show(changed, rows))
		}),
	}
}

func pauseCommand() *cobra.Command {
	return eachSandbox("pause", "Save sandboxes to disk, processes and all, and free their memory", "paused", func(in invocation, sb *api.Sandbox) error {
		sb.Status = core.Paused
		return in.Call(in.ctx, http.MethodPost, "/sandboxes/"+sb.ID+"/pause", nil, nil)
	})
}

func resumeCommand() *cobra.Command {
	return eachSandbox("resume", "Run paused sandboxes on from where they were", "resumed", func(in invocation, sb *api.Sandbox) error {
		boots := sb.DiskBoots
		err := in.Call(in.ctx, http.MethodPost, "/sandboxes/"+sb.ID+"/activate", nil, sb)
		if sb.DiskBoots > boots {
			note("%s has its files but not its processes: %s", sb.Name, sb.LastError)
		}
		return err
	})
}

func removeCommand() *cobra.Command {
	return eachSandbox("rm", "Delete sandboxes; their snapshots and forks stay", "deleted", func(in invocation, sb *api.Sandbox) error {
		sb.Status = core.Deleted
		return in.Call(in.ctx, http.MethodDelete, "/sandboxes/"+sb.ID, nil, nil)
	})
}

func forkCommand() *cobra.Command {
	spec := core.ForkSpec{Count: new(int)}
	var snapshotRef string
	cmd := &cobra.Command{
		Use:   "fork {SANDBOX | --snapshot SNAPSHOT}",
		Short: "Copy a sandbox or a snapshot, with its processes running",
		Long:  "Copy a sandbox as it is now, or a snapshot. Each copy's processes run on from that instant. You get all the copies or none.",
		Example: `  emberbox fork demo --count 3
  emberbox fork --snapshot before-upgrade`,
		Args:              argCount(0, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withClient(func(in invocation) error {
			source, err := forkSource(in, snapshotRef)
			if err != nil {
				return err
			}
			var forks []api.Sandbox
			if err := in.Call(in.ctx, http.MethodPost, source+"/fork", spec, &forks); err != nil {
				return err
			}
			return in.show(forks, sandboxRows(forks...))
		}),
	}
	cmd.Flags().IntVarP(spec.Count, "count", "n", 1, "how many copies")
	cmd.Flags().BoolVar(&spec.KeepRun, "keep-run", false, "let an agent that is in mid-run go on in each copy, where it is otherwise stopped")
	cmd.Flags().StringVar(&snapshotRef, "snapshot", "", "copy this `snapshot` instead of a sandbox")
	return cmd
}

func forkSource(in invocation, snapshotRef string) (path string, err error) {
	if (len(in.args) == 0) == (snapshotRef == "") {
		return "", errors.New("name either a sandbox or a --snapshot to fork")
	}
	if snapshotRef != "" {
		snapshot, err := in.FindSnapshot(in.ctx, snapshotRef)
		return "/snapshots/" + snapshot.ID, err
	}
	sb, err := in.FindSandbox(in.ctx, in.args[0])
	return "/sandboxes/" + sb.ID, err
}
