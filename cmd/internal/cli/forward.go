package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/internal/relay"
	"emberbox/server/api"
)

func forwardCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "forward SANDBOX PORT",
		Short: "Reach any TCP port of a sandbox, such as a database's, on this machine",
		Long:  "Listen on this machine, and join each connection to a port in the sandbox, until Ctrl-C.\nThe port need not be published. A connection resumes a paused sandbox.",
		Example: `  emberbox forward demo 5432
  emberbox forward demo 5432 --listen 15432`,
		Args:              argCount(2, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, sb api.Sandbox, _ string) error {
			port, err := parsePort(in.args[1])
			if err = cmp.Or(err, core.CheckPort(port, 1)); err != nil {
				return err
			}
			if listen = cmp.Or(strings.TrimSpace(listen), strconv.Itoa(port)); !strings.Contains(listen, ":") {
				listen = "127.0.0.1:" + listen
			}
			listener, err := new(net.ListenConfig).Listen(in.ctx, "tcp", listen)
			if err != nil {
				return fmt.Errorf("%w; choose another with --listen PORT", err)
			}
			context.AfterFunc(in.ctx, func() { listener.Close() })
			note("Forwarding to port %d of %s, until Ctrl-C, from:", port, sb.Name)
			if err := in.show(map[string]string{"address": listener.Addr().String()}, [][]string{{listener.Addr().String()}}); err != nil {
				return err
			}
			for {
				local, err := listener.(*net.TCPListener).AcceptTCP()
				if err != nil {
					return cmp.Or(in.ctx.Err(), err)
				}
				go forward(in, sb.ID, local, port)
			}
		}),
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `[host:]port` to listen on; 0 takes any (default: the same port, on 127.0.0.1)")
	return cmd
}

func forward(in invocation, sandboxID string, local *net.TCPConn, port int) {
	defer local.Close()
	session, err := in.Enter(in.ctx, sandboxID)
	if err == nil {
		err = session.Forward(in.ctx, local, port)
	}
	if err != nil {
		note("emberbox: %v", err)
		relay.Reset(local)
	}
}
