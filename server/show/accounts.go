package show

import (
	"emberbox/core"
	"emberbox/server/api"
)

// Team renders a team, with what counts against its quota.
func Team(team core.Team, used core.Used) api.Team {
	shown := api.Used{
		Sandboxes: used.Sandboxes, VCPU: used.VCPU, MemoryMiB: used.MemoryMiB, Snapshots: used.Snapshots,
		DiskMiB: used.DiskMiB, DiskMeasuredAt: api.Time{Time: used.DiskMeasuredAt},
	}
	return api.Team{ID: team.ID, Name: team.Name, Quota: team.Quota, Used: shown, CreatedAt: api.Time{Time: team.CreatedAt}}
}

// Member renders a person's place in a team.
func Member(m core.Membership) api.Member {
	return api.Member{
		UserID:    m.User.ID,
		Email:     m.User.Email,
		FullName:  m.User.Name,
		Status:    "active",
		Role:      m.Role,
		CreatedAt: api.Time{Time: m.CreatedAt},
		UpdatedAt: api.Time{Time: m.UpdatedAt},
	}
}

// Invitation renders an invitation, without its link.
func Invitation(i core.Invitation) api.Invitation {
	return api.Invitation{
		ID:        i.ID,
		Role:      i.Role,
		Email:     i.Email,
		CreatedAt: api.Time{Time: i.CreatedAt},
		ExpiresAt: api.Time{Time: i.ExpiresAt},
	}
}

// Key renders an API key for an actor, without its text.
func Key(actor core.Actor, k core.Key) api.Key {
	shown := api.Key{
		ID:         k.ID,
		Name:       k.Name,
		Role:       k.Role,
		Restricted: k.Restricted,
		MCP:        k.ForModel,
		Self:       k.ID == actor.KeyID,
		Hint:       k.Hint,
		ParentID:   k.ParentID,
		UserID:     k.UserID,
		CreatedAt:  api.Time{Time: k.CreatedAt},
		ExpiresAt:  api.Time{Time: k.ExpiresAt},
		LastUsedAt: api.Time{Time: k.LastUsedAt},
	}
	if k.Restricted {
		shown.Ceiling = &k.Ceiling
	}
	return shown
}

// Share renders a restricted key that has a sandbox.
func Share(s core.Share) api.Share {
	return api.Share{KeyID: s.Key.ID, KeyName: s.Key.Name, MayWiden: s.Governs}
}
