package sshcmd

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

// exitOwnFailure is ssh's exit code for a failure that is not the command's.
const exitOwnFailure = 255

func sshCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ssh [USER@]SANDBOX [SSH-OPTION...] [COMMAND...]",
		Short: "Connect to a sandbox with ssh, with no setup",
		Long: `Run this machine's ssh against a sandbox, resuming it first if it is paused. The
sandbox needs no SSH server, port or key. Arguments after SANDBOX go to ssh.
If the connection fails, it exits with 255.

For scp, rsync and editors, run emberbox ssh-config once.`,
		Example: `  emberbox ssh demo
  emberbox ssh user@demo 'make test'
  emberbox ssh demo -N -L 5432:localhost:5432`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		Args:                  command.ArgCount(1, -1),
		ValidArgsFunction:     command.CompleteSandboxes(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "-h" || args[0] == "--help" {
				return cmd.Help()
			}
			err := command.WithClient(runSSH)(cmd, args)
			if _, ran := errors.AsType[command.ExitError](err); ran || err == nil {
				return err
			}
			return command.ExitError{Code: exitOwnFailure, Err: err}
		},
	}
}

func runSSH(in command.Invocation) error {
	if strings.HasPrefix(in.Args[0], "-") {
		return errors.New("the sandbox comes first, and ssh's options after it: emberbox ssh SANDBOX -L 5432:localhost:5432")
	}
	program, err := exec.LookPath("ssh")
	if err != nil {
		return errors.New("this needs OpenSSH's ssh on this machine; install it, or use emberbox shell")
	}
	var args []string
	ref := in.Args[0]
	if user, rest, named := strings.Cut(ref, "@"); named {
		args = []string{"-l", user}
		ref = rest
	}
	sb, err := in.FindSandbox(in.Ctx, ref)
	if err != nil {
		return err
	}
	options, err := prepareOptions(in.Console)
	if err != nil {
		return err
	}
	for _, option := range options {
		args = append(args, "-o", option)
	}
	args = append(args, sb.ID+api.SSHSuffix)

	ssh := exec.CommandContext(in.Ctx, program, append(args, in.Args[1:]...)...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = in.Stdin, in.Stdout, in.Stderr
	// A kill would leave the terminal raw.
	ssh.Cancel = func() error { return ssh.Process.Signal(syscall.SIGTERM) }
	ssh.WaitDelay = 5 * time.Second
	err = ssh.Run()
	if in.Ctx.Err() != nil {
		return in.Ctx.Err()
	}
	if exit, ran := errors.AsType[*exec.ExitError](err); ran && exit.Exited() {
		return command.ExitError{Code: exit.ExitCode()}
	}
	if err != nil {
		return fmt.Errorf("ssh: %w", err)
	}
	return nil
}
