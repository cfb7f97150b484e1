package compatcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/compat"
)

// These exit codes are a shell's.
const exitCannotRun, exitNotFound = 126, 127

// Commands returns the commands of this package.
func Commands() []*cobra.Command {
	return []*cobra.Command{compatCommand(), relayCommand()}
}

func compatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compat -- COMMAND [ARG...]",
		Short: "Run a program written for E2B or Superserve against this server",
		Long: `Run a program that uses E2B's or Superserve's SDK, for Python or JavaScript, unchanged against
this server. Without compat, E2B's SDKs need wildcard DNS and a trusted certificate.
Superserve's SDKs send commands, files and access tokens to superserve.ai, whatever base URL you
give them.

The program and its children get the E2B_* and SUPERSERVE_* variables, with an API key that
works only for this run. Their HTTPS requests to e2b.app, e2b.dev, e2b.pro and superserve.ai go
to this server instead. The URL of a sandbox's port works only inside the program.

Stdin, output, signals and the exit code pass through. If compat itself fails, it exits with
125.`,
		Example: `  emberbox compat -- python3 agent.py
  emberbox compat -- npx tsx agent.ts
  emberbox compat -- bun test`,
		Args: command.ArgCount(1, -1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, err := exec.LookPath(args[0])
			if err != nil {
				return cannotRun(args[0], errors.Unwrap(err))
			}
			environment, err := compat.Launch()
			if err != nil {
				return command.ExitError{Code: command.ExitOwnFailure, Err: err}
			}
			err = syscall.Exec(path, args, environment) // It returns only if it fails.
			return cannotRun(args[0], err)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func cannotRun(name string, err error) error {
	code := exitCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = exitNotFound
	}
	return command.ExitError{Code: code, Err: fmt.Errorf("cannot run %q: %w", name, err)}
}

func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use: compat.RelayCommand, Hidden: true, Args: command.ArgCount(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return compat.RunRelay(args, command.ConsoleOf(cmd).Lookup())
		},
	}
}
