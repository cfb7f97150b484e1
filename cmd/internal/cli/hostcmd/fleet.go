package hostcmd

import (
	"fmt"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
)

func fleetFlags(flags *pflag.FlagSet, options *daemon.FleetOptions) {
	databaseFlag(flags, &options.Database)
	flags.StringVar(&options.ObjectStore, "object-store", "",
		"the `URL` of a fleet's S3 bucket: s3://BUCKET/PREFIX?endpoint=https://HOST&region=REGION")
	flags.StringVar(&options.NodeName, "node-name", "", "this node's `name` in its fleet (default: the hostname)")
	flags.StringVar(&options.ListenLink, "listen-link", ":8444", "in a fleet, listen for other nodes at this `address`")
	flags.StringVar(&options.LinkAddress, "link-address", "",
		"the `address` at which the other nodes reach --listen-link (default: the address that the database sees)")
	const cacheUsage = "in a fleet, the `size` of the local cache of the object store (default: a quarter of the disk)"
	flags.Func("cache-size", cacheUsage, func(text string) error {
		bytes, err := units.RAMInBytes(strings.TrimSpace(text))
		options.CacheBytes = &bytes
		return err
	})
}

func migrateCommand() *cobra.Command {
	var data daemon.Data
	return databaseCommand(&data, &cobra.Command{
		Use:   "migrate",
		Short: "Move one machine's database into PostgreSQL, to start a fleet",
		Long: `Copy the SQLite database into an empty PostgreSQL database. This makes this machine the first
node of a fleet.

Stop the server first; sandboxes keep running. Afterwards, start it with --database and
--object-store.`,
		Example: "  sudo emberbox migrate --database postgres://emberbox@db.internal/emberbox",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := command.Interruptible(cmd.Context())
			defer stop()
			rows, err := data.Migrate(ctx)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("Rows copied: %d. Now start the server with the same --database, and an --object-store.", rows)
			return command.OutputOf(cmd).Show(map[string]int64{"rows": rows}, [][]string{{text}})
		},
	})
}
