package history

import (
	"context"
	"strings"

	"emberbox/core"
	"emberbox/internal/eventtext"
	"emberbox/internal/search"
)

// BrowseEvents is Events for a person, and a log of any length. It searches the words that people are shown.
// In place of a count it returns the BeforeID to go on from, or zero.
func (f *Feed) BrowseEvents(ctx context.Context, actor core.Actor, filter core.EventFilter) ([]core.Event, int64, error) {
	if filter.Query != "" {
		matches, err := f.matcher(ctx, actor, filter.Query)
		if err != nil {
			return nil, 0, err
		}
		filter.Matches = matches
		filter.Query = ""
	}
	return f.db.Events.Browse(ctx, actor.TeamID, readableBy(actor, filter))
}

// matcher returns a test for the events that show a text, or that are by or about a member who has it in their name.
// The words are made as each event is read, so that the rows of any release are found by today's.
func (f *Feed) matcher(ctx context.Context, actor core.Actor, text string) (func(core.Event) bool, error) {
	if err := search.Check(text); err != nil {
		return nil, err
	}
	members, err := f.accounts.Members(ctx, actor)
	if err != nil {
		return nil, err
	}
	wanted := fold(text)
	named := map[string]bool{} // by email
	for _, member := range members {
		named[member.User.Email] = strings.Contains(fold(member.User.Name), wanted)
	}
	return func(e core.Event) bool {
		if named[e.ActorName] || named[e.Details["email"]] || named[e.Details["with_member"]] {
			return true
		}
		row := []string{eventtext.Who(e), eventtext.Headline(e), e.SandboxName, eventtext.Details(e), string(e.Action)}
		return strings.Contains(fold(strings.Join(row, " ")), wanted)
	}, nil
}

// fold makes letter case and spacing count for nothing.
func fold(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

// Doers returns the keys and people in the events that an actor may read, even those that are gone.
func (f *Feed) Doers(ctx context.Context, actor core.Actor) ([]core.Doer, error) {
	if actor.Restricted {
		return nil, core.Errorf(core.Forbidden, "this key is restricted, and does not see who has been in the team")
	}
	return f.db.Events.Doers(ctx, actor.TeamID, !actor.Role.Includes(core.Admin))
}
