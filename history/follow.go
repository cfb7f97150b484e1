package history

import (
	"context"

	"emberbox/core"
	"emberbox/internal/wake"
)

// followedEvents is how many events a follower holds at once, and how many of a team's newest are kept in memory.
const followedEvents = 16

// LastEventID is where to follow events from, to get only those yet to come.
func (f *Feed) LastEventID(ctx context.Context) (int64, error) { return f.db.Events.LastID(ctx) }

// FollowEvents passes on each of the actor's events after an id, in order, until ctx is done.
func (f *Feed) FollowEvents(ctx context.Context, actor core.Actor, afterID int64, take func(core.Event) error) error {
	leave, err := f.dispatcher.join(ctx, actor.TeamID)
	if err != nil {
		return err
	}
	defer leave()
	for {
		recent, more := f.dispatcher.recent(actor.TeamID)
		events, upTo, err := f.eventsAfter(ctx, actor, afterID, recent)
		if err != nil {
			return err
		}
		for _, event := range events {
			// A follower who lags behind never waits, and must be cut off all the same.
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if !actor.MayRead(event) {
				continue
			}
			if err := take(event); err != nil {
				return err
			}
		}
		afterID = max(afterID, upTo)
		if afterID < recent.upTo {
			continue
		}
		if err := wake.Wait(ctx, more, nil); err != nil {
			return err
		}
	}
}

// eventsAfter returns the actor's next events, which are all of theirs up to the id that it returns too.
// Only a follower who is behind, or whose shares decide what they see, needs the database.
func (f *Feed) eventsAfter(
	ctx context.Context, actor core.Actor, afterID int64, recent recentEvents,
) (events []core.Event, upTo int64, err error) {
	switch {
	case afterID >= recent.upTo:
		return nil, afterID, nil
	case afterID >= recent.afterID && !actor.Restricted:
		return recent.after(afterID), recent.upTo, nil
	}
	events, err = f.db.Events.After(ctx, actor.TeamID, actor.Reach(), afterID, followedEvents)
	if len(events) > 0 {
		upTo = events[len(events)-1].ID
	}
	if len(events) < followedEvents {
		upTo = max(upTo, recent.upTo)
	}
	return events, upTo, err
}
