package accounts

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
)

const (
	invitationLifetime = 7 * 24 * time.Hour
	// hostLinkLifetime is shorter, because such a link is printed where others may come to read it.
	hostLinkLifetime = 24 * time.Hour
	maxInvitations   = 1000
)

// Link is the address at which a token is redeemed, on a dashboard at origin.
func Link(origin, token string) string { return origin + "/join?token=" + token }

// Invite makes an invitation to no more than the actor's role. Nothing returns its token again.
func (s *Service) Invite(
	ctx context.Context, actor core.Actor, spec core.InvitationSpec,
) (invitation core.Invitation, token string, err error) {
	err = s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		open, err := e.Invitations.List(ctx, actor.TeamID)
		if err != nil {
			return err
		}
		if err := spec.Clean(); err != nil {
			return err
		}
		if len(open) >= maxInvitations {
			return core.Errorf(core.Conflict, "a team may have %d open invitations at most; revoke some", maxInvitations)
		}
		if !actor.Role.Includes(spec.Role) {
			return actor.Require(spec.Role)
		}
		invitation = core.Invitation{Role: spec.Role, Email: spec.Email}
		token, err = e.invite(ctx, actor, &invitation, invitationLifetime)
		return err
	})
	return invitation, token, err
}

// invite completes and stores an invitation to the actor's team.
func (e *edit) invite(ctx context.Context, actor core.Actor, i *core.Invitation, lifetime time.Duration) (string, error) {
	i.ID = uuid.NewString()
	i.CreatedAt = now()
	i.Team.ID = actor.TeamID
	i.UserID = actor.UserID
	i.KeyID = actor.KeyID
	i.ExpiresAt = noLaterThanMaker(i.CreatedAt.Add(lifetime), actor)
	if !i.Reset {
		e.note(actor, core.DidInvite, "email", i.Email, "role", string(i.Role))
	}
	token := newToken()
	return token, e.Invitations.Add(ctx, *i, hashToken(token))
}

// Invitations returns the invitations to an admin's team that can still be used.
func (s *Service) Invitations(ctx context.Context, actor core.Actor) ([]core.Invitation, error) {
	if err := actor.Require(core.Admin); err != nil {
		return nil, err
	}
	return s.db.Invitations.List(ctx, actor.TeamID)
}

// RevokeInvitation deletes an invitation to no more than the actor's role.
func (s *Service) RevokeInvitation(ctx context.Context, actor core.Actor, id string) error {
	return s.manage(ctx, actor, func(ctx context.Context, e *edit) error {
		open, err := e.Invitations.List(ctx, actor.TeamID)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(open, func(i core.Invitation) bool { return i.ID == id })
		if at < 0 {
			return core.Errorf(core.NotFound, "there is no invitation %q", id)
		}
		if err := actor.Require(open[at].Role); err != nil {
			return err
		}
		e.note(actor, core.DidRevokeInvitation, "email", open[at].Email, "role", string(open[at].Role))
		return e.Invitations.Remove(ctx, id)
	})
}

// Invitation returns what a token invites to, or core.Gone.
func (s *Service) Invitation(ctx context.Context, token string) (core.Invitation, error) {
	return liveInvitation(s.db.Invitations.ByHash(ctx, hashToken(token)))
}

func liveInvitation(invitation core.Invitation, err error) (core.Invitation, error) {
	if core.IsNotFound(err) {
		err = core.Errorf(core.Gone, "this link has been used, has expired or was revoked; "+
			"ask for a new one, or on the server run: sudo emberbox admin")
	}
	return invitation, err
}

// Join spends a token, and returns a new session. The login is that of an account, or makes one.
// With the token of a reset, it gives the account its new password.
func (s *Service) Join(ctx context.Context, token string, login Login) (core.Invitation, string, error) {
	invitation, err := s.Invitation(ctx, token)
	if err != nil {
		return invitation, "", err
	}
	user, isNew, err := s.joiningUser(ctx, invitation, login)
	if err != nil {
		return invitation, "", err
	}
	var session string
	err = s.change(ctx, func(ctx context.Context, e *edit) (err error) {
		if isNew {
			if err := e.Users.Add(ctx, user); err != nil {
				return err
			}
		}
		if err := e.spend(ctx, token, user); err != nil {
			return err
		}
		session, err = e.startSession(ctx, user, login.Local)
		if err != nil {
			return err
		}
		return s.noteAccess(ctx, e, user, core.DidSignIn, login)
	})
	return invitation, session, err
}

