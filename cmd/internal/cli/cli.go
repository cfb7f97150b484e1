// Package cli is the emberbox command. It puts together the commands of the packages below it, one for each subject,
// and turns their errors into exit codes.
//
// Package hostcmd has the commands that work on the server's own machine, and is built in only for x86-64 Linux. The others
// only call the API, and must not import the server's packages, so that they can be built for macOS and Windows too.
// Package command is what they all share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/compatcmd"
	"emberbox/cmd/internal/cli/filecmd"
	"emberbox/cmd/internal/cli/keycmd"
	"emberbox/cmd/internal/cli/mcpcmd"
	"emberbox/cmd/internal/cli/networkcmd"
	"emberbox/cmd/internal/cli/nodecmd"
	"emberbox/cmd/internal/cli/processcmd"
	"emberbox/cmd/internal/cli/quotacmd"
	"emberbox/cmd/internal/cli/repocmd"
	"emberbox/cmd/internal/cli/runcmd"
	"emberbox/cmd/internal/cli/sandboxcmd"
	"emberbox/cmd/internal/cli/secretcmd"
	"emberbox/cmd/internal/cli/sshcmd"
	"emberbox/cmd/internal/cli/templatecmd"
	"emberbox/cmd/internal/cli/trycmd"
	"emberbox/cmd/internal/cli/webhookcmd"
	"emberbox/core"
)

const exitInterrupted = 130

// Main runs this process's command line, and returns its exit code.
func Main(version string) int {
	args := os.Args[1:]
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") == core.GitHelper {
		args = append([]string{core.GitHelper}, args...)
	}
	return Run(context.Background(), version, args, command.ProcessConsole())
}

// Run runs a command line on a console, and returns its exit code. Cancelling ctx is like a Ctrl-C.
func Run(ctx context.Context, version string, args []string, console command.Console) int {
	root := rootCommand(version)
	root.SetArgs(append([]string{}, args...)) // Cobra takes nil to mean the process's arguments.
	root.SetErr(console.Stderr)
	// Once cobra is given an output, it also sends there the usage that belongs on stderr.
	if console.Stdout != os.Stdout {
		root.SetOut(console.Stdout)
	}
	err := root.ExecuteContext(command.WithConsole(ctx, console))
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[command.ExitError](err)
	if !ok {
		exit = command.ExitError{Code: 1, Err: err}
	}
	if errors.Is(exit.Err, context.Canceled) {
		return exitInterrupted
	}
	if exit.Err != nil {
		console.Note("emberbox: %s", core.Word(exit.Err, core.CLIReader))
	}
	return exit.Code
}

func rootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "emberbox",
		Short: "MicroVM sandboxes that you can pause, snapshot and fork",
		Long: `Emberbox runs microVM sandboxes that you can pause, snapshot and fork.

On the server's machine, the CLI finds its API key by itself. Anywhere else, set EMBERBOX_URL
and EMBERBOX_API_KEY.

Where a command takes a SANDBOX, give its name, its id, or the first 8 characters of its id.
Write a time like 30s, 15m, 12h or 7d, and a size like 512M or 4G.`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if strings.Contains(cmd.Use, " -- COMMAND") {
			err = fmt.Errorf("%w; if the flag is for your own command, put -- before that command", err)
		}
		return fmt.Errorf("%w; see: %s --help", err, cmd.CommandPath())
	})
	hideSwitchValues(root)
	root.PersistentFlags().Bool("json", false, "print results as JSON")
	addGroup(root, "Sandboxes:", sandboxcmd.Commands(), processcmd.ExecCommands(), filecmd.Commands())
	addGroup(root, "Agents and images:", runcmd.Commands(), trycmd.Commands(), repocmd.Commands(), templatecmd.Commands())
	addGroup(root, "Long-running work:", processcmd.Commands(), webhookcmd.Commands())
	addGroup(root, "Network and keys:", networkcmd.Commands(), secretcmd.Commands(), keycmd.Commands())
	addGroup(root, "The server:", serverCommands(version), nodecmd.Commands(), quotacmd.Commands())
	addGroup(root, "Other clients:", sshcmd.Commands(), mcpcmd.Commands(version), compatcmd.Commands())
	root.AddCommand(versionCommand(version))
	return root
}

// addGroup adds commands under a heading of the help.
func addGroup(root *cobra.Command, title string, lists ...[]*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range slices.Concat(lists...) {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func versionCommand(version string) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  command.ArgCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return command.OutputOf(cmd).Show(map[string]string{"version": version}, [][]string{{"emberbox " + version}})
		},
	}
}
