// Package quotacmd has the command that shows what a team uses of its quota. It only calls the API.
package quotacmd

import (
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

// Commands returns the commands of this package.
func Commands() []*cobra.Command {
	return []*cobra.Command{{
		Use:   "quota",
		Short: "Show what the team uses, disk included, and its limits",
		Long: `Show what the team uses, and its limits. Paused sandboxes count only towards disk. Disk space
that sandboxes, snapshots and templates share is counted once. An owner of the server's first
team sees every team.`,
		Example: "  emberbox quota",
		Args:    command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			var teams []api.Team
			if err := in.Call(in.Ctx, http.MethodGet, "/teams", nil, &teams); err != nil {
				return err
			}
			return in.Show(teams, teamRows(teams))
		}),
	}}
}

func teamRows(teams []api.Team) [][]string {
	rows := [][]string{{"TEAM", "RUNNING", "VCPU", "MEMORY", "SNAPSHOTS", "DISK"}}
	for _, team := range teams {
		used, quota := team.Used, team.Quota
		disk := "not measured yet"
		if used.DiskMiB != nil {
			disk = usedOf(*used.DiskMiB, quota.DiskMiB, command.InMiB)
		}
		rows = append(rows, []string{
			team.Name,
			usedOf(used.Sandboxes, quota.Sandboxes, strconv.Itoa),
			usedOf(used.VCPU, quota.VCPU, strconv.Itoa),
			usedOf(used.MemoryMiB, quota.MemoryMiB, command.InMiB),
			usedOf(used.Snapshots, quota.Snapshots, strconv.Itoa),
			disk,
		})
	}
	return rows
}

func usedOf(used, limit int, show func(int) string) string {
	if limit == 0 {
		return show(used)
	}
	return show(used) + " of " + show(limit)
}
