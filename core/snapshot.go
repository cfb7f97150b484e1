package core

import "time"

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
	Bytes          int64
	CreatedAt      time.Time
	ReadyAt        time.Time
}

// SnapshotKind is the only kind of snapshot: memory and file system together.
const SnapshotKind = "mem+fs"

// SnapshotSpec describes a snapshot to take.
type SnapshotSpec struct {
	Kind           string  `json:"kind,omitempty"`
	Name           *string `json:"name,omitempty"`
	IdempotencyKey *string `json:"idempotency_key,omitempty"`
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
	return cleanOptionalName(s.Name)
}
