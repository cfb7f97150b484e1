package accounts

import (
	"context"
	"strings"
	"time"

	"emberbox/core"
)

// SessionLifetime is how long a sign-in lasts.
const SessionLifetime = 30 * 24 * time.Hour

// Login is what a person types to say who they are, and the network address that they type it from.
type Login struct {
	Email, Password string
	Name            string // for a new account
	From            string
	// Local asks for a session that IsLocal.
	Local bool
}

const localPrefix = "local."

// IsLocal reports whether a session was begun on the server's own machine, and must be taken from nowhere else.
// Cookies ignore ports, so a browser there also sends its token to any guest's port that is forwarded.
func IsLocal(session string) bool { return strings.HasPrefix(strings.TrimSpace(session), localPrefix) }

var errWrongPassword = core.Errorf(core.BadRequest, "the email or the password is wrong")

// verify returns the account that a login proves. Failures are throttled.
func (s *Service) verify(ctx context.Context, login Login) (core.User, error) {
	email, err := core.CleanEmail(login.Email)
	if err != nil {
		return core.User{}, err
	}
	user, err := s.db.Users.ByEmail(ctx, email)
	if err != nil && !core.IsNotFound(err) {
		return core.User{}, err
	}
	// Guesses count against the present password. So a new one lifts a lockout, on every node of a fleet.
	guessed := email + " " + hashToken(user.PasswordHash)
	// One address cannot use up all of an account's tries, and so lock its owner out.
	refund, wait := takeAll(map[*throttle]string{
		&s.byAddress: login.From,
		&s.byEmail:   guessed,
		&s.byBoth:    login.From + " " + guessed,
	})
	if wait > 0 {
		s.noteFailedSignIn(user, login, lockedOut)
		return core.User{}, core.Errorf(core.RateLimited,
			"too many wrong passwords; try again in %d seconds", wait/time.Second+1)
	}
	right, err := matches(ctx, user.PasswordHash, login.Password)
	if err != nil {
		return core.User{}, err
	}
	if !right {
		s.noteFailedSignIn(user, login, wrongPassword)
		return core.User{}, errWrongPassword
	}
	refund()
	return user, nil
}

// SignIn returns the token of a new session.
func (s *Service) SignIn(ctx context.Context, login Login) (session string, err error) {
	user, err := s.verify(ctx, login)
	if err != nil {
		return "", err
	}
	err = s.change(ctx, func(ctx context.Context, e *edit) (err error) {
		session, err = e.startSession(ctx, user, login.Local)
		if err != nil {
			return err
		}
		return s.noteAccess(ctx, e, user, core.DidSignIn, login)
	})
	return session, err
}

// startSession refuses a user whose password has changed since it was checked.
func (e *edit) startSession(ctx context.Context, user core.User, local bool) (string, error) {
	stored, err := e.Users.ByEmail(ctx, user.Email)
	if err != nil {
		return "", err
	}
	if stored.PasswordHash != user.PasswordHash {
		return "", errWrongPassword
	}
	token := newToken()
	if local {
		token = localPrefix + token
	}
	return token, e.Users.AddSession(ctx, user.ID, hashToken(token), now().Add(SessionLifetime))
}

// SignOut ends a session, and its streams.
func (s *Service) SignOut(ctx context.Context, session string) error {
	if _, err := s.Memberships(ctx, session); err != nil {
		return err
	}
	return s.change(ctx, func(ctx context.Context, e *edit) error {
		return e.Users.RemoveSession(ctx, hashToken(session))
	})
}

// Memberships returns the memberships of a session's user, who has at least one, or core.Unauthorized.
func (s *Service) Memberships(ctx context.Context, session string) (memberships []core.Membership, err error) {
	user, err := s.db.Users.BySession(ctx, hashToken(session))
	if err == nil {
		memberships, err = s.db.Members.OfUser(ctx, user.ID)
	}
	if core.IsNotFound(err) || err == nil && len(memberships) == 0 {
		err = core.Errorf(core.Unauthorized, "you are signed out; sign in again")
	}
	return memberships, err
}

// AdmitSession lets a session's user into the team of theirs whose id begins with prefix.
func (s *Service) AdmitSession(ctx context.Context, session, prefix string) (*Pass, error) {
	// Only the first lookup sets this, and that is over before any other begins.
	var first []core.Membership
	credential := "session " + prefix + " " + hashToken(session)
	pass, err := s.admit(ctx, credential, func(ctx context.Context) (core.Actor, error) {
		memberships, err := s.Memberships(ctx, session)
		if err != nil {
			return core.Actor{}, err
		}
		if first == nil {
			first = memberships
		}
		for _, membership := range memberships {
			if strings.HasPrefix(membership.Team.ID, prefix) {
				return membership.Actor(), nil
			}
		}
		return core.Actor{}, core.Errorf(core.NotFound, "there is no such team, or you are not in it")
	})
	if err != nil {
		return nil, err
	}
	pass.Memberships = first
	return pass, nil
}

// Rename changes a user's own name.
func (s *Service) Rename(ctx context.Context, user core.User, name string) error {
	name, err := core.CleanName(name)
	if err != nil {
		return err
	}
	return s.db.Users.Rename(ctx, user.ID, name)
}

// ChangePassword ends all of a user's sessions, and returns the token of a new one.
func (s *Service) ChangePassword(ctx context.Context, old Login, password string) (session string, err error) {
	user, err := s.verify(ctx, old)
	if err != nil {
		return "", err
	}
	user.PasswordHash, err = hashPassword(ctx, password)
	if err != nil {
		return "", err
	}
	err = s.change(ctx, func(ctx context.Context, e *edit) (err error) {
		if err := e.Users.SetPassword(ctx, user.ID, user.PasswordHash); err != nil {
			return err
		}
		session, err = e.startSession(ctx, user, old.Local)
		if err != nil {
			return err
		}
		return s.noteAccess(ctx, e, user, core.DidChangePassword, old)
	})
	return session, err
}
