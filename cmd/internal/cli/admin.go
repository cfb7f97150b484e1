package cli

import (
	"context"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/daemon"
)

func adminCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "admin",
		Short: "Recover the dashboard's accounts, from the host",
		Long:  "Recover the dashboard's accounts. These read the database, so they need sudo on the server's machine,\nand no password. The server may be running. Each link works once, within a day.",
	}, adminUsersCommand(),
		adminLinkCommand(1, daemon.Data.ResetPassword, &cobra.Command{
			Use:     "reset-password EMAIL",
			Short:   "Print a link that sets an account's password, and ends its sessions",
			Example: "  sudo emberbox admin reset-password ada@example.com",
		}),
		adminLinkCommand(0, daemon.Data.AddOwner, &cobra.Command{
			Use:     "add-owner [TEAM]",
			Short:   "Print a link that makes whoever opens it an owner of a team (default: the first)",
			Example: "  sudo emberbox admin add-owner",
		}))
}

func adminLinkCommand(leastArgs int, makeLink func(daemon.Data, context.Context, string) (string, error), cmd *cobra.Command) *cobra.Command {
	var data daemon.Data
	databaseCommand(&data, cmd).Args = argCount(leastArgs, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		link, err := makeLink(data, cmd.Context(), append(args, "")[0])
		if err != nil {
			return err
		}
		return outputOf(cmd).show(map[string]string{"url": link}, [][]string{{link}})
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
			listed, rows := []map[string]string{}, [][]string{{"EMAIL", "ROLE", "TEAM", "TEAM ID"}}
			for _, m := range members {
				listed = append(listed, map[string]string{"email": m.User.Email, "role": string(m.Role), "team": m.Team.Name, "team_id": m.Team.ID})
				rows = append(rows, []string{m.User.Email, string(m.Role), m.Team.Name, m.Team.ID})
			}
			return outputOf(cmd).show(listed, rows)
		},
	})
}
