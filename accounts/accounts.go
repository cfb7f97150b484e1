// Package accounts knows who is calling: teams, their members and their API keys.
//
// Keys, sessions and invitations are stored as hashes, and passwords under argon2id. A caller is
// let in with a Pass, whose context ends when their key, session or role does; front ends serve
// under that context, so that open streams end too. Every change checks the actor's role, and is
// stored in one commit with its line in the audit log. Front ends pass each failed call to NoteRefusal,
// which decides whether that gets a line too.
//
// Nothing that a key makes outlives it: its keys and invitations expire no later, and are revoked with it.
// A restricted key has only the sandboxes that are shared with it, which CheckReach decides.
package accounts

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/keyed"
)

// Service keeps the accounts of one database.
type Service struct {
	// OnEvent, which must be set before any call, is told when the audit log has grown.
	OnEvent func()
	// OnChange is called after each change. A change that shuts somebody out returns OnChange's error,
	// although the change has been made.
	OnChange func(context.Context) error

	db                         *db.DB
	byEmail, byAddress, byBoth throttle
	// bootstrapHash is that of the operator's own key, which need not look like the others.
	bootstrapHash string
	// changes counts commits, so that a caller who was looked up during one is looked up again.
	changes atomic.Int64
	// standing has a *Pass for each grant whose preview tokens are in use.
	standing sync.Map
	// followers counts open streams and waits, by team and by caller.
	followers keyed.Counter
	access    *accessLog

	mu       sync.Mutex
	passes   map[*Pass]struct{}
	keysUsed map[string]time.Time
}

// New returns the service. A server must also Run it.
func New(database *db.DB) *Service {
	return &Service{
		OnEvent:   func() {},
		OnChange:  func(context.Context) error { return nil },
		db:        database,
		byBoth:    throttle{burst: 10, every: time.Minute},
		byEmail:   throttle{burst: 30, every: 20 * time.Second},
		byAddress: throttle{burst: 30, every: 10 * time.Second},
		access:    newAccessLog(),
		passes:    map[*Pass]struct{}{},
		keysUsed:  map[string]time.Time{},
	}
}

func newToken() string {
	secret := make([]byte, 24)
	rand.Read(secret)
	return base64.RawURLEncoding.EncodeToString(secret)
}

// hashToken needs no salt or stretching: a token is long and random, unlike a password.
func hashToken(token string) string {
	sum := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return hex.EncodeToString(sum[:])
}

func now() time.Time { return time.Now().Truncate(time.Microsecond) }

// edit is a transaction on the accounts.
type edit struct {
	*db.DB
	events []core.Event
}

// note adds a line to the audit log of the actor's team, with details in name and value pairs.
func (e *edit) note(actor core.Actor, action core.Action, details ...string) {
	e.events = append(e.events, core.NewEvent(actor, action, details...))
}

// change commits all that f does and notes, or none of it. Whoever it shut out is gone when it returns.
func (s *Service) change(ctx context.Context, f func(context.Context, *edit) error) error {
	ctx = context.WithoutCancel(ctx)
	e := &edit{}
	err := s.db.Transact(ctx, func(tx *db.DB) error {
		e.DB = tx
		if err := f(ctx, e); err != nil {
			return err
		}
		return tx.Events.Add(ctx, e.events...)
	})
	if err != nil {
		return err
	}
	s.OnEvent()
	_ = s.Review(ctx) // the timer tries again
	err = s.OnChange(ctx)
	if slices.ContainsFunc(e.events, shutsOut) {
		return err
	}
	return nil
}

// shutsOut reports whether an event takes rights away from somebody. A rotation does not count,
// because its caller must get the new text whatever other nodes say.
func shutsOut(e core.Event) bool {
	actions := []core.Action{core.DidRevokeKey, core.DidRemoveMember, core.DidChangeRole, core.DidUnshare, core.DidDeleteTeam}
	return slices.Contains(actions, e.Action)
}

// manage is change for an admin. It looks at their role again inside the commit, so that
// somebody who is being removed cannot leave a key or an invitation behind.
func (s *Service) manage(ctx context.Context, actor core.Actor, f func(context.Context, *edit) error) error {
	if err := actor.Require(core.Admin); err != nil {
		return err
	}
	return s.change(ctx, func(ctx context.Context, e *edit) error {
		current, err := holder(ctx, e.DB, actor.Grant())
		if err != nil {
			return err
		}
		if err := current.Require(actor.Role); err != nil {
			return err
		}
		return f(ctx, e)
	})
}
