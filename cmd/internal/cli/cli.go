// Package cli is the emberbox command. Results go to stdout, as tables or with
// --json for scripts; progress and errors go to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const exitInterrupted = 130

// exitError ends the program with a code of its own, after reporting err if there is one.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint("exit status ", e.code) }

// Main runs the command line and returns its exit code.
func Main(version string) int {
	root := &cobra.Command{
		Use:   "emberbox",
		Short: "MicroVM sandboxes that you can pause, snapshot and fork",
		Long: `Emberbox runs microVM sandboxes that you can pause, snapshot and fork.

On the server's machine the CLI finds its key by itself. Elsewhere, set
EMBERBOX_URL and EMBERBOX_API_KEY. A SANDBOX is a name, an id, or the first 8
characters of one.`,
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see: %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().Bool("json", false, "print results as JSON")
	addGroup(root, "Sandboxes:", createCommand(), listCommand(), inspectCommand(), execCommand(), copyCommand(),
		pauseCommand(), resumeCommand(), snapshotCommand(), forkCommand(), removeCommand(),
		updateCommand(), restartCommand(), rollbackCommand(), diffCommand(), eventsCommand(), exportCommand(), importCommand())
	addGroup(root, "Agents and images:", runCommand(), attachCommand(), runsCommand(), cancelCommand(), templateCommand())
	addGroup(root, "Long-running work:", startCommand(), psCommand(), logsCommand(), stopCommand(), shellCommand())
	addGroup(root, "Network and keys:", networkCommand(), secretCommand(), previewCommand(), forwardCommand(), keyCommand(), shareCommand(), unshareCommand())
	addGroup(root, "The server:", setupCommand(), serveCommand(version), doctorCommand(), benchCommand(), drainCommand(), nodeCommand(), migrateCommand(), backupCommand(), restoreCommand(), adminCommand(), rotateKeyCommand(), caCommand(), uninstallCommand())
	addGroup(root, "Other clients:", mcpCommand(version), compatCommand())
	root.AddCommand(versionCommand(version), relayCommand())

	err, code := root.Execute(), 1
	if exit, ok := errors.AsType[exitError](err); ok {
		err, code = exit.err, exit.code
	} else if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	if err != nil {
		note("emberbox: %v", err)
	}
	return code
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// withSubcommands makes a command that is only a heading, and fails on a word that is none of its own.
func withSubcommands(parent *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	parent.Args, parent.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	parent.AddCommand(commands...)
	return parent
}

// interruptible is done at the first Ctrl-C. A second ends the program at once.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// unlessInterrupted lets the first Ctrl-C end a wait that takes no context, such as one for stdin.
func unlessInterrupted[T any](ctx context.Context, wait func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = wait()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		return value, err
	}
}

// argCount accepts least to most arguments, or any more for a negative most.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func versionCommand(version string) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return outputOf(cmd).show(map[string]string{"version": version}, [][]string{{"emberbox " + version}})
		},
	}
}
