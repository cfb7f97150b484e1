// Package api holds the JSON shapes of server/openapi.yaml, for the server and its Go client.
package api

import (
	"time"

	"emberbox/core"
)

// Header names and WebSocket subprotocols, as Superserve's clients send them.
const (
	KeyHeader        = "X-API-Key"
	TokenHeader      = "X-Access-Token"
	SandboxHeader    = "X-Superserve-Sandbox-Id"
	ExecProtocol     = "superserve.exec.v1"
	TerminalProtocol = "superserve.terminal.v1"
	LogsProtocol     = "emberbox.logs.v1"
	TokenProtocol    = "token."
	PreferAsync      = "respond-async"
	MaxSocketFrame   = 4 * core.MiB
)

// RequestIDHeader names a request in its answer and in the server's log.
const RequestIDHeader = "X-Request-Id"

// Time is RFC 3339 with exactly six decimals: older Pythons parse no other number of them.
type Time struct{ time.Time }

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	return t.UTC().AppendFormat(nil, `"2006-01-02T15:04:05.000000Z"`), nil
}

// Failure is the body of an error.
type Failure struct {
	Error *core.Error `json:"error"`
}

// Health is the answer of GET /health and GET /ready.
type Health struct {
	Status  string `json:"status"`
	Version string `json:"version"`
	Driver  string `json:"driver"`
	// Domain is where previews and E2B's protocol are served, with its port unless that is 443.
	Domain string `json:"domain"`
}

// Deadline is when a running sandbox's deadline runs out, and what happens then.
type Deadline struct {
	At   Time        `json:"at"`
	Then core.Ending `json:"then"`
}

// Sandbox is a sandbox as callers see it.
type Sandbox struct {
	ID     string      `json:"id"`
	Name   string      `json:"name"`
	Status core.Status `json:"status"`
	core.Size
	core.Timers
	Deadline          *Deadline         `json:"deadline,omitempty"` // in place of the stored one in Timers
	AutoDeleteAt      Time              `json:"auto_delete_at,omitzero"`
	Metadata          map[string]string `json:"metadata"`
	Network           *core.Network     `json:"network,omitempty"`
	Secrets           []Binding         `json:"secrets,omitempty"`
	PreviewAccess     core.Access       `json:"preview_access"`
	CreatedAt         Time              `json:"created_at"`
	Key               string            `json:"key,omitempty"`
	ParentID          string            `json:"parent_id,omitempty"`
	SourceSnapshotID  string            `json:"source_snapshot_id,omitempty"`
	TemplateID        string            `json:"template_id,omitempty"`
	Template          string            `json:"template"`
	Image             string            `json:"image,omitempty"`
	User              string            `json:"user"`
	WorkingDir        string            `json:"working_dir"`
	Agent             *Agent            `json:"agent,omitempty"`
	Repo              *Repo             `json:"repo,omitempty"`
	ReclaimableBytes  *int64            `json:"reclaimable_bytes,omitempty"`
	DiskBoots         int               `json:"disk_boots"`
	Progress          string            `json:"progress,omitempty"`
	LastError         string            `json:"last_error,omitempty"`
	UnresponsiveSince Time              `json:"unresponsive_since,omitzero"`
	Node              string            `json:"node,omitempty"`
	Stored            bool              `json:"stored,omitempty"`
	StoredAt          Time              `json:"stored_at,omitzero"`
	AccessToken       string            `json:"access_token,omitempty"`
}

// Snapshot is a snapshot as callers see it.
type Snapshot struct {
	ID         string              `json:"id"`
	SandboxID  string              `json:"sandbox_id"`
	TemplateID *string             `json:"template_id"`
	Kind       string              `json:"kind"`
	Status     core.SnapshotStatus `json:"status"`
	Name       *string             `json:"name"`
	SizeBytes  int64               `json:"size_bytes"`
	Resources  core.Size           `json:"resources"`
	CreatedAt  Time                `json:"created_at"`
	ReadyAt    Time                `json:"ready_at"`
	Automatic  bool                `json:"automatic"`
	Unanswered bool                `json:"unanswered,omitempty"`
	Stored     bool                `json:"stored,omitempty"`
	ExpiresAt  Time                `json:"expires_at,omitzero"`

	ReclaimableBytes *int64 `json:"reclaimable_bytes,omitempty"`
}

