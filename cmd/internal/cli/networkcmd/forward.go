package networkcmd

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/tunnel"
	"emberbox/core"
	"emberbox/internal/relay"
	"emberbox/server/api"
)

func forwardCommand() *cobra.Command {
	var listen string
	var raw bool
	cmd := &cobra.Command{
		Use:   "forward SANDBOX PORT",
		Short: "Forward a local TCP port to a sandbox, such as for a database",
		Long: `Listen on this machine, and forward each connection to a port in the sandbox, until Ctrl-C. The
port does not have to be published. A connection resumes a paused sandbox.

A browser is redirected to sandbox-ID.localhost, so that the sandbox's pages cannot read or
change the dashboard's cookie. Traffic from other clients passes unchanged.`,
		Example: `  emberbox forward demo 5432
  emberbox forward demo 5432 --listen 15432`,
		Args:              command.ArgCount(2, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
			port, err := command.ParsePort(in.Args[1])
			if err != nil {
				return err
			}
			if err := core.CheckPort(port, 1); err != nil {
				return err
			}
			listen = cmp.Or(strings.TrimSpace(listen), strconv.Itoa(port))
			if !strings.Contains(listen, ":") {
				listen = "127.0.0.1:" + listen
			}
			listener, err := new(net.ListenConfig).Listen(in.Ctx, "tcp", listen)
			if err != nil {
				return fmt.Errorf("%w; choose another with --listen PORT", err)
			}
			context.AfterFunc(in.Ctx, func() { listener.Close() })
			in.Note("Forwarding to port %d of %s, until Ctrl-C, from:", port, sb.Name)
			address := listener.Addr().String()
			if err := in.Show(map[string]string{"address": address}, [][]string{{address}}); err != nil {
				return err
			}
			dial := func(ctx context.Context) (tunnel.Guest, error) {
				session, err := in.Enter(ctx, sb.ID)
				if err != nil {
					return nil, err
				}
				return session.Dial(ctx, port)
			}
			way := tunnel.Tunnel{Host: tunnel.HostOf(sb.ID), Raw: raw, Dial: dial}
			for {
				local, err := listener.(*net.TCPListener).AcceptTCP()
				if err != nil {
					return cmp.Or(in.Ctx.Err(), err)
				}
				go forward(in, way, local)
			}
		}),
	}
	cmd.Flags().StringVar(&listen, "listen", "",
		"the `[host:]port` to listen on; 0 picks a free port (default: the same port, on 127.0.0.1)")
	cmd.Flags().BoolVar(&raw, "raw", false,
		"do not redirect browsers; the sandbox then sees their cookies for localhost")
	return cmd
}

func forward(in command.Invocation, way tunnel.Tunnel, local *net.TCPConn) {
	defer local.Close()
	if err := way.Serve(in.Ctx, local); err != nil {
		in.Note("emberbox: %v", err)
		relay.Reset(local)
	}
}
