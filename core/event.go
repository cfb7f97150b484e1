package core

import (
	"slices"
	"strings"
	"time"
)

// Cause is why something happened to a sandbox.
type Cause string

// The causes.
const (
	ByRequest     Cause = "request"
	ByAutoPause   Cause = "timeout"
	ByIdle        Cause = "idle_timeout"
	ByAutoDelete  Cause = "auto_delete"
	ByMaxLifetime Cause = "max_lifetime"
	ByCheckpoint  Cause = "checkpoint"
	ByExpiry      Cause = "expiry"
	ByDrain       Cause = "drain"
	ByFullHost    Cause = "host_disk_full"
	ByCrash       Cause = "crash"
	ByServerStart Cause = "server_start"
	ByPreview     Cause = "preview"
	ByGuest       Cause = "guest"
)

// Action is what happened to a sandbox.
type Action string

// The actions.
const (
	DidCreate         Action = "created"
	DidPause          Action = "paused"
	DidResume         Action = "resumed"
	DidDelete         Action = "deleted"
	DidRestart        Action = "restarted"
	DidRollBack       Action = "rolled_back"
	DidCrash          Action = "crashed"
	DidBootFromDisk   Action = "booted_from_disk"
	DidSnapshot       Action = "snapshot_created"
	DidDeleteSnapshot Action = "snapshot_deleted"
	DidStartProcess   Action = "process_started"
	DidEndProcess     Action = "process_ended"
	DidRunOutOfMemory Action = "killed_for_memory"
	DidChangeNetwork  Action = "network_changed"
	DidPublishPort    Action = "port_published"
	DidUnpublishPort  Action = "port_unpublished"
	DidRotatePort     Action = "port_tokens_rotated"
	DidBindSecret     Action = "secret_bound"
	DidUnbindSecret   Action = "secret_unbound"
	DidCreateSecret   Action = "secret_created"
	DidRotateSecret   Action = "secret_rotated"
	DidRevokeSecret   Action = "secret_revoked"
)

// Categories are Superserve's for events. An action begins with its own, unless that is the first.
var Categories = []string{"sandbox", "template", "secret", "network"}

// Category is one of Categories.
func (a Action) Category() string {
	if first, _, _ := strings.Cut(string(a), "_"); slices.Contains(Categories, first) {
		return first
	}
	return Categories[0]
}

// Event is one entry in a team's history. One about its vault has no sandbox.
type Event struct {
	ID          int64
	TeamID      string
	SandboxID   string
	SandboxName string
	Action      Action
	Cause       Cause
	KeyID       string // the API key that asked, if one did
	Details     map[string]string
	Error       string // set if the action failed
	CreatedAt   time.Time
}

// Record notes an event, with details in name and value pairs, to be stored with the sandbox's next move.
func (s *Sandbox) Record(action Action, details ...string) *Event {
	event := Event{
		TeamID: s.TeamID, SandboxID: s.ID, SandboxName: s.Name, Action: action,
		Cause: s.By.Cause, KeyID: s.By.KeyID, Details: map[string]string{}, CreatedAt: time.Now(),
	}
	if event.Cause == "" {
		event.Cause = ByRequest
	}
	for i := 0; i+1 < len(details); i += 2 {
		if details[i+1] != "" {
			event.Details[details[i]] = details[i+1]
		}
	}
	s.Unsaved = append(s.Unsaved, event)
	return &s.Unsaved[len(s.Unsaved)-1]
}

// EventFilter selects a team's events. They come newest first, unless Ascending is set.
type EventFilter struct {
	Page
	SandboxID  string
	Category   string
	AfterID    int64
	Failed     *bool
	Query      string // part of the sandbox's name or the action, in any letter case
	Start, End time.Time
	Ascending  bool
}
