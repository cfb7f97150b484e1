package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/internal/hostname"
	"emberbox/internal/jobs"
)

// A guest chooses what it is refused, and how often. So within any window, a sandbox gets
// one event for each host, and only for so many hosts. The network log has every refusal.
const (
	refusalWindow     = time.Hour
	refusalsPerWindow = 10
)

// Refusals turns the refusals in one server's network log into events.
type Refusals struct {
	feed *Feed

	mu sync.Mutex
	// recent has, by sandbox, the refusals that have become events within the window.
	recent map[string][]refusal
	swept  time.Time
}

type refusal struct {
	host string
	at   time.Time
}

// NewRefusals returns what adds refusals to a feed.
func NewRefusals(feed *Feed) *Refusals { return &Refusals{feed: feed, recent: map[string][]refusal{}} }

// Note stores an event for each of the rows that tells of a newly refused host. A failure is only logged.
func (r *Refusals) Note(ctx context.Context, rows []core.NetworkEvent) {
	var events []core.Event
	for _, row := range rows {
		host := refusedHost(row)
		if host == "" || !r.admit(row.SandboxID, refusal{host: host, at: row.Time()}) {
			continue
		}
		found, err := r.feed.db.Sandboxes.ByID(ctx, []string{row.SandboxID})
		jobs.LogFailure(err, "find the sandbox that was refused a host", "sandbox", row.SandboxID)
		for _, sb := range found {
			events = append(events, refusalEvent(sb, host, row))
		}
	}
	if len(events) == 0 {
		return
	}
	jobs.LogFailure(r.feed.db.Events.Add(ctx, events...), "record refused hosts")
	for _, event := range events {
		r.feed.Announce(event.SandboxID)
	}
}

// refusedHost returns the name or the address that a row refused to a sandbox, or "" if it is no such row.
func refusedHost(row core.NetworkEvent) string {
	if row.Verdict != core.Blocked || row.MatchRule == "limit" || strings.HasPrefix(row.SandboxID, core.BuildTraffic) {
		return ""
	}
	if address := row.Address(); address.IsValid() {
		return address.String()
	}
	if row.IsAside() {
		return ""
	}
	return hostname.Clean(row.Host)
}

// admit reports whether a refusal is to become an event, and counts it if so.
func (r *Refusals) admit(sandboxID string, next refusal) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isOld := func(past refusal) bool { return next.at.Sub(past.at) >= refusalWindow }
	if next.at.Sub(r.swept) >= refusalWindow {
		r.swept = next.at
		maps.DeleteFunc(r.recent, func(_ string, past []refusal) bool { return isOld(past[len(past)-1]) })
	}
	recent := slices.DeleteFunc(r.recent[sandboxID], isOld)
	known := slices.ContainsFunc(recent, func(past refusal) bool { return past.host == next.host })
	admitted := !known && len(recent) < refusalsPerWindow
	if admitted {
		recent = append(recent, next)
	}
	r.recent[sandboxID] = recent
	return admitted
}

// refusalEvent leaves out a request's path, which may hold a secret.
func refusalEvent(sb core.Sandbox, host string, row core.NetworkEvent) core.Event {
	port := ""
	if row.DstPort != 0 {
		port = strconv.Itoa(int(row.DstPort))
	}
	edit := core.Edit{Sandbox: sb, By: core.Server(sb.TeamID, core.ByGuest)}
	return *edit.Record(core.DidRefuseHost,
		"host", host, "port", port, "kind", string(row.Kind), "reason", cmp.Or(row.ErrorCode, row.MatchRule))
}
