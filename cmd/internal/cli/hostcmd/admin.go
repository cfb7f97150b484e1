package hostcmd

import (
	"context"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
)

func adminCommand() *cobra.Command {
	return command.WithSubcommands(&cobra.Command{
		Use:   "admin",
		Short: "Recover the dashboard's accounts, from the host",
		Long: `Recover the dashboard's accounts. These commands open the database directly, so run them with
sudo on the server's machine. They need no password, and the server may be running. Each link
works once, and expires after 24 hours.`,
	}, adminUsersCommand(),
		adminLinkCommand(1, daemon.Data.ResetPassword, &cobra.Command{
			Use:     "reset-password EMAIL",
			Short:   "Print a link that resets an account's password and signs it out everywhere",
			Example: "  sudo emberbox admin reset-password ada@example.com",
		}),
		adminLinkCommand(0, daemon.Data.AddOwner, &cobra.Command{
			Use:     "add-owner [TEAM]",
			Short:   "Print a link that makes whoever opens it an owner of a team (default: the first team)",
			Example: "  sudo emberbox admin add-owner",
		}))
}

// linkMaker makes a one-time link for an account or a team. The name is empty if the user gave none.
type linkMaker func(data daemon.Data, ctx context.Context, name string) (string, error)

func adminLinkCommand(leastArgs int, makeLink linkMaker, cmd *cobra.Command) *cobra.Command {
	var data daemon.Data
	cmd = databaseCommand(&data, cmd)
	cmd.Args = command.ArgCount(leastArgs, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var name string
		if len(args) > 0 {
			name = args[0]
		}
		link, err := makeLink(data, cmd.Context(), name)
		if err != nil {
			return err
		}
		return command.OutputOf(cmd).Show(map[string]string{"url": link}, [][]string{{link}})
	}
	return cmd
}

func adminUsersCommand() *cobra.Command {
	var data daemon.Data
	return databaseCommand(&data, &cobra.Command{
		Use:   "users",
		Short: "List the members of every team",
		RunE: func(cmd *cobra.Command, _ []string) error {
			members, err := data.Members(cmd.Context())
			if err != nil {
				return err
			}
			listed := []map[string]string{}
			rows := [][]string{{"EMAIL", "ROLE", "TEAM", "TEAM ID"}}
			for _, m := range members {
				listed = append(listed, map[string]string{
					"email": m.User.Email, "role": string(m.Role), "team": m.Team.Name, "team_id": m.Team.ID,
				})
				rows = append(rows, []string{m.User.Email, string(m.Role), m.Team.Name, m.Team.ID})
			}
			return command.OutputOf(cmd).Show(listed, rows)
		},
	})
}
