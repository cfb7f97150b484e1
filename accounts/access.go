package accounts

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/internal/jobs"
)

// Callers choose how often they sign in or are refused. So each key or person gets a burst of events
// of each action, and then one at each interval. A refusal that is the same as a recent one gets none.
const (
	accessBurst    = 20
	accessInterval = 5 * time.Minute
	repeatInterval = 10 * time.Minute
	// maxUnsaved is how many refusals may wait for the database.
	maxUnsaved = 1000
)

// accessLog decides which sign-ins and refusals of one server become events.
type accessLog struct {
	// unsaved has the refusals that are yet to be stored. No caller waits for that,
	// or the time of an answer would tell that an account exists.
	unsaved chan core.Event

	mu                 sync.Mutex
	byCaller, bySample throttle
	// skipped counts the events that were left out since the last that was not, by caller and action.
	skipped map[string]int
}

func newAccessLog() *accessLog {
	return &accessLog{
		unsaved:  make(chan core.Event, maxUnsaved),
		byCaller: throttle{burst: accessBurst, every: accessInterval},
		bySample: throttle{burst: 1, every: repeatInterval},
		skipped:  map[string]int{},
	}
}

// admit reports whether an event is to be stored. If so, it adds to the event how many were left out before it.
func (l *accessLog) admit(event *core.Event) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	caller := event.ActorID + " " + string(event.Action)
	refund, wait := l.byCaller.take(caller, event.CreatedAt)
	if wait > 0 || l.repeats(*event) {
		refund()
		l.skipped[caller]++
		return false
	}
	if skipped := l.skipped[caller]; skipped > 0 {
		event.Details["skipped"] = strconv.Itoa(skipped)
		delete(l.skipped, caller)
	}
	return true
}

// repeats reports whether an event is of a refused call that has had one lately. Every guess at a password is news.
func (l *accessLog) repeats(event core.Event) bool {
	if event.Action != core.DidRefuseCall {
		return false
	}
	sample := fmt.Sprint(event.TeamID, event.ActorID, event.SandboxID, event.Details)
	_, wait := l.bySample.take(sample, event.CreatedAt)
	return wait > 0
}

// saveLater has a refusal stored soon, if it is admitted and the database keeps up.
func (l *accessLog) saveLater(event core.Event) {
	if !l.admit(&event) {
		return
	}
	select {
	case l.unsaved <- event:
	default:
		slog.Warn("too many refusals wait for the database, so one is not in the audit log", "actor", event.ActorID)
	}
}

// saveRefusals stores refusals as they come, until life is done and none is left.
func (s *Service) saveRefusals(life context.Context) {
	ctx := context.WithoutCancel(life)
	for life.Err() == nil || len(s.access.unsaved) > 0 {
		select {
		case event := <-s.access.unsaved:
			jobs.LogFailure(s.saveRefusal(ctx, event), "record a refusal", "actor", event.ActorID)
			s.OnEvent()
		case <-life.Done():
		}
	}
}

func (s *Service) saveRefusal(ctx context.Context, event core.Event) error {
	if event.Action != core.DidFailSignIn {
		return s.db.Events.Add(ctx, event)
	}
	e := &edit{DB: s.db}
	if err := e.noteInTeamsOf(ctx, event.ActorID, event); err != nil {
		return err
	}
	return s.db.Events.Add(ctx, e.events...)
}

// noteAccess adds a sign-in or a change of password to an edit.
func (s *Service) noteAccess(ctx context.Context, e *edit, user core.User, action core.Action, login Login) error {
	event := accountEvent(user, action, login)
	if !s.access.admit(&event) {
		return nil
	}
	return e.noteInTeamsOf(ctx, user.ID, event)
}

// noteFailedSignIn does nothing unless the account exists. What was typed for any other may be somebody's password.
func (s *Service) noteFailedSignIn(user core.User, login Login, reason string) {
	if user.ID == "" {
		return
	}
	event := accountEvent(user, core.DidFailSignIn, login)
	event.Details["reason"] = reason
	event.Error = explanations[reason]
	s.access.saveLater(event)
}

// accountEvent returns an event that has no team yet.
func accountEvent(user core.User, action core.Action, login Login) core.Event {
	return core.NewEvent(core.Membership{User: user}.Actor(), action, "from", plainAddress(login.From))
}

// noteInTeamsOf adds a line to the audit log of each of a user's teams, since one account opens them all.
func (e *edit) noteInTeamsOf(ctx context.Context, userID string, event core.Event) error {
	memberships, err := e.Members.OfUser(ctx, userID)
	for _, membership := range memberships {
		event.TeamID = membership.Team.ID
		e.events = append(e.events, event)
	}
	return err
}

// plainAddress writes a block of one address as that address. It returns "" for a text that is no block.
func plainAddress(block string) string {
	prefix, err := netip.ParsePrefix(block)
	switch {
	case err != nil:
		return ""
	case prefix.IsSingleIP():
		return prefix.Addr().String()
	}
	return prefix.String()
}
