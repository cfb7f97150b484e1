package hostcmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
	"emberbox/cmd/internal/installed"
	"emberbox/vm/setup"
)

const (
	agentName   = "emberbox-guest"
	defaultData = "/var/lib/emberbox"
)

// hostCommand gives a command the flags that describe the host, and lets EMBERBOX_* variables set all its flags.
func hostCommand(options *setup.Options, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	dataFlag(flags, &options.Data)
	flags.StringVar(&options.Driver, "driver", setup.Auto,
		"auto, firecracker or qemu; after a change of driver, sandboxes reboot from their disks")
	flags.StringVar(&options.Firecracker, "firecracker", "",
		"the `path` of your own Firecracker, with its jailer beside it (default: download the pinned release)")
	flags.StringVar(&options.DebianMirror, "debian-mirror", "",
		"the `URL` of a Debian mirror (default: the host's mirror, or else Debian's own)")
	cmd.Args = command.ArgCount(0, 0)
	readVariables := takeVariables(cmd).PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := readVariables(cmd, args); err != nil {
			return err
		}
		mirror, err := url.Parse(options.DebianMirror)
		if options.DebianMirror != "" && (err != nil || mirror.Scheme == "") {
			return errors.New("--debian-mirror must be a URL, such as https://mirror.example.com/debian")
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		options.Agent = filepath.Join(filepath.Dir(self), agentName)
		options.Progress = command.ConsoleOf(cmd).Stderr
		return nil
	}
	return cmd
}

func dataFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "data", defaultData, "the data `directory`, which holds the database, disks and snapshots")
}

func masterKeyFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "master-key-file", "",
		"the `file` with the master key, which encrypts secrets (default: master.key in the data directory)")
}

// dataCommand is hostCommand for a command that needs only the database.
func dataCommand(data *daemon.Data, cmd *cobra.Command) *cobra.Command {
	dataFlag(cmd.Flags(), &data.Dir)
	masterKeyFlag(cmd.Flags(), &data.MasterKey)
	cmd.Args = command.ArgCount(0, 0)
	return takeVariables(cmd)
}

func databaseFlag(flags *pflag.FlagSet, url *string) {
	flags.StringVar(url, "database", "",
		"a fleet's PostgreSQL `URL`: postgres://USER:PASSWORD@HOST/NAME (default: SQLite, in the data directory)")
}

// databaseCommand is dataCommand for a command that works in a fleet too.
func databaseCommand(data *daemon.Data, cmd *cobra.Command) *cobra.Command {
	databaseFlag(cmd.Flags(), &data.Database)
	return dataCommand(data, cmd)
}

// takeVariables lets EMBERBOX_* variables set a command's flags, and says so in its help.
func takeVariables(cmd *cobra.Command) *cobra.Command {
	command.MarkVariables(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		return setFromVariables(cmd.LocalFlags(), command.ConsoleOf(cmd).Env)
	}
	return cmd
}

// setFromVariables sets each flag that was not given from its variable, or else from the service's settings.
func setFromVariables(flags *pflag.FlagSet, env map[string]string) error {
	settings, failures := serviceSettings(flags, env)
	flags.VisitAll(func(flag *pflag.Flag) {
		name, ok := command.VariableOf(flag)
		value := cmp.Or(strings.TrimSpace(env[name]), settings[name])
		if !ok || value == "" || flag.Changed {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s is %q, which --%s does not take", name, value, flag.Name))
		}
	})
	return failures
}

// serviceSettings returns the installed service's settings, but only to a command that works on its data directory.
func serviceSettings(flags *pflag.FlagSet, env map[string]string) (map[string]string, error) {
	settings, err := installed.Settings()
	serviceData := cmp.Or(settings["EMBERBOX_DATA"], defaultData)
	data := cmp.Or(strings.TrimSpace(env["EMBERBOX_DATA"]), serviceData)
	if flags.Changed("data") {
		data = flags.Lookup("data").Value.String()
	}
	if filepath.Clean(data) != filepath.Clean(serviceData) {
		return nil, nil
	}
	return settings, err
}
