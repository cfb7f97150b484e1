package sandbox

import (
	"context"
	"crypto/hmac"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
)

const (
	// maxVisits bounds what strangers can open on a public port, for the server's sake and the guest's.
	maxVisits = 1024
	// startGrace is how long a port that wakes its sandbox waits for a server that had to start afresh.
	startGrace = 30 * time.Second
)

// Door returns a published port, and a context that is done when those whom it let in must leave.
func (s *Service) Door(sandboxID string, number int) (core.Port, context.Context, bool) {
	found, ok := s.doors.find(sandboxID, number)
	return found.Port, found.open, ok
}

// PreviewToken returns a token for a port as it is now. One with no expiry lasts until the port's version changes.
func (s *Service) PreviewToken(port core.Port, expires time.Time) string {
	var seconds int64
	if !expires.IsZero() {
		seconds = expires.Unix()
	}
	return fmt.Sprintf("%d.%s", seconds, s.sign(fmt.Sprintf("preview token\x00%s %d %d %d", port.SandboxID, port.Number, port.Version, seconds)))
}

// Admits reports whether a token opens a port now.
func (s *Service) Admits(port core.Port, token string) bool {
	text, _, _ := strings.Cut(token, ".")
	var expires time.Time
	if seconds, _ := strconv.ParseInt(text, 10, 64); seconds != 0 {
		expires = time.Unix(seconds, 0)
	}
	return hmac.Equal([]byte(token), []byte(s.PreviewToken(port, expires))) && (expires.IsZero() || time.Now().Before(expires))
}

// Visit counts an authorised request as using a port's sandbox, until leave. It resumes a paused
// one if the port says so, and otherwise gives core.Unavailable.
func (s *Service) Visit(ctx context.Context, port core.Port) (leave func(), err error) {
	// The hold comes first, so that an idle pause either sees it or is seen.
	leave, holders := s.holdCounted(port.SandboxID)
	switch {
	case holders > maxVisits:
		err = errBusy
	case s.IsRunning(port.SandboxID):
	case port.Wake:
		_, err = s.Activate(ctx, core.Actor{TeamID: port.TeamID, Cause: core.ByPreview}, port.SandboxID)
	default:
		err = errNotRunning
	}
	if err != nil {
		leave()
	}
	return leave, err
}

var (
	errNotRunning = core.Errorf(core.Unavailable, "the sandbox is not running")
	errBusy       = core.Errorf(core.RateLimited, "a sandbox serves %d requests and connections at once at most; try again", maxVisits)
)

// IsRunning reports whether a sandbox takes calls now.
func (s *Service) IsRunning(sandboxID string) bool { return s.currentRun(sandboxID).open() }

// DialPort connects to a port that is being visited. It is core.NotFound if nothing listens there.
func (s *Service) DialPort(ctx context.Context, sandboxID string, number int) (net.Conn, error) {
	r := s.currentRun(sandboxID)
	// One that is closed may be about to reopen, for this very visit.
	if r == nil {
		return nil, errNotRunning
	}
	// A dial goes on when its visitor has given up.
	defer r.dialling.Add(-1)
	if r.dialling.Add(1) > maxVisits {
		return nil, errBusy
	}
	for {
		stream, err := r.machine.Guest.DialQuickest(ctx, number)
		if err == nil {
			return stream, nil
		}
		found, _ := s.doors.find(sandboxID, number)
		if starting := found.Wake && r.machine.Booted() && time.Since(r.began) < startGrace; !isNotFound(err) || !starting || !sleep(ctx, 100*time.Millisecond) {
			return nil, err
		}
	}
}
