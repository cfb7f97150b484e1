package hostcmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/webproxy"
	"emberbox/vm/setup"
)

func setupCommand() *cobra.Command {
	var options setup.Options
	var installTo string
	var proxy webproxy.Options
	cmd := hostCommand(&options, &cobra.Command{
		Use:   "setup",
		Short: "Fetch and build what the server needs",
		Long: `Install the host's missing packages, download the guest kernel and Firecracker, build the base
template, and create the storage for disks and snapshots. After that, the server works offline.
Steps that are already done are skipped.`,
		Example: "  sudo emberbox setup",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := exportProxy(proxy); err != nil {
				return err
			}
			ctx, stop := command.Interruptible(cmd.Context())
			defer stop()
			install, err := setup.Open(ctx, options)
			if err != nil {
				return err
			}
			if err := install.Close(); err != nil {
				return err
			}
			if err := installPrograms(filepath.Dir(options.Agent), installTo); err != nil {
				return err
			}
			command.ConsoleOf(cmd).Note("%s is set up, for the %s driver.", install.Dir, install.Host.Driver.Name())
			return nil
		},
	})
	proxyFlags(cmd.Flags(), &proxy)
	cmd.Flags().StringVar(&installTo, "install-to", "",
		"also copy emberbox, its guest agent and its git remote helper into this `directory`")
	return cmd
}

func installPrograms(from, to string) error {
	if to == "" {
		return nil
	}
	for _, name := range []string{agentName, "emberbox"} {
		if err := installProgram(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return renameio.Symlink("emberbox", filepath.Join(to, core.GitHelper))
}

func installProgram(source, target string) error {
	program, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(target, program, 0o755, renameio.IgnoreUmask())
}

func doctorCommand() *cobra.Command {
	var options setup.Options
	return hostCommand(&options, &cobra.Command{
		Use:   "doctor",
		Short: "Check this host for problems, and say how to fix them",
		Long: `Check this host and the data directory, without changing anything. The exit code is 1 if the
server could not run sandboxes here.`,
		Example: "  sudo emberbox doctor",
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := setup.Diagnose(options)
			var rows [][]string
			for _, f := range findings {
				rows = append(rows, []string{string(f.Verdict), f.Check, f.Detail})
			}
			if err := command.OutputOf(cmd).Show(findings, rows); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Verdict == setup.Fail }) {
				return command.ExitError{Code: 1}
			}
			return nil
		},
	})
}