// Rollback names the snapshot to go back to.
type Rollback struct {
	SnapshotID string `json:"snapshot_id"`
}

// Drained is the answer of POST /drain.
type Drained struct {
	Paused int `json:"paused"`
}

// Event is a row of Superserve's activity, with its cause.
type Event struct {
	ID          int64             `json:"id"`
	Category    string            `json:"category"`
	Action      core.Action       `json:"action"`
	Cause       core.Cause        `json:"cause"`
	Status      string            `json:"status"`
	SecretID    *string           `json:"secret_id"`
	SecretName  *string           `json:"secret_name"`
	SandboxID   *string           `json:"sandbox_id"`
	SandboxName *string           `json:"sandbox_name"`
	ActorID     *string           `json:"actor_id"`
	ActorName   *string           `json:"actor_name"`
	Metadata    map[string]string `json:"metadata"`
	Error       *string           `json:"error"`
	CreatedAt   Time              `json:"created_at"`
	TemplateID  *string           `json:"template_id"`
	DurationMS  *int              `json:"duration_ms"` // always null
}

// Change is a file that differs.
type Change struct {
	Path string `json:"path"`
	// PathBase64 is the exact path, where it is not UTF-8.
	PathBase64 []byte          `json:"path_base64,omitempty"`
	Change     core.ChangeKind `json:"change"`
	Size       int64           `json:"size"`
}

// Exec asks for a command.
type Exec struct {
	Command    string            `json:"command"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	WorkingDir string            `json:"working_dir,omitempty"`
	TimeoutS   float64           `json:"timeout_s,omitempty"`
	User       string            `json:"user,omitempty"`
}

// ExecResult is the answer of POST /exec.
type ExecResult struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	core.Exit
	Truncated bool `json:"truncated,omitempty"`
}

// ExecOutput is an event of POST /exec/stream.
type ExecOutput struct {
	Timestamp Time   `json:"timestamp"`
	Stdout    string `json:"stdout,omitempty"`
	Stderr    string `json:"stderr,omitempty"`
}

// ExecEnd is the last message of a streamed command.
type ExecEnd struct {
	Timestamp Time `json:"timestamp"`
	core.Exit
	Error     string    `json:"error,omitempty"`
	ErrorCode core.Code `json:"code,omitempty"`
	Finished  bool      `json:"finished"`
}

// The types of Control.
const (
	ControlStdinClose = "stdin_close"
	ControlResize     = "resize"
	ControlSignal     = "signal"
	// ControlReplayed is the one that the server sends, to a terminal that asked.
	ControlReplayed = "replayed"
)

// Control is a text frame that a client sends to a running command.
type Control struct {
	Type string `json:"type"`
	Name string `json:"name,omitempty"` // of the signal
	Cols uint16 `json:"cols,omitempty"`
	Rows uint16 `json:"rows,omitempty"`
}

// Entry describes a file.
type Entry struct {
	Name string `json:"name"`
	// NameBase64 is the exact name, where it is not UTF-8.
	NameBase64   []byte `json:"name_base64,omitempty"`
	IsDir        bool   `json:"is_dir"`
	Size         int64  `json:"size"`
	ModifiedUnix int64  `json:"modified_unix"`
	Mode         string `json:"mode"` // octal
	Target       string `json:"symlink_target,omitempty"`
}

// Listing is one level of a directory.
type Listing struct {
	Entries   []Entry `json:"entries"`
	Truncated bool    `json:"truncated"`
}

// Written is the answer of POST /files.
type Written struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}
