package core_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
)

func TestWhatADeadlineDoes(t *testing.T) {
	began := time.Unix(1_000_000, 0)
	asked := core.DeadlineRequest{Seconds: 60, Then: core.EndInDelete}
	assumed := core.DeadlineRequest{Seconds: 300, Then: core.EndInDelete, Assumed: true}
	connect := core.DeadlineRequest{Seconds: 300, Assumed: true, OnlyLater: true}
	for name, c := range map[string]struct {
		requests []core.DeadlineRequest
		seconds  int
		then     core.Ending
	}{
		"a chosen time deletes":         {[]core.DeadlineRequest{asked}, 60, core.EndInDelete},
		"an assumed time pauses":        {[]core.DeadlineRequest{assumed}, 300, core.EndInPause},
		"a time chosen later deletes":   {[]core.DeadlineRequest{assumed, {Seconds: 5}}, 5, core.EndInDelete},
		"a connect puts a deletion off": {[]core.DeadlineRequest{asked, connect}, 300, core.EndInDelete},
		"a connect never shortens":      {[]core.DeadlineRequest{assumed, {Seconds: 5, OnlyLater: true}}, 300, core.EndInPause},
		"a first deadline pauses":       {[]core.DeadlineRequest{{Seconds: 5}}, 5, core.EndInPause},
	} {
		sb := core.Sandbox{Status: core.Active, Since: began}
		for _, request := range c.requests {
			sb.Timers.Deadline = request.Over(sb, began)
		}
		if at, then := sb.NextDeadline(); at != core.After(began, &c.seconds) || then != c.then {
			t.Errorf("%s: got %s after %v", name, then, at.Sub(began))
		}
	}
	if got := connect.Over(core.Sandbox{Status: core.Active}, began); got != nil {
		t.Errorf("a connect gave a sandbox its first deadline: %+v", got)
	}
}

func TestOfTwoConnectsToAPausedSandboxTheLongerTimeoutHolds(t *testing.T) {
	began := time.Unix(1_000_000, 0)
	sb := core.Sandbox{Status: core.Active, Since: began}
	sb.Timers.Deadline = &core.Deadline{Start: began.Add(-time.Hour), Seconds: 9000, Then: core.EndInDelete}
	for _, seconds := range []int{3600, 60} {
		sb.Timers.Deadline = core.DeadlineRequest{Seconds: seconds, OnlyLater: true, Resumed: true}.Over(sb, began)
	}
	if at, _ := sb.NextDeadline(); at != began.Add(time.Hour) {
		t.Errorf("it ends after %v", at.Sub(began))
	}
}

func TestADeadlineDeletesOnlyAtATimeChosenSinceTheLastResume(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		now := time.Unix(1_000_000, 0)
		sb := core.Sandbox{Status: core.Active, Since: now}
		chosen := false
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			now = now.Add(time.Duration(rapid.IntRange(1, 400).Draw(t, "wait")) * time.Second)
			if rapid.IntRange(0, 3).Draw(t, "resume") == 0 {
				sb.Since = now
				chosen = false
			} else {
				request := core.DeadlineRequest{
					Seconds: rapid.IntRange(0, 600).Draw(t, "seconds"), Then: core.EndInDelete,
					Assumed: rapid.Bool().Draw(t, "assumed"), OnlyLater: rapid.Bool().Draw(t, "only later"),
				}
				sb.Timers.Deadline = request.Over(sb, now)
				chosen = chosen || !request.Assumed
			}
			if _, then := sb.NextDeadline(); then == core.EndInDelete && !chosen {
				t.Fatalf("nobody chose the deletion of %+v", sb.Timers.Deadline)
			}
		}
	})
}
