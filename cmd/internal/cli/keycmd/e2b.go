package keycmd

import (
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/e2b/ident"
	"emberbox/server/api"
)

func e2bKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "e2b",
		Short: "Print the variables that point E2B's SDKs at this server",
		Long: `Print E2B_DOMAIN and E2B_API_KEY, which point E2B's SDKs at this server. E2B_API_KEY is the
CLI's own API key, in the format that E2B's SDKs expect.

This works only if the server has a real domain. For a local server, use emberbox compat.`,
		Example: `  export $(emberbox key e2b)`,
		Args:    command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			var health api.Health
			if err := in.Call(in.Ctx, http.MethodGet, "/health", nil, &health); err != nil {
				return err
			}
			key := ident.Key(in.APIKey)
			variables := map[string]string{"E2B_DOMAIN": health.Domain, "E2B_API_KEY": key}
			return in.Show(variables, [][]string{{"E2B_DOMAIN=" + health.Domain}, {"E2B_API_KEY=" + key}})
		}),
	}
}
