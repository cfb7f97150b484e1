package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/daemon"
	"emberbox/core"
	"emberbox/server/api"
)

func fleetFlags(flags *pflag.FlagSet, options *daemon.FleetOptions) {
	databaseFlag(flags, &options.Database)
	flags.StringVar(&options.ObjectStore, "object-store", "", "a fleet's bucket, as a `URL`: s3://BUCKET/PREFIX?endpoint=https://HOST&region=REGION")
	flags.StringVar(&options.NodeName, "node-name", "", "this node's `name` in its fleet (default: the host's)")
	flags.StringVar(&options.ListenLink, "listen-link", ":8444", "in a fleet, take the other nodes' calls at this `address`")
	flags.StringVar(&options.LinkAddress, "link-address", "", "the `address` at which the other nodes reach --listen-link (default: the one that the database sees)")
	flags.Func("cache-size", "in a fleet, keep this `size` of what the object store has too (default: a quarter of the disk)", func(text string) error {
		bytes, err := units.RAMInBytes(strings.TrimSpace(text))
		options.CacheBytes = &bytes
		return err
	})
}

func nodeCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "node",
		Short: "List the machines of a fleet, drain one, or give one up",
		Long:  "List the machines of a fleet, drain one, or give one up. A NODE is a name or an id. These need an admin of the first team.",
	}, nodeListCommand(), nodeDrainCommand(), nodeLostCommand())
}

func nodeListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List the nodes",
		Long:    "List the nodes. UNSTORED counts the paused sandboxes, snapshots and templates that only that node has so far.\nENCRYPTION is that of what the node sends to the object store.",
		Args:    argCount(0, 0),
		RunE:    withClient(func(in invocation) error { return callAndList(in, "/nodes", nodeRows) }),
	}
}

func nodeRows(nodes ...api.Node) [][]string {
	if len(nodes) == 0 {
		return [][]string{{"This server is one machine. The nodes of a fleet are started with --database and --object-store."}}
	}
	rows := [][]string{{"NAME", "STATUS", "RUNNING", "PAUSED", "UNSTORED", "ENCRYPTION", "MEMORY FREE", "DISK FREE", "ADDRESS", "VERSION", "SEEN", "ID"}}
	for _, n := range nodes {
		status := string(n.Status)
		if n.StoreError != "" && n.Status != core.NodeDown && n.Status != core.NodeLost {
			status += ", no object store"
		}
		rows = append(rows, []string{
			n.Name, status, strconv.Itoa(n.Running), strconv.Itoa(n.Paused), strconv.Itoa(n.Unstored), describeEncryption(n),
			humanize.IBytes(uint64(n.MemoryAvailable)), humanize.IBytes(uint64(n.DiskAvailable)), n.Address, n.Version, since(n.SeenAt, "-"), n.ID,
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
		Long: `Move a node's running sandboxes to the others, with their memory, and leave all else that it has to the
object store. When this returns the node can be switched off. It takes nothing new until --cancel, even after a restart.`,
		Example: "  emberbox node drain ember-2\n  emberbox node drain ember-2 --cancel",
		Args:    argCount(1, 1),
		RunE: withClient(func(in invocation) error {
			path := "/nodes/" + url.PathEscape(in.args[0]) + "/drain"
			if cancel {
				return in.Call(in.ctx, http.MethodDelete, path, nil, nil)
			}
			var drained api.Evacuated
			if err := in.Call(in.ctx, http.MethodPost, path, nil, &drained); err != nil {
				return err
			}
			return in.show(drained, [][]string{{fmt.Sprintf("Sandboxes moved: %d. The node is empty; to use it again, run: emberbox node drain %s --cancel", drained.Moved, in.args[0])}})
		}),
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "let it take sandboxes again")
	return cmd
}

func nodeLostCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lost NODE",
		Short: "Give up a node that is down, and bring its sandboxes back elsewhere",
		Long: `Give up a node that is down. Its sandboxes go back to their last stored checkpoints, and those that were
running are resumed on other nodes. What they did since is lost to them.

A node that is only cut off still runs its own copies, with their keys, so switch it off first if you can.
If it returns, it stops them and sets their disks aside.`,
		Example: "  emberbox node lost ember-2",
		Args:    argCount(1, 1),
		RunE: withClient(func(in invocation) error {
			var counts core.Recovery
			if err := in.Call(in.ctx, http.MethodPost, "/nodes/"+url.PathEscape(in.args[0])+"/lost", nil, &counts); err != nil {
				return err
			}
			return in.show(counts, [][]string{
				{"Paused and stored, so whole:", strconv.Itoa(counts.Whole)},
				{"Back at a checkpoint, whose age is in their events:", strconv.Itoa(counts.Rewound)},
				{"With no checkpoint, so waiting for the node:", strconv.Itoa(counts.Stranded)},
			})
		}),
	}
}

func migrateCommand() *cobra.Command {
	var data daemon.Data
	return databaseCommand(&data, &cobra.Command{
		Use:   "migrate",
		Short: "Move one machine's database into PostgreSQL, to begin a fleet",
		Long: `Copy the SQLite database into an empty PostgreSQL one, which makes this machine a fleet's first node.
Stop the server first; sandboxes run on. Then start it with --database and --object-store.`,
		Example: "  sudo emberbox migrate --database postgres://emberbox@db.internal/emberbox",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible()
			defer stop()
			rows, err := data.Migrate(ctx)
			if err != nil {
				return err
			}
			return outputOf(cmd).show(map[string]int64{"rows": rows}, [][]string{{fmt.Sprintf("Rows copied: %d. Now start the server with the same --database, and an --object-store.", rows)}})
		},
	})
}
