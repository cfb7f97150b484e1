package recipe

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/vm/guest/scrub"
)

// Scrub takes a build's stand-ins out of the template's variables, and out of the files that have changed since a time.
// Later commands do not get them.
func (w *Workshop) Scrub(ctx context.Context, standIns []string, since time.Time) error {
	w.StandIns = nil
	if len(standIns) == 0 {
		return nil
	}
	w.log.Say("Looking for the secrets' stand-ins in the template")
	maps.DeleteFunc(w.Defaults.Env, func(_, value string) bool {
		return slices.ContainsFunc(standIns, func(standIn string) bool { return strings.Contains(value, standIn) })
	})
	return w.run(ctx, "removing the stand-ins", "", core.Command{Argv: scrub.Argv(since, standIns)}, w.log.Output)
}
