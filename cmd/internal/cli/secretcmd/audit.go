package secretcmd

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func auditSecretCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "audit NAME",
		Short: "List the requests that used a secret, even a revoked one",
		Long: `List the newest 200 requests that used a secret, or tried to, newest first.

NAME covers every secret that has had that name, including revoked secrets. To see only one,
give its id, which emberbox secret ls --revoked shows.`,
		Example:           "  emberbox secret audit OPENAI_API_KEY --all",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: command.WithClient(func(in command.Invocation) error {
			newest := fmt.Sprintf("%s/audit?limit=%d", secretPath(in.Args[0]), core.MaxPageSize)
			events := []api.NetworkEvent{}
			for path := newest; ; {
				var page []api.NetworkEvent
				if err := in.Call(in.Ctx, http.MethodGet, path, nil, &page); err != nil {
					return err
				}
				events = append(events, page...)
				if !all || len(page) < core.MaxPageSize {
					return in.Show(events, auditRows(events))
				}
				path = fmt.Sprintf("%s&before=%d", newest, page[len(page)-1].ID)
			}
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "show every stored request, not only the newest 200")
	return cmd
}

func auditRows(events []api.NetworkEvent) [][]string {
	rows := [][]string{{"TIME", "SANDBOX", "VERDICT", "STATUS", "REQUEST"}}
	for _, e := range events {
		at := e.At.Local().Format(time.DateTime)
		request := e.Method + " " + e.Host + e.Path
		rows = append(rows, []string{at, e.SandboxName, string(e.Verdict), strconv.Itoa(e.Status), request})
	}
	return rows
}
