package core

import (
	"strings"
	"time"
)

// SnapshotStatus is a snapshot's place in its life.
type SnapshotStatus string

// The statuses of a snapshot. Callers only ever see ready ones.
const (
	SnapshotCreating SnapshotStatus = "creating"
	SnapshotReady    SnapshotStatus = "ready"
	SnapshotDeleted  SnapshotStatus = "deleted"
)

// Snapshot is a kept moment of a sandbox: memory, processes and disk.
type Snapshot struct {
	ID             string
	TeamID         string
	SandboxID      string
	Name           string
	IdempotencyKey string
	Status         SnapshotStatus
	Size           Size
	Env            map[string]string
	Timers         Timers // the timers that forks inherit
	Network        Network
	PreviewAccess  Access
	Origin         Origin
	Agent          Agent
	Conversation   string
	Processes      []Process // the processes that were live
	Automatic      bool      // a checkpoint, which newer ones displace
	Unanswered     bool      // its guest did not answer just before, so it boots from its disk
	Bytes          int64
	Reclaimable    *int64 `json:"-"` // the bytes that deleting it would free, if known; not stored
	Node           string // the node that took it
	Bundle         string `json:"Parcel"` // set once the object store has it; the tag is its stored name
	CreatedAt      time.Time
	ReadyAt        time.Time
	ExpiresAt      time.Time // zero for never
}

// SnapshotKind is the only kind of snapshot: memory and file system together.
const SnapshotKind = "mem+fs"

// SnapshotSpec describes a snapshot to take.
type SnapshotSpec struct {
	Kind           string  `json:"kind,omitempty"`
	Name           *string `json:"name,omitempty"`
	IdempotencyKey *string `json:"idempotency_key,omitempty"`
	ExpiresIn      *int    `json:"expires_in_seconds,omitempty"`
}

// Clean trims the name and returns a BadRequest for the first fault.
func (s *SnapshotSpec) Clean() error {
	if s.Kind != "" && s.Kind != SnapshotKind {
		return Errorf(BadRequest, "kind must be %q, not %q", SnapshotKind, s.Kind)
	}
	if s.IdempotencyKey != nil {
		if err := CheckKey("idempotency_key", *s.IdempotencyKey); err != nil {
			return err
		}
	}
	if err := cleanOptionalName(s.Name); err != nil {
		return err
	}
	return CheckSeconds("expires_in_seconds", s.ExpiresIn, 1, MaxSeconds)
}

// SnapshotUpdate changes what is given. It also makes a checkpoint an ordinary snapshot, which stays.
type SnapshotUpdate struct {
	Name      Setting[string] `json:"name"` // null or blank takes the name away
	ExpiresIn Setting[int]    `json:"expires_in_seconds"`
}

// Clean trims the name and returns a BadRequest for the first fault.
func (u *SnapshotUpdate) Clean() error {
	if !u.Name.Given && !u.ExpiresIn.Given {
		return Errorf(BadRequest, "nothing to change; give %s",
			Phrase{API: "name or expires_in_seconds", CLI: "a name or an expiry", Page: "a name or an expiry"})
	}
	if seconds := u.ExpiresIn.Value; seconds != nil && *seconds >= 0 && *seconds < int(Imminent.Seconds()) {
		return Errorf(BadRequest, "an expiry of %d s would delete the snapshot at once; "+
			"give a longer one, or %s", *seconds, Advice("to delete it, run: emberbox snapshot rm", "choose Delete in its menu"))
	}
	if u.Name.Value != nil && strings.TrimSpace(*u.Name.Value) == "" {
		u.Name.Value = nil
	}
	if err := cleanOptionalName(u.Name.Value); err != nil {
		return err
	}
	return CheckSeconds("expires_in_seconds", u.ExpiresIn.Value, 1, MaxSeconds)
}
