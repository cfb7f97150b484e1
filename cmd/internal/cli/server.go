package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/daemon"
	"emberbox/cmd/internal/installed"
	"emberbox/server/api"
	"emberbox/vm/setup"
)

const agentName, defaultData = "emberbox-guest", "/var/lib/emberbox"

// hostCommand gives a command the flags that describe the host, and lets EMBERBOX_* variables set all its flags.
func hostCommand(options *setup.Options, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	dataFlag(flags, &options.Data)
	flags.StringVar(&options.Driver, "driver", setup.Auto, "auto, firecracker or qemu; naming another than the last boots sandboxes from their disks")
	flags.StringVar(&options.Firecracker, "firecracker", "", "the `path` of your own Firecracker, with its jailer beside it (default: download the pinned release)")
	flags.StringVar(&options.DebianMirror, "debian-mirror", "", "the `URL` of a Debian mirror (default: the host's own, else Debian's)")
	cmd.Long += "\n\nEach flag is also a variable: --data is EMBERBOX_DATA, and so on."
	cmd.Args = argCount(0, 0)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := readVariables(cmd.LocalFlags()); err != nil {
			return err
		}
		if mirror, err := url.Parse(options.DebianMirror); options.DebianMirror != "" && (err != nil || mirror.Scheme == "") {
			return errors.New("--debian-mirror must be a URL, such as https://mirror.example.com/debian")
		}
		self, err := os.Executable()
		options.Agent, options.Progress = filepath.Join(filepath.Dir(self), agentName), os.Stderr
		return err
	}
	return cmd
}

func dataFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "data", defaultData, "the `directory` for the database and the store")
}

func masterKeyFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "master-key-file", "", "the `file` of the key that secrets are encrypted under (default: master.key in the data directory)")
}

// dataCommand is hostCommand for one that needs only the database.
func dataCommand(data *daemon.Data, cmd *cobra.Command) *cobra.Command {
	dataFlag(cmd.Flags(), &data.Dir)
	masterKeyFlag(cmd.Flags(), &data.MasterKey)
	cmd.Args = argCount(0, 0)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return readVariables(cmd.LocalFlags()) }
	return cmd
}

func databaseFlag(flags *pflag.FlagSet, url *string) {
	flags.StringVar(url, "database", "", "a fleet's PostgreSQL, as a `URL`: postgres://USER:PASSWORD@HOST/NAME (default: SQLite, in the data directory)")
}

// databaseCommand is dataCommand for one that works in a fleet too.
func databaseCommand(data *daemon.Data, cmd *cobra.Command) *cobra.Command {
	databaseFlag(cmd.Flags(), &data.Database)
	return dataCommand(data, cmd)
}

// readVariables sets each flag that was not given from its variable, or else, for the service's own data directory, from its settings.
func readVariables(flags *pflag.FlagSet) error {
	settings, err := installed.Settings()
	data := cmp.Or(strings.TrimSpace(os.Getenv("EMBERBOX_DATA")), settings["EMBERBOX_DATA"], defaultData)
	if flags.Changed("data") {
		data = flags.Lookup("data").Value.String()
	}
	if filepath.Clean(data) != filepath.Clean(cmp.Or(settings["EMBERBOX_DATA"], defaultData)) {
		settings, err = nil, nil
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "EMBERBOX_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := cmp.Or(strings.TrimSpace(os.Getenv(name)), settings[name]); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = errors.Join(err, fmt.Errorf("%s is %q, which --%s does not take", name, value, flag.Name))
		}
	})
	return err
}

func setupCommand() *cobra.Command {
	var options setup.Options
	var installTo string
	cmd := hostCommand(&options, &cobra.Command{
		Use:     "setup",
		Short:   "Fetch and build what the server needs",
		Long:    "Install the host's missing packages, fetch the kernel and Firecracker, build the base template\nand make the store. After that the server works offline. What is there already is kept.",
		Example: "  sudo emberbox setup",
		RunE: func(*cobra.Command, []string) error {
			ctx, stop := interruptible()
			defer stop()
			install, err := setup.Open(ctx, options)
			if err != nil {
				return err
			}
			if err := errors.Join(install.Close(), installPrograms(filepath.Dir(options.Agent), installTo)); err != nil {
				return err
			}
			note("%s is set up, for the %s driver.", install.Dir, install.Host.Driver.Name())
			return nil
		},
	})
	cmd.Flags().StringVar(&installTo, "install-to", "", "also copy emberbox and its guest agent into this `directory`")
	return cmd
}

func installPrograms(from, to string) error {
	if to == "" {
		return nil
	}
	for _, name := range []string{agentName, "emberbox"} {
		program, err := os.ReadFile(filepath.Join(from, name))
		if err == nil {
			err = errors.Join(os.MkdirAll(to, 0o755), renameio.WriteFile(filepath.Join(to, name), program, 0o755, renameio.IgnoreUmask()))
		}
		if err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return nil
}

func doctorCommand() *cobra.Command {
	var options setup.Options
	return hostCommand(&options, &cobra.Command{
		Use:     "doctor",
		Short:   "Say what this host lacks, and how to mend it",
		Long:    "Check this host and the data directory, and change neither. It exits with 1 if the server could not run sandboxes.",
		Example: "  sudo emberbox doctor",
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := setup.Diagnose(options)
			var rows [][]string
			for _, f := range findings {
				rows = append(rows, []string{string(f.Verdict), f.Check, f.Detail})
			}
			if err := outputOf(cmd).show(findings, rows); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Verdict == setup.Fail }) {
				return exitError{code: 1}
			}
			return nil
		},
	})
}

func drainCommand() *cobra.Command {
	var cancel bool
	cmd := &cobra.Command{
		Use:     "drain",
		Short:   "Pause every sandbox, for a reboot of the host",
		Long:    "Pause every sandbox, and start no more. The server's next start resumes them, with their processes.",
		Example: "  emberbox drain && sudo reboot",
		Args:    argCount(0, 0),
		RunE: withClient(func(in invocation) error {
			if cancel {
				return in.Call(in.ctx, http.MethodDelete, "/drain", nil, nil)
			}
			var drained api.Drained
			if err := in.Call(in.ctx, http.MethodPost, "/drain", nil, &drained); err != nil {
				return err
			}
			return in.show(drained, [][]string{{fmt.Sprintf("Sandboxes paused: %d. The host can reboot now; to carry on instead, run: emberbox drain --cancel", drained.Paused)}})
		}),
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "resume them now")
	return cmd
}