// joiningUser returns the account that is to use an invitation, as it should be afterwards. It stores nothing.
func (s *Service) joiningUser(
	ctx context.Context, invitation core.Invitation, login Login,
) (user core.User, isNew bool, err error) {
	email, err := core.CleanEmail(login.Email)
	if err != nil {
		return core.User{}, false, err
	}
	if err := checkInvited(invitation, email); err != nil {
		return core.User{}, false, err
	}
	user, err = s.db.Users.ByEmail(ctx, email)
	switch {
	case core.IsNotFound(err) && !invitation.Reset:
		user, err = newUser(ctx, email, login)
		return user, true, err
	case err != nil:
		return core.User{}, false, err
	case invitation.Reset:
		user.PasswordHash, err = hashPassword(ctx, login.Password)
		return user, false, err
	}
	user, err = s.verify(ctx, login)
	if core.CodeOf(err) == core.BadRequest {
		err = core.Errorf(core.BadRequest, "%s has an account already; give its password to join", email)
	}
	return user, false, err
}

func newUser(ctx context.Context, email string, login Login) (core.User, error) {
	mailbox, _, _ := strings.Cut(email, "@")
	name, err := core.CleanName(cmp.Or(strings.TrimSpace(login.Name), mailbox))
	if err != nil {
		return core.User{}, err
	}
	hash, err := hashPassword(ctx, login.Password)
	if err != nil {
		return core.User{}, err
	}
	return core.User{ID: uuid.NewString(), Email: email, Name: name, PasswordHash: hash}, nil
}

func checkInvited(invitation core.Invitation, email string) error {
	if invitation.Email != "" && invitation.Email != email {
		return core.Errorf(core.BadRequest,
			"this link is for %s; use that address, or ask for another link", invitation.Email)
	}
	return nil
}

// spend uses up an invitation, and gives a user what it promised.
func (e *edit) spend(ctx context.Context, token string, user core.User) error {
	invitation, err := liveInvitation(e.Invitations.ByHash(ctx, hashToken(token)))
	if err != nil {
		return err
	}
	if err := e.Invitations.Remove(ctx, invitation.ID); err != nil {
		return err
	}
	actor := core.Membership{Team: invitation.Team, User: user}.Actor()
	if invitation.Reset {
		reset := core.NewEvent(actor, core.DidResetPassword, "email", user.Email, "member_name", user.Name)
		if err := e.noteInTeamsOf(ctx, user.ID, reset); err != nil {
			return err
		}
		return e.Users.SetPassword(ctx, user.ID, user.PasswordHash)
	}
	member, err := e.Members.Get(ctx, actor.TeamID, user.ID)
	joins := core.IsNotFound(err)
	switch {
	case joins:
	case err != nil:
		return err
	case member.Role.Includes(invitation.Role):
		return core.Errorf(core.Conflict,
			"%s is in this team already; sign in instead, and the link stays good for somebody else", user.Email)
	}
	if err := e.checkNotOverruled(ctx, invitation, user.Email); err != nil {
		return err
	}
	if !joins {
		return e.setRole(ctx, actor, member, invitation.Role)
	}
	e.note(actor, core.DidJoin, "email", user.Email, "member_name", user.Name, "role", string(invitation.Role))
	return e.Members.Add(ctx, actor.TeamID, user.ID, invitation.Role)
}

// checkNotOverruled refuses a link to somebody who has been removed, or given a role, since it was made.
// The audit log is asked because it keeps those events for good, even when the account has gone.
func (e *edit) checkNotOverruled(ctx context.Context, invitation core.Invitation, email string) error {
	since := core.EventFilter{Category: core.DidRemoveMember.Category(), Start: invitation.CreatedAt, Query: email}
	events, _, err := e.Events.List(ctx, invitation.Team.ID, since)
	if err != nil {
		return err
	}
	for _, event := range events {
		overrules := event.Action == core.DidRemoveMember || event.Action == core.DidChangeRole
		if overrules && event.Details["email"] == email {
			return core.Errorf(core.Gone, "%s has been removed from the team, or given a role in it, "+
				"since this link was made; ask for a new one", email)
		}
	}
	return nil
}
