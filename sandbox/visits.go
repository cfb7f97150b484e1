package sandbox

import (
	"context"
	"crypto/hmac"
	"fmt"
	"net"
	"strconv"
	"time"

	"emberbox/core"
	"emberbox/internal/tick"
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

// PreviewToken returns the actor's token for a port that PrivatePort gave them. It lasts
// until it expires, if it does, or until the port's version changes or the actor is shut out.
func (s *Service) PreviewToken(actor core.Actor, port core.Port, expires time.Time) string {
	var seconds int64
	if !expires.IsZero() {
		seconds = expires.Unix()
	}
	return s.previewToken(port, seconds, actor.GrantOn(port.SandboxID))
}

func (s *Service) previewToken(port core.Port, seconds int64, grant string) string {
	return fmt.Sprintf("%d.%s.%s", seconds, grant, s.sign(fmt.Sprintf("preview token\x00%s %d %d %d %s", port.SandboxID, port.Number, port.Version, seconds, grant)))
}

// Admits returns nil unless a token opens a port now. The context is done when whoever made the token is shut out.
func (s *Service) Admits(port core.Port, token string) context.Context {
	text, grant := claims(token)
	seconds, _ := strconv.ParseInt(text, 10, 64)
	if !hmac.Equal([]byte(token), []byte(s.previewToken(port, seconds, grant))) || seconds != 0 && time.Now().Unix() >= seconds {
		return nil
	}
	return s.accounts.Standing(grant, port.SandboxID)
}

// Visit counts an authorised request as using a port's sandbox, until leave. It resumes a paused
// one if the port says so, and otherwise gives core.Unavailable.
func (s *Service) Visit(ctx context.Context, port core.Port) (leave func(), err error) {
	// The hold comes first, so that an idle pause either sees it or is seen.
	leave, holders := s.holdCounted(port.SandboxID)
	if !s.IsRunning(port.SandboxID) {
		s.awaitOpening(ctx, port.SandboxID)
	}
	switch {
	case holders > maxVisits:
		err = errBusy
	case s.IsRunning(port.SandboxID):
	case port.Wake:
		_, err = s.Activate(ctx, core.Server(port.TeamID, core.ByPreview), port.SandboxID)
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
func (s *Service) IsRunning(sandboxID string) bool { return s.currentStint(sandboxID).open() }

// DialPort connects to a port that is being visited. It is core.NotFound if nothing listens there.
func (s *Service) DialPort(ctx context.Context, sandboxID string, number int) (net.Conn, error) {
	st := s.currentStint(sandboxID)
	// One that is closed may be about to reopen, for this very visit.
	if st == nil {
		return nil, errNotRunning
	}
	// A dial goes on when its visitor has given up.
	defer st.dialling.Add(-1)
	if st.dialling.Add(1) > maxVisits {
		return nil, errBusy
	}
	for {
		stream, err := st.machine.Guest.DialQuickest(ctx, number)
		if err == nil {
			return stream, nil
		}
		found, _ := s.doors.find(sandboxID, number)
		if starting := found.Wake && st.machine.Booted() && time.Since(st.began) < startGrace; !core.IsNotFound(err) || !starting || !tick.Sleep(ctx, 100*time.Millisecond) {
			return nil, err
		}
	}
}
