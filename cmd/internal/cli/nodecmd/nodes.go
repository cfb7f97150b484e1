package nodecmd

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func nodeCommand() *cobra.Command {
	return command.WithSubcommands(&cobra.Command{
		Use:   "node",
		Short: "List, drain or give up the nodes (machines) of a fleet",
		Long: `List, drain or give up the nodes (machines) of a fleet. NODE is a name or an id. You must be an
admin of the server's first team.`,
	}, nodeListCommand(), nodeDrainCommand(), nodeLostCommand())
}

func nodeListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the nodes",
		Long: `List the nodes. UNSTORED counts the paused sandboxes, snapshots and templates that are only on
that node, and not yet in the object store. ENCRYPTION shows whether the node encrypts its
uploads to the object store.`,
		Args: command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			return command.CallAndList(in, "/nodes", nodeRows)
		}),
	}
}

func nodeRows(nodes ...api.Node) [][]string {
	if len(nodes) == 0 {
		return [][]string{{"This server is one machine. The nodes of a fleet are started with --database and --object-store."}}
	}
	rows := [][]string{{
		"NAME", "STATUS", "RUNNING", "PAUSED", "UNSTORED", "ENCRYPTION",
		"MEMORY FREE", "DISK FREE", "ADDRESS", "VERSION", "SEEN", "ID",
	}}
	for _, n := range nodes {
		status := string(n.Status)
		if n.StoreError != "" && n.Status != core.NodeDown && n.Status != core.NodeLost {
			status += ", no object store"
		}
		rows = append(rows, []string{
			n.Name, status, strconv.Itoa(n.Running), strconv.Itoa(n.Paused), strconv.Itoa(n.Unstored), describeEncryption(n),
			humanize.IBytes(uint64(n.MemoryAvailable)), humanize.IBytes(uint64(n.DiskAvailable)),
			n.Address, n.Version, command.Since(n.SeenAt, "-"), n.ID,
		})
	}
	return rows
}

func describeEncryption(n api.Node) string {
	switch {
	case n.Encryption == core.EncryptionNeedsUpgrade:
		return "needs an upgrade"
	case n.Encryption == core.EncryptionWaiting:
		return "waits for other nodes"
	case n.Unencrypted > 0:
		return fmt.Sprintf("%s; unencrypted uploads left: %d", n.Encryption, n.Unencrypted)
	}
	return string(n.Encryption)
}

func nodeDrainCommand() *cobra.Command {
	var cancel bool
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move a node's sandboxes to the others, with their memory",
		Long: `Move a node's running sandboxes to other nodes, with their memory, and upload the rest of its
data to the object store. When the command ends, you can switch the node off.

The node takes no new sandboxes, even after a restart, until you run this again with --cancel.`,
		Example: "  emberbox node drain ember-2\n  emberbox node drain ember-2 --cancel",
		Args:    command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			path := "/nodes/" + url.PathEscape(in.Args[0]) + "/drain"
			if cancel {
				return in.Call(in.Ctx, http.MethodDelete, path, nil, nil)
			}
			var drained api.Evacuated
			if err := in.Call(in.Ctx, http.MethodPost, path, nil, &drained); err != nil {
				return err
			}
			text := fmt.Sprintf("Sandboxes moved: %d. The node is empty; to use it again, run: emberbox node drain %s --cancel",
				drained.Moved, in.Args[0])
			return in.Show(drained, [][]string{{text}})
		}),
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "let the node take sandboxes again")
	return cmd
}

func nodeLostCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lost NODE",
		Short: "Give up a node that is down, and bring its sandboxes back elsewhere",
		Long: `Give up a node that is down. Its sandboxes go back to their last checkpoint in the object store,
and lose the work done since. Sandboxes that were running resume on other nodes.

Switch the node off first if you can: a node that is only disconnected still runs its copies of
the sandboxes, with their secrets. If it comes back, it stops those copies and sets their disks
aside.`,
		Example: "  emberbox node lost ember-2",
		Args:    command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			var counts core.Recovery
			if err := in.Call(in.Ctx, http.MethodPost, "/nodes/"+url.PathEscape(in.Args[0])+"/lost", nil, &counts); err != nil {
				return err
			}
			return in.Show(counts, [][]string{
				{"Paused and stored, so whole:", strconv.Itoa(counts.Whole)},
				{"Back at a checkpoint, whose age is in their events:", strconv.Itoa(counts.Rewound)},
				{"With no checkpoint, so waiting for the node:", strconv.Itoa(counts.Stranded)},
			})
		}),
	}
}

func drainCommand() *cobra.Command {
	var cancel bool
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Pause every sandbox, for a reboot of the host",
		Long: `Pause every sandbox, and refuse to start new ones. When the server next starts, it resumes them,
with their processes.`,
		Example: "  emberbox drain && sudo reboot",
		Args:    command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			if cancel {
				return in.Call(in.Ctx, http.MethodDelete, "/drain", nil, nil)
			}
			var drained api.Drained
			if err := in.Call(in.Ctx, http.MethodPost, "/drain", nil, &drained); err != nil {
				return err
			}
			text := fmt.Sprintf("Sandboxes paused: %d. The host can reboot now; "+
				"to carry on instead, run: emberbox drain --cancel", drained.Paused)
			return in.Show(drained, [][]string{{text}})
		}),
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "end the drain, and resume the sandboxes now")
	return cmd
}
