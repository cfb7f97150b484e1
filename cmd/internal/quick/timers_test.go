package quick

import (
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"emberbox/core"
	"emberbox/sandbox/timers"
	"emberbox/testenv/apitest"
)

func TestNoChangeOfSettingsDeletesAtOnce(t *testing.T) {
	s := start(t)
	b := s.paused(nil)
	kept, cure := s.snapshot(b), "emberbox rm "+b.ID
	s.cli().Fails(1, cure, "update", b.ID, "--max-lifetime", "10s")
	s.Call("PATCH", kept.Path(), object{"expires_in_seconds": 1}).Fails(400, "bad_request", "emberbox snapshot rm")
	several := object{"auto_delete_seconds": 0, "name": "other", "network": apitest.Rules{AllowOut: []string{"good.test"}}}
	s.Call("PATCH", b.Path(""), several).Fails(400, "bad_request", cure)
	s.person("member").Submit(b.Path("/settings"), "auto_delete", "0s").Says(400, "choose Delete in its menu")
	now := apitest.Get[apitest.Sandbox](s.Client, b.Path(""))
	if now.Name != b.Name || now.AutoDeleteAt != "" || now.Network.AllowOut != nil {
		t.Errorf("refused changes left %+v", now)
	}
}

func seconds(d time.Duration) int { return int(d.Seconds()) }

func (s *server) awaitGone(path string) {
	s.t.Helper()
	eventually(s.t, path+" is gone", func() bool { return s.Call("GET", path, nil).Status == 404 })
}

// beDownFor restarts the server after some time. It is also the way to pass days, since the fake clock steps through
// every tick of a server that runs.
func (s *server) beDownFor(clock *clockwork.FakeClock, d time.Duration) {
	s.stop()
	clock.Advance(d)
	s.startServices()
}

// letTimersFire returns once the server has looked at its timers twice, which is two seconds later by the clock.
func (s *server) letTimersFire(clock *clockwork.FakeClock) {
	s.t.Helper()
	// A timer that had run out by the first round has had the whole of a second round to finish.
	for range 2 {
		b := s.paused(object{"auto_delete_seconds": 0})
		clock.Advance(time.Second)
		s.awaitGone(b.Path(""))
	}
}

func TestAPausedSandboxIsDeletedWhenItsTimeIsUp(t *testing.T) {
	s, clock := startFrozen(t)
	doomed := s.paused(object{"auto_delete_seconds": seconds(time.Hour)})
	spared := s.paused(object{"auto_delete_seconds": seconds(time.Hour)})
	untimed := s.paused(nil)
	at, err := time.Parse(time.RFC3339, doomed.AutoDeleteAt)
	if err != nil || at.Sub(clock.Now().Add(time.Hour)).Abs() > time.Second {
		t.Errorf("at %v it says that it will be deleted at %q", clock.Now(), doomed.AutoDeleteAt)
	}

	clock.Advance(time.Hour - time.Minute)
	s.letTimersFire(clock)
	s.Call("GET", doomed.Path(""), nil).Is(200)
	s.Call("PATCH", spared.Path(""), object{"auto_delete_seconds": nil}).Is(204)

	clock.Advance(time.Minute)
	s.awaitGone(doomed.Path(""))
	s.CheckHistory(doomed, "deleted/auto_delete")
	s.beDownFor(clock, 3650*day)
	s.letTimersFire(clock)
	s.Call("GET", spared.Path(""), nil).Is(200)
	s.Call("GET", untimed.Path(""), nil).Is(200)
}

func TestALifetimeCountsFromCreation(t *testing.T) {
	s, clock := startFrozen(t)
	paused, failed := s.paused(nil), s.seed(s.Client, core.Failed, object{"max_lifetime_seconds": seconds(2 * time.Hour)})
	clock.Advance(time.Hour)
	s.Call("PATCH", paused.Path(""), object{"max_lifetime_seconds": seconds(time.Hour)}).Fails(400, "bad_request", "emberbox rm")
	s.Call("PATCH", paused.Path(""), object{"max_lifetime_seconds": seconds(2 * time.Hour)}).Is(204)

	clock.Advance(time.Hour - time.Minute)
	s.letTimersFire(clock)
	s.Call("GET", paused.Path(""), nil).Is(200)
	clock.Advance(time.Minute)
	for _, b := range []apitest.Sandbox{paused, failed} {
		s.awaitGone(b.Path(""))
		s.CheckHistory(b, "deleted/max_lifetime")
	}
}

func TestASnapshotExpiresUnlessThatIsLifted(t *testing.T) {
	s, clock := startFrozen(t)
	b := s.paused(nil)
	early, late, lifted := s.snapshot(b), s.snapshot(b), s.snapshot(b)
	expire := func(snapshot apitest.Snapshot, inSeconds any) (at string) {
		changed := s.Call("PATCH", snapshot.Path(), object{"expires_in_seconds": inSeconds}).Is(200)
		return apitest.As[apitest.Snapshot](changed).ExpiresAt
	}
	clock.Advance(time.Hour)
	expire(early, seconds(time.Hour))
	expire(late, seconds(2*time.Hour))
	set := expire(lifted, seconds(time.Hour))
	if cleared := expire(lifted, nil); early.ExpiresAt != "" || set == "" || cleared != "" {
		t.Errorf("the expiry is %q at first, %q once set and %q once lifted", early.ExpiresAt, set, cleared)
	}

	clock.Advance(time.Hour + time.Second)
	s.awaitGone(early.Path())
	s.letTimersFire(clock)
	s.Call("GET", late.Path(), nil).Is(200)
	clock.Advance(time.Hour)
	s.awaitGone(late.Path())
	s.Call("GET", lifted.Path(), nil).Is(200)
	s.CheckHistory(b, "snapshot_deleted/expiry", "snapshot_deleted/expiry")
}

func TestTimersThatRanOutWhileTheServerWasDownFire(t *testing.T) {
	s, clock := startFrozen(t)
	stale := s.paused(object{"auto_delete_seconds": seconds(time.Hour)})
	old := s.paused(object{"max_lifetime_seconds": seconds(time.Hour)})
	kept := s.paused(nil)
	expiring := s.snapshot(kept)
	s.Call("PATCH", expiring.Path(), object{"expires_in_seconds": seconds(time.Hour)}).Is(200)

	s.beDownFor(clock, 2*time.Hour)
	clock.Advance(time.Second)
	for _, path := range []string{stale.Path(""), old.Path(""), expiring.Path()} {
		s.awaitGone(path)
	}
	s.Call("GET", kept.Path(""), nil).Is(200)
}

func TestDeletedRowsArePurgedOnceNothingNeedsThem(t *testing.T) {
	s, clock := startFrozen(t)
	plain, source, live := s.paused(nil), s.paused(nil), s.paused(nil)
	taken := s.snapshot(source)
	s.Call("DELETE", plain.Path(""), nil).Is(204)
	s.Call("DELETE", source.Path(""), nil).Is(204)
	s.CheckHistory(plain, "deleted/request")

	s.beDownFor(clock, timers.KeepDeleted+day)
	clock.Advance(time.Hour)
	s.awaitGone(plain.Path("/events"))
	s.Call("GET", source.Path("/snapshots"), nil).Says(200, taken.ID)
	s.Call("GET", "/activity", nil).Says(200, plain.ID)

	s.Call("DELETE", taken.Path(), nil).Is(204)
	s.beDownFor(clock, timers.KeepDeleted+day)
	clock.Advance(time.Hour)
	s.awaitGone(source.Path("/events"))
	s.Call("GET", live.Path(""), nil).Is(200)
}
