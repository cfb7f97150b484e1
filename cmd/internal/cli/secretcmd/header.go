package secretcmd

import (
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/secrets"
	"emberbox/server/api"
)

func headerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "header NAME [HEADER]",
		Short: "Show or change the header that a secret is sent in",
		Long: `Show or change the header that a secret is sent in. Its value and its hosts stay as they are.
A well-known provider's key is always sent in that provider's way.`,
		Example: `  emberbox secret header acme X-Api-Key
  emberbox secret header acme 'Authorization: Token'`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: command.WithClient(func(in command.Invocation) error {
			path := secretPath(in.Args[0])
			if len(in.Args) == 1 {
				return command.CallAndShowOne(in, http.MethodGet, path, nil, headerRows)
			}
			update := core.SecretUpdate{Auth: &core.Auth{AuthRule: secrets.InHeader(in.Args[1])}}
			return command.CallAndShowOne(in, http.MethodPatch, path, update, headerRows)
		}),
	}
}

func headerRows(list ...api.Secret) [][]string {
	rows := [][]string{{"NAME", "SENT IN"}}
	for _, s := range list {
		auth := s.Config
		auth.Type = s.Type
		rows = append(rows, []string{s.Name, secrets.DescribeAuth(auth)})
	}
	return rows
}
