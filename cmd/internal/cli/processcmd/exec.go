package processcmd

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

func execCommand() *cobra.Command {
	var request api.Exec
	var noStdin bool
	cmd := &cobra.Command{
		Use:   "exec SANDBOX -- COMMAND [ARG...]",
		Short: "Run a command in a sandbox",
		Long: `Run a command in a sandbox. A paused sandbox is resumed first. A COMMAND with no ARG is run by
/bin/sh, so it can use pipes and variables.

Stdin, output, signals and the exit code pass through. A second Ctrl-C kills the command. If
exec itself fails, it exits with 125.`,
		Example: `  emberbox exec demo -- python3 --version
  emberbox exec demo -w /workspace -- 'make test 2>&1 | tail'
  echo 'print(6 * 7)' | emberbox exec demo -- python3 -`,
		Args:              command.ArgCount(2, -1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Command, request.Args = args[1], args[2:]
			code, err := execute(cmd.Context(), command.ConsoleOf(cmd), args[0], request, noStdin)
			if err != nil {
				code = command.ExitOwnFailure
			}
			return command.ExitError{Code: code, Err: err}
		},
	}
	commandFlags(cmd, &request)
	cmd.Flags().BoolVarP(&noStdin, "no-stdin", "n", false, "do not pass stdin to the command")
	return cmd
}

// commandFlags adds the flags that exec and start share.
func commandFlags(cmd *cobra.Command, request *api.Exec) {
	flags := cmd.Flags()
	request.Env = map[string]string{}
	flags.FuncP("env", "e", "set the variable `NAME=VALUE`; NAME alone copies it from your environment",
		command.AddVariable(cmd, request.Env))
	flags.StringVarP(&request.WorkingDir, "workdir", "w", "",
		"the `directory` to run in (default: the repository, else the template's directory, else /workspace)")
	flags.StringVarP(&request.User, "user", "u", "",
		"the `user` to run as: name, uid or user:group (default: the template's, or root)")
	flags.Func("timeout", "kill it after this `time`, with exit code 124 (default: none)", func(text string) error {
		timeout, err := duration.Parse(text)
		request.TimeoutS = timeout.Seconds()
		return err
	})
}

// execute runs a command in a sandbox, and returns its exit code. Ctrl-C goes to the command, not to the context.
func execute(ctx context.Context, console command.Console, ref string, request api.Exec, noStdin bool) (int, error) {
	if err := command.CheckText(append([]string{request.Command, request.WorkingDir}, request.Args...)...); err != nil {
		return 0, err
	}
	config, err := console.Lookup().Config()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := client.Client{Config: config}.Enter(ctx, ref)
	if err != nil {
		return 0, err
	}
	streams := client.Streams{Stdout: console.Stdout, Stderr: console.Stderr, Signals: forwardSignals(cancel)}
	if !noStdin && readable(console.Stdin) {
		streams.Stdin = console.Stdin
	}
	exit, err := session.Exec(ctx, request, streams)
	if exit.TimedOut {
		console.Note("emberbox: the command ran out of time")
	}
	if exit.OOMKilled {
		console.Note("emberbox: the sandbox ran out of memory, and killed a process of this command")
	}
	return exit.Code, err
}

// signalNames has the signals that the API takes.
var signalNames = map[os.Signal]string{
	syscall.SIGINT: "SIGINT", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "SIGHUP", syscall.SIGQUIT: "SIGQUIT",
}

// forwardSignals sends the name of the first signal that arrives, and calls giveUp at the second.
func forwardSignals(giveUp func()) <-chan string {
	received := make(chan os.Signal, 2)
	for s := range signalNames {
		if !signal.Ignored(s) {
			signal.Notify(received, s)
		}
	}
	names := make(chan string, 1)
	go func() {
		names <- signalNames[<-received]
		<-received
		giveUp()
	}()
	return names
}
