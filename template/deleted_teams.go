package template

import (
	"context"
	"slices"
	"strings"

	"emberbox/sandbox/files"
	"emberbox/vm/store"
)

// removeWarmImagesOfDeletedTeams also removes the base's usual warm image, which a team otherwise keeps for good.
func (c *collector) removeWarmImagesOfDeletedTeams(ctx context.Context) error {
	teamIDs, err := c.db.Teams.DeletedIDs(ctx)
	if err != nil {
		return err
	}
	return c.removeIf(store.Images, func(name string) bool {
		isOf := func(teamID string) bool { return strings.Contains(name, teamID) }
		return strings.HasPrefix(name, files.WarmPrefix) && slices.ContainsFunc(teamIDs, isOf)
	})
}
