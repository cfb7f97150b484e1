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
		Long: `Run the server, after doing whatever setup has not. It saves an API key for the
user who starts it; EMBERBOX_BOOTSTRAP_KEY adds one of your choosing. Stopping
the server leaves sandboxes running, unless it has --drain-on-stop.`,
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
		"pause every sandbox before stopping, except for SIGHUP (default: only as a container's first process)")
	flags.Float64Var(&options.Overcommit, "overcommit", 4,
		"start a sandbox if its memory, divided by this `ratio`, is available; 1 asks for all of it")
	flags.StringVar(&options.ListenMetrics, "listen-metrics", "",
		"serve Prometheus's /metrics, with no key, at this `address` (default: nowhere)")
	masterKeyFlag(flags, &options.MasterKey)
	flags.StringVar(&options.Log.Format, "log-format", "text", "the log's `format`: text or json")
	flags.StringVar(&options.Log.Level, "log-level", "info",
		"the least `level` to log: debug, which has every request, info, warn or error")
	flags.StringSliceVar(&options.Egress.DNS, "egress-dns", nil,
		"resolve sandboxes' names at this `address` (default: the host's resolvers)")
	flags.StringSliceVar(&options.Egress.AllowPrivate, "egress-allow-private", nil,
		"let sandboxes reach this private `range`, as far as their rules do")
	flags.StringVar(&options.Egress.CAFile, "egress-ca", "", "a `file` of authorities for the broker and sandboxes to trust too")
	proxyFlags(flags, &options.Egress.Proxy)
	keepFlag(flags, &options.Egress.LogRetention, "network-log-retention", 30, "keep the network log for this `time`")
	flags.StringSliceVar(&options.Building.Mirrors, "registry-mirror", nil,
		"ask this `URL` first for Docker Hub's images, or as REGISTRY=URL, for another registry's")
	flags.StringVar(&options.Building.NPMRegistry, "npm-registry", "",
		"fetch agents from the registry at this `URL` (default: npm's own)")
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
