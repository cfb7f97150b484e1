package keycmd

import (
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

func shareCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "share SANDBOX [KEY]",
		Short: "Let a restricted API key use a sandbox",
		Long: `Let a restricted API key use a sandbox, its snapshots and its future forks. The key cannot add
network rules or secrets to them.

KEY is a name or an id. Without KEY, list the restricted keys that can use the sandbox.`,
		Example:           "  emberbox share demo agent",
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			if len(in.Args) == 1 {
				return command.CallAndList(in, path+"/shares", shareRows)
			}
			return command.CallAndShowOne(in, http.MethodPost, path+"/shares", api.NewShare{Key: in.Args[1]}, shareRows)
		}),
	}
}

func shareRows(shares ...api.Share) [][]string {
	rows := [][]string{{"KEY", "ID", "MAY ADD RULES AND SECRETS"}}
	for _, share := range shares {
		widens := "no"
		if share.MayWiden {
			widens = "up to its ceiling"
		}
		rows = append(rows, []string{share.KeyName, share.KeyID, widens})
	}
	return rows
}

func unshareCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "unshare SANDBOX KEY",
		Short:             "Stop a restricted API key from using a sandbox and its forks",
		Example:           "  emberbox unshare demo agent",
		Args:              command.ArgCount(2, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			in.Args = in.Args[1:]
			return command.ForEachArg(in, func(key string) (string, string, error) {
				err := in.Call(in.Ctx, http.MethodDelete, path+"/shares/"+url.PathEscape(key), nil, nil)
				return key, "unshared with " + key, err
			})
		}),
	}
}
