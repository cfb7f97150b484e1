package accounts

import (
	"context"
	"slices"

	"emberbox/core"
)

// Members returns the members of the actor's team, in the order that they joined.
func (s *Service) Members(ctx context.Context, actor core.Actor) ([]core.Membership, error) {
	if actor.Restricted {
		return nil, core.Errorf(core.Forbidden, "this key is restricted, and does not see who is in the team")
	}
	return s.db.Members.List(ctx, actor.TeamID)
}

// SetRole changes a member's role, where neither the old nor the new is above the actor's.
func (s *Service) SetRole(
	ctx context.Context, actor core.Actor, userID string, role core.Role,
) (member core.Membership, err error) {
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) (err error) {
		member, err = e.Members.Get(ctx, actor.TeamID, userID)
		if err != nil {
			return err
		}
		if err := role.Clean(); err != nil {
			return err
		}
		if err := actor.Require(member.Role); err != nil {
			return err
		}
		if err := actor.Require(role); err != nil {
			return err
		}
		if member.Role == role {
			return nil
		}
		if err := e.spareLastOwner(ctx, member); err != nil {
			return err
		}
		if err := e.setRole(ctx, actor, member, role); err != nil {
			return err
		}
		member.Role = role
		member.UpdatedAt = now()
		return nil
	})
	return member, err
}

// setRole also gives a line to each key that is lowered with the member, and to each invitation that ends.
func (e *edit) setRole(ctx context.Context, actor core.Actor, member core.Membership, role core.Role) error {
	user := member.User
	e.note(actor, core.DidChangeRole,
		"email", user.Email, "member_name", user.Name, "role", string(role), "old_role", string(member.Role))
	keys, err := e.keysOf(ctx, member)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if !role.Includes(key.Role) {
			e.note(actor, core.DidLowerKey,
				"key_id", key.ID, "name", key.Name, "role", string(role), "old_role", string(key.Role), "with_member", user.Email)
		}
	}
	ended, err := e.invitationsEndedBy(ctx, member.Team.ID, func() error { return e.Members.SetRole(ctx, member, role) })
	if err != nil {
		return err
	}
	return e.noteEnded(ctx, actor, core.Dependents{Invitations: ended}, "with_member", user.Email)
}

// keysOf returns the keys of a member's team that stem from them.
func (e *edit) keysOf(ctx context.Context, member core.Membership) ([]core.Key, error) {
	keys, err := e.Keys.List(ctx, member.Team.ID)
	return slices.DeleteFunc(keys, func(k core.Key) bool { return k.UserID != member.User.ID }), err
}

// invitationsEndedBy makes a change, and returns those of a team's invitations that it deleted.
func (e *edit) invitationsEndedBy(ctx context.Context, teamID string, change func() error) ([]core.Invitation, error) {
	before, err := e.Invitations.List(ctx, teamID)
	if err != nil {
		return nil, err
	}
	if err := change(); err != nil {
		return nil, err
	}
	after, err := e.Invitations.List(ctx, teamID)
	remains := func(old core.Invitation) bool {
		return slices.ContainsFunc(after, func(i core.Invitation) bool { return i.ID == old.ID })
	}
	return slices.DeleteFunc(before, remains), err
}

// RemoveMember takes somebody out of the actor's team, with the keys and invitations that
// they made, and ends their tokens and streams. Anyone may remove themselves.
func (s *Service) RemoveMember(ctx context.Context, actor core.Actor, userID string) error {
	remove := func(ctx context.Context, e *edit) error {
		member, err := e.Members.Get(ctx, actor.TeamID, userID)
		if err != nil {
			return err
		}
		if err := actor.Require(member.Role); err != nil {
			return err
		}
		if err := e.spareLastOwner(ctx, member); err != nil {
			return err
		}
		return e.removeMember(ctx, actor, member)
	}
	if actor.MemberID != "" && actor.UserID == userID {
		return s.change(ctx, remove)
	}
	return s.manage(ctx, actor, remove)
}

// removeMember also gives a line to each key and invitation that ends with the member.
func (e *edit) removeMember(ctx context.Context, actor core.Actor, member core.Membership) error {
	user := member.User
	e.note(actor, core.DidRemoveMember, "email", user.Email, "member_name", user.Name)
	lost, err := e.endsWithKeysOf(ctx, member)
	if err != nil {
		return err
	}
	if err := e.noteEnded(ctx, actor, lost, "with_member", user.Email); err != nil {
		return err
	}
	ended, err := e.invitationsEndedBy(ctx, member.Team.ID, func() error { return e.Members.Remove(ctx, member) })
	if err != nil {
		return err
	}
	return e.noteEnded(ctx, actor, core.Dependents{Invitations: ended}, "with_member", user.Email)
}

// endsWithKeysOf returns a member's keys, all the keys that were made with those, and their invitations to other teams.
func (e *edit) endsWithKeysOf(ctx context.Context, member core.Membership) (all core.Dependents, err error) {
	keys, err := e.keysOf(ctx, member)
	if err != nil {
		return all, err
	}
	listed := map[string]bool{}
	// A key is older than its dependents, so in this order each is met first among those of its oldest ancestor.
	for _, key := range slices.Backward(keys) {
		if listed[key.ID] {
			continue
		}
		dependents, err := e.Keys.Dependents(ctx, key.ID)
		if err != nil {
			return all, err
		}
		for _, child := range dependents.Keys {
			listed[child.ID] = true
		}
		inTeam := func(i core.Invitation) bool { return i.Team.ID == member.Team.ID }
		all.Keys = slices.Concat(all.Keys, []core.Key{key}, dependents.Keys)
		all.Invitations = append(all.Invitations, slices.DeleteFunc(dependents.Invitations, inTeam)...)
	}
	return all, nil
}

// spareLastOwner refuses to leave a team without an owner.
func (e *edit) spareLastOwner(ctx context.Context, leaving core.Membership) error {
	if leaving.Role != core.Owner {
		return nil
	}
	members, err := e.Members.List(ctx, leaving.Team.ID)
	if err != nil {
		return err
	}
	isOtherOwner := func(m core.Membership) bool { return m.Role == core.Owner && m.ID != leaving.ID }
	if slices.ContainsFunc(members, isOtherOwner) {
		return nil
	}
	return core.Errorf(core.Conflict, "%s is the team's only owner; make somebody else one first", leaving.User.Email)
}
