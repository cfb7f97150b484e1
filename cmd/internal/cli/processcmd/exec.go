package processcmd

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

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
		Long: `Run a command in a sandbox, resuming it first if it is paused. Stdin, output,
signals and the exit code pass through, and a second Ctrl-C kills the command.
A COMMAND with no ARG is run by /bin/sh. If exec itself fails, it exits with 125.`,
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
	cmd.Flags().BoolVarP(&noStdin, "no-stdin", "n", false, "give it no input, and leave yours unread")
	return cmd
}

// commandFlags adds the flags that exec and start share.
func commandFlags(cmd *cobra.Command, request *api.Exec) {
	flags := cmd.Flags()
	request.Env = map[string]string{}
	flags.FuncP("env", "e", "`NAME=VALUE` for this command; a bare NAME takes yours", command.AddVariable(cmd, request.Env))
	flags.StringVarP(&request.WorkingDir, "workdir", "w", "",
		"the `directory` to run in (default: the repository, the template's, or /workspace)")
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

// readable is false for the input that nohup leaves, and for the terminal of a
// background job, which would be stopped for reading it.
func readable(stdin io.Reader) bool {
	file, ok := stdin.(*os.File)
	if !ok {
		return true
	}
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE == unix.O_WRONLY {
		return false
	}
	foreground, notTerminal := unix.IoctlGetUint32(int(file.Fd()), unix.TIOCGPGRP)
	return notTerminal != nil || int(foreground) == unix.Getpgrp()
}

// forwardSignals sends the name of the first signal that arrives, and calls giveUp at the second.
func forwardSignals(giveUp func()) <-chan string {
	received := make(chan os.Signal, 2)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) {
			signal.Notify(received, s)
		}
	}
	names := make(chan string, 1)
	go func() {
		names <- unix.SignalName((<-received).(syscall.Signal))
		<-received
		giveUp()
	}()
	return names
}
