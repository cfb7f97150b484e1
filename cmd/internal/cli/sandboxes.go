package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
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
			return callAndList(in, "/sandboxes?"+query.Encode(), sandboxRows)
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
				{"node", sb.Node}, {"stored", storedWords(sb)},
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

// storedWords says how much of a sandbox would outlive its node, or "" on one machine.
func storedWords(sb api.Sandbox) string {
	switch {
	case sb.Stored:
		return "all of it"
	case !sb.StoredAt.IsZero():
		return "as it was " + since(sb.StoredAt, "")
	case sb.Node != "":
		return "nothing yet"
	}
	return ""
}

// eachSandbox makes a command that acts on every sandbox named.
func eachSandbox(use, short, done string, act func(invocation, *api.Sandbox) error) *cobra.Command {
	return &cobra.Command{
		Use:               use + " SANDBOX...",
		Short:             short,
		Args:              argCount(1, -1),
		ValidArgsFunction: completeSandboxes(-1),
		RunE: withClient(func(in invocation) error {
			return forEachArg(in, func(ref string) (api.Sandbox, string, error) {
				sb, err := in.FindSandbox(in.ctx, ref)
				if err == nil {
					err = act(in, &sb)
				}
				return sb, done + " " + sb.Name, err
			})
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

func sandboxRows(sandboxes ...api.Sandbox) [][]string {
	rows := [][]string{{"NAME", "STATUS", "VCPU", "MEMORY", "DISK", "FROM", "AGENT", "CREATED", "ID"}}
	for _, sb := range sandboxes {
		rows = append(rows, []string{
			sb.Name, string(sb.Status), strconv.Itoa(sb.VCPU), inMiB(sb.MemoryMiB), inMiB(sb.DiskMiB),
			shortSource(cmp.Or(sb.Image, sb.Template)), cmp.Or(sb.Agent, &api.Agent{AgentSpec: api.AgentSpec{Name: "-"}}).Name, humanize.Time(sb.CreatedAt.Time), sb.ID,
		})
	}
	return rows
}
