package processcmd

import (
	"bytes"
	"context"
	"io"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
)

const (
	detachKey    = 0x1d // Ctrl-]
	endOfFileKey = 0x04 // Ctrl-D
)

func shellCommand() *cobra.Command {
	var name, user string
	cmd := &cobra.Command{
		Use:   "shell SANDBOX",
		Short: "Open a terminal in a sandbox",
		Long: `Open a terminal in a sandbox. Press Ctrl-] to leave it.

A terminal with a --name keeps running after you leave, and survives pauses. Run the same
command again to return to it, with its scrollback.`,
		Example:           "  emberbox shell demo --name work",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithClient(func(in command.Invocation) error {
			session, err := in.Enter(in.Ctx, in.Args[0])
			if err != nil {
				return err
			}
			query := url.Values{"name": {name}, "user": {user}}
			if cols, rows, _ := term.GetSize(command.Descriptor(in.Stdout)); cols > 0 {
				query.Set("cols", strconv.Itoa(cols))
				query.Set("rows", strconv.Itoa(rows))
			}
			ctx, leave := context.WithCancel(in.Ctx)
			defer leave()
			terminal, err := session.OpenTerminal(ctx, query)
			if err != nil {
				return err
			}
			code, err := joinTerminal(in, terminal, leave)
			if ctx.Err() != nil {
				in.Note("")
				return nil
			}
			if err != nil {
				return err
			}
			return command.ExitError{Code: code}
		}),
	}
	cmd.Flags().StringVar(&name, "name", "", "join the terminal with this `name`, or start it")
	cmd.Flags().StringVarP(&user, "user", "u", "", "the `user` of a new terminal (default: the template's, or root)")
	return cmd
}

// joinTerminal joins this terminal to a sandbox's until its shell ends.
func joinTerminal(in command.Invocation, terminal *client.Terminal, leave func()) (int, error) {
	if before, err := term.MakeRaw(command.Descriptor(in.Stdin)); err == nil {
		defer term.Restore(command.Descriptor(in.Stdin), before) //nolint:errcheck // Nothing more can be done for it.
	}
	defer allowEscapes(in.Stdout)()
	onResize(in.Ctx, func() {
		if cols, rows, err := term.GetSize(command.Descriptor(in.Stdout)); err == nil {
			_ = terminal.Resize(cols, rows) // Show reports a broken connection.
		}
	})
	go func() {
		if _, err := io.Copy(keyboard{terminal, leave}, in.Stdin); err == nil {
			_, _ = terminal.Write([]byte{endOfFileKey})
		}
	}()
	return terminal.Show(in.Stdout)
}

// keyboard passes keys on until the detach key, at which it calls leave.
type keyboard struct {
	io.Writer
	leave func()
}

func (k keyboard) Write(keys []byte) (int, error) {
	before, _, leaving := bytes.Cut(keys, []byte{detachKey})
	n, err := k.Writer.Write(before)
	if leaving {
		k.leave()
	}
	return n, err
}
