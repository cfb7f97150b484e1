package sshcmd

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/cmd/internal/sshd"
	"emberbox/core"
	"emberbox/server/api"
)

const proxyName = "ssh-proxy"

func proxyCommand() *cobra.Command {
	var hostKey, server string
	cmd := &cobra.Command{
		Use:    proxyName + " HOST",
		Short:  "Serve SSH for a sandbox on stdin and stdout, as ssh's ProxyCommand",
		Hidden: true,
		Args:   command.ArgCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			console := command.ConsoleOf(cmd)
			config, err := readServer(console, server)
			if err != nil {
				return err
			}
			key, err := readHostKey(hostKey)
			if err != nil {
				return err
			}
			// As ssh exits it signals its proxy, which still has commands to end gently.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			sandbox := strings.TrimSuffix(strings.ToLower(args[0]), api.SSHSuffix)
			settings := sshd.Config{Client: client.Client{Config: config}, Sandbox: sandbox, HostKey: key, Note: console.Note}
			err = sshd.Serve(ctx, settings, console.Stdin, console.Stdout)
			if ctx.Err() != nil {
				return nil
			}
			if server != "" && core.CodeOf(err) == core.Unauthorized {
				return fmt.Errorf("%w; to save another key for ssh, run emberbox ssh-config with it", err)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&hostKey, "host-key", "", "the `file` that has the host key")
	cmd.Flags().StringVar(&server, "server", "", "the `file` that has the server's URL and the API key (default: the CLI's own)")
	return cmd
}

func readServer(console command.Console, file string) (client.Config, error) {
	if file == "" {
		return console.Lookup().Config()
	}
	config, err := client.ReadConfig(file)
	if err != nil || config.APIKey == "" {
		return config, fmt.Errorf("%s is missing or damaged; run emberbox ssh-config again", file)
	}
	return config, nil
}
