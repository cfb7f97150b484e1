package sandboxcmd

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

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/networkcmd"
	"emberbox/cmd/internal/cli/secretcmd"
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
		Example: "  emberbox ls --status paused --label project=api",
		Args:    command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			query := url.Values{"status": statuses}
			for name, value := range metadata {
				query.Set("metadata."+name, value)
			}
			return command.CallAndList(in, "/sandboxes?"+query.Encode(), listedSandboxRows)
		}),
	}
	cmd.Flags().StringSliceVar(&statuses, "status", nil, "list only sandboxes in this `status`, such as active or paused")
	labelFlags(cmd.Flags(), metadata, "list only sandboxes with the label `NAME=VALUE`")
	return cmd
}

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "inspect SANDBOX",
		Short:             "Show a sandbox's details",
		Long:              "Show a sandbox's details, without waking it. The --json output includes its access token.",
		Example:           "  emberbox inspect demo",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, path string) error {
			if err := in.Call(in.Ctx, http.MethodGet, path, nil, &sb); err != nil {
				return err
			}
			rows := [][]string{
				{"name", sb.Name}, {"id", sb.ID}, {"status", statusWords(sb)}, {"progress", sb.Progress},
				{"guest", guestWords(sb)},
				{"size", fmt.Sprint(sb.Size)}, {"created", sb.CreatedAt.Local().Format(time.RFC3339)}, {"key", sb.Key},
				{"template", sb.Template}, {"image", sb.Image}, {"user", sb.User}, {"directory", sb.WorkingDir},
				{"parent", sb.ParentID}, {"from snapshot", sb.SourceSnapshotID},
				{"deleting frees", reclaimableWords(sb.ReclaimableBytes)},
				{"node", sb.Node}, {"stored", storedWords(sb)},
				{"boots from disk", strconv.Itoa(sb.DiskBoots)}, {"last error", sb.LastError},
			}
			if repo := sb.Repo; repo != nil {
				rows = append(rows, [][]string{
					{"repository", cmp.Or(repo.URL, "uploaded")}, {"first branch", repo.Branch}, {"first commit", repo.Commit},
				}...)
			}
			if agent := sb.Agent; agent != nil {
				rows = append(rows, [][]string{
					{"agent", agent.Name}, {"agent's command", shellquote.Join(agent.Command...)}, {"model", agent.Model},
				}...)
			}
			rows = append(rows, timerRows(sb.Timers)...)
			if d := sb.Deadline; d != nil {
				rows = append(rows, []string{"deadline", d.Then.Words() + " " + humanize.Time(d.At.Time)})
			}
			rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
			rows = slices.Concat(rows, networkcmd.Rows(sb.Network, sb.Agent), secretcmd.BindingRows(sb.Secrets...))
			for _, name := range slices.Sorted(maps.Keys(sb.Metadata)) {
				rows = append(rows, []string{"label", name + "=" + sb.Metadata[name]})
			}
			return in.Show(sb, rows)
		}),
	}
}

func statusWords(sb api.Sandbox) string {
	if sb.UnresponsiveSince.IsZero() {
		return string(sb.Status)
	}
	return string(sb.Status) + " (unresponsive)"
}

// guestWords says what to do about a guest that does not answer, or "" if there is nothing to say.
func guestWords(sb api.Sandbox) string {
	if sb.UnresponsiveSince.IsZero() {
		return ""
	}
	return fmt.Sprintf("stopped answering %s; to boot it from its disk, run: emberbox restart %s",
		command.Since(sb.UnresponsiveSince, ""), sb.ID)
}

// storedWords says how much of a sandbox would outlive its node, or "" on one machine.
func storedWords(sb api.Sandbox) string {
	switch {
	case sb.Stored:
		return "all of it"
	case !sb.StoredAt.IsZero():
		return "as it was " + command.Since(sb.StoredAt, "")
	case sb.Node != "":
		return "nothing yet"
	}
	return ""
}

// eachSandbox makes a command that acts on every sandbox named.
func eachSandbox(use, short, done string, act func(command.Invocation, *api.Sandbox) error) *cobra.Command {
	return &cobra.Command{
		Use:               use + " SANDBOX...",
		Short:             short,
		Example:           fmt.Sprintf("  emberbox %s demo\n  emberbox %[1]s copy-1 copy-2", use),
		Args:              command.ArgCount(1, -1),
		ValidArgsFunction: command.CompleteSandboxes(-1),
		RunE: command.WithClient(func(in command.Invocation) error {
			return command.ForEachArg(in, func(ref string) (api.Sandbox, string, error) {
				sb, err := in.FindSandbox(in.Ctx, ref)
				if err == nil {
					err = act(in, &sb)
				}
				return sb, done + " " + sb.Name, err
			})
		}),
	}
}

func pauseCommand() *cobra.Command {
	const short = "Save sandboxes and their processes to disk, and free their memory"
	return eachSandbox("pause", short, "paused", func(in command.Invocation, sb *api.Sandbox) error {
		sb.Status = core.Paused
		return in.Call(in.Ctx, http.MethodPost, "/sandboxes/"+sb.ID+"/pause", nil, nil)
	})
}

func resumeCommand() *cobra.Command {
	const short = "Resume paused sandboxes where they left off"
	return eachSandbox("resume", short, "resumed", func(in command.Invocation, sb *api.Sandbox) error {
		boots := sb.DiskBoots
		err := in.Call(in.Ctx, http.MethodPost, "/sandboxes/"+sb.ID+"/activate", nil, sb)
		if sb.DiskBoots > boots {
			in.Note("%s has its files but not its processes: %s", sb.Name, sb.LastError)
		}
		return err
	})
}

func removeCommand() *cobra.Command {
	const short = "Delete sandboxes; their snapshots and forks stay"
	return eachSandbox("rm", short, "deleted", func(in command.Invocation, sb *api.Sandbox) error {
		sb.Status = core.Deleted
		return in.Call(in.Ctx, http.MethodDelete, "/sandboxes/"+sb.ID, nil, nil)
	})
}

func restartCommand() *cobra.Command {
	var size core.SizeRequest
	cmd := &cobra.Command{
		Use:   "restart SANDBOX",
		Short: "Reboot a sandbox, optionally with a new size",
		Long: "Boot a sandbox from its disk. Its files stay and its processes end. " +
			"The disk can grow, but not shrink.",
		Example:           "  emberbox restart demo --memory 4G --disk 20G",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return callAndShow(in, http.MethodPost, path+"/restart", size)
		}),
	}
	SizeFlags(cmd.Flags(), &size)
	return cmd
}

func sandboxRows(sandboxes ...api.Sandbox) [][]string {
	rows := [][]string{{"NAME", "STATUS", "VCPU", "MEMORY", "DISK", "FROM", "AGENT", "CREATED", "ID"}}
	for _, sb := range sandboxes {
		agent := "-"
		if sb.Agent != nil {
			agent = sb.Agent.Name
		}
		rows = append(rows, []string{
			sb.Name, statusWords(sb), strconv.Itoa(sb.VCPU), command.InMiB(sb.MemoryMiB), command.InMiB(sb.DiskMiB),
			command.ShortSource(cmp.Or(sb.Image, sb.Template)), agent, humanize.Time(sb.CreatedAt.Time), sb.ID,
		})
	}
	return rows
}
