// Package history keeps each team's events, and wakes whoever waits for something to change.
//
// A subject is the id of a sandbox or a template, or "" for a team's accounts and vault. Whoever changes a subject
// calls Announce after the commit. A waiter is woken only for its own subject, and a follower of events only for
// its own team's. It may still be woken for nothing, and must look again.
package history

import (
	"context"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
	"emberbox/internal/wake"
)

// Feed is one server's view of the history.
type Feed struct {
	db       *db.DB
	accounts *accounts.Service
	tell     func(subject string)

	changes    wake.Signals // by subject
	outputs    wake.Signals // by the directory of a log
	dispatcher *dispatcher
}

// New returns a feed. Tell passes each announcement on to other servers, and must not block.
func New(database *db.DB, people *accounts.Service, tell func(subject string)) *Feed {
	return &Feed{db: database, accounts: people, tell: tell, dispatcher: newDispatcher(database)}
}

// Note stores an event of a sandbox that comes with no change to it.
func (f *Feed) Note(ctx context.Context, sb core.Sandbox, by core.Actor, action core.Action, details ...string) {
	edit := core.Edit{Sandbox: sb, By: by}
	f.NoteEvent(ctx, sb.ID, *edit.Record(action, details...))
}

// NoteEvent stores an event, and announces its subject. What it tells of has happened, so a failure is only logged.
func (f *Feed) NoteEvent(ctx context.Context, subject string, event core.Event) {
	err := f.db.Events.Add(context.WithoutCancel(ctx), event)
	jobs.LogFailure(err, "record an event", "action", event.Action, "subject", subject)
	f.Announce(subject)
}

// Events returns a page of the actor's events, and how many match in all. A deleted sandbox keeps its own.
func (f *Feed) Events(ctx context.Context, actor core.Actor, filter core.EventFilter) ([]core.Event, int, error) {
	if filter.SandboxID != "" {
		if err := f.accounts.CheckReach(ctx, actor, filter.SandboxID); err != nil {
			return nil, 0, err
		}
		if _, err := f.db.Sandboxes.Get(ctx, actor.TeamID, filter.SandboxID); err != nil {
			return nil, 0, err
		}
	}
	return f.db.Events.List(ctx, actor.TeamID, readableBy(actor, filter))
}

// readableBy narrows a filter to the events that an actor may read.
func readableBy(actor core.Actor, filter core.EventFilter) core.EventFilter {
	filter.Reach = actor.Reach()
	filter.HideAccess = !actor.Role.Includes(core.Admin)
	return filter
}
