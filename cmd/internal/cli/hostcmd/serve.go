package hostcmd

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
	"emberbox/internal/duration"
)

func serveCommand(version string) *cobra.Command {
	options := daemon.Options{Version: version}
	var drain bool
	cmd := hostCommand(&options.Options, &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server. It first does any step of emberbox setup that is still missing.

It saves an API key for the user who starts it. To add an API key with a value that you choose,
set EMBERBOX_BOOTSTRAP_KEY. Sandboxes keep running when the server stops, unless you give
--drain-on-stop.`,
		Example: "  sudo emberbox serve",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !(options.Overcommit >= 1) {
				return fmt.Errorf("--overcommit must be 1 or more, not %v", options.Overcommit)
			}
			if err := exportProxy(options.Egress.Proxy); err != nil {
				return err
			}
			// Keys have no flags, because other users can read a process's command line.
			env := command.ConsoleOf(cmd).Env
			options.BootstrapKey = strings.TrimSpace(env["EMBERBOX_BOOTSTRAP_KEY"])
			options.Front.Certificates.CloudflareToken = env["CLOUDFLARE_API_TOKEN"]
			options.Front.Certificates.RFC2136Key = env["EMBERBOX_RFC2136_KEY"]
			return daemon.Serve(daemon.UntilStopped(drain), options)
		},
	})
	flags := cmd.Flags()
	frontFlags(flags, &options.Front)
	fleetFlags(flags, &options.Fleet)
	rateFlags(flags, &options.Rates)
	flags.BoolVar(&drain, "drain-on-stop", os.Getpid() == 1,
		"pause every sandbox before stopping, except on SIGHUP (default: off, but on as a container's PID 1)")
	flags.Float64Var(&options.Overcommit, "overcommit", 4,
		"start a sandbox only if its memory divided by this `ratio` is free; 1 means no overcommit")
	flags.StringVar(&options.ListenMetrics, "listen-metrics", "",
		"serve Prometheus /metrics at this `address`, with no authentication (default: off)")
	masterKeyFlag(flags, &options.MasterKey)
	flags.StringVar(&options.Log.Format, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&options.Log.Level, "log-level", "info",
		"the lowest `level` to log: debug, info, warn or error; debug logs every request")
	flags.StringSliceVar(&options.Egress.DNS, "egress-dns", nil,
		"send sandboxes' DNS queries to the server at this `address` (default: the host's resolvers)")
	flags.StringSliceVar(&options.Egress.AllowPrivate, "egress-allow-private", nil,
		"let sandboxes reach this private IP `range`, if their network rules allow it")
	flags.StringVar(&options.Egress.CAFile, "egress-ca", "", "a `file` of extra CA certificates to trust for outbound HTTPS")
	proxyFlags(flags, &options.Egress.Proxy)
	keepFlag(flags, &options.Egress.LogRetention, "network-log-retention", 30, "keep the network log for this `time`")
	flags.StringSliceVar(&options.Building.Mirrors, "registry-mirror", nil,
		"try the mirror at this `URL` first for Docker Hub images; for another registry, write REGISTRY=URL")
	flags.StringVar(&options.Building.NPMRegistry, "npm-registry", "",
		"download coding agents from the npm registry at this `URL` (default: npm's own)")
	keepFlag(flags, &options.Building.KeepUnused, "keep-unused", 7,
		"keep cached images, layers and warm snapshots for this `time` after their last use")
	return cmd
}

// keepFlag adds a flag for how long something is kept, with a default in days.
func keepFlag(flags *pflag.FlagSet, keep *time.Duration, name string, days int, usage string) {
	*keep = time.Duration(days) * 24 * time.Hour
	flags.Func(name, fmt.Sprintf("%s (default %dd)", usage, days), func(text string) error {
		given, err := duration.Parse(text)
		if err != nil {
			return err
		}
		if given < time.Second {
			return errors.New("give a second or more")
		}
		*keep = given
		return nil
	})
}
