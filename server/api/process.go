package api

import "emberbox/core"

// StartProcess asks for a durable process.
type StartProcess struct {
	Exec
	Name    string `json:"name,omitempty"`
	Restart string `json:"restart,omitempty"`
	Stdin   *bool  `json:"stdin,omitempty"`
	Ready   *Ready `json:"ready,omitempty"`
}

// Ready asks a start to wait until a port is listened on.
type Ready struct {
	Port           int  `json:"port"`
	TimeoutSeconds *int `json:"timeout_seconds,omitempty"`
}

// Process is a durable process as callers see it. Its environment is left out.
type Process struct {
	ID       string             `json:"id"`
	Name     string             `json:"name"`
	Argv     []string           `json:"argv"`
	Terminal bool               `json:"terminal"`
	Status   core.ProcessStatus `json:"status"`
	Restart  core.RestartPolicy `json:"restart"`
	Restarts int                `json:"restarts"`
	*core.Exit
	Reason    string `json:"reason,omitempty"`
	CreatedAt Time   `json:"created_at"`
	EndedAt   Time   `json:"ended_at,omitzero"`
	StoppedBy string `json:"stopped_by,omitempty"`
}

// Signal names a signal for a process.
type Signal struct {
	Name string `json:"name"`
}

// LogEntry is a run of output, or in a followed log also its end.
type LogEntry struct {
	Offset     int64 `json:"offset"`
	NextOffset int64 `json:"next_offset"`
	// Dropped is how many bytes before this one were asked for, and are no longer kept.
	Dropped int64  `json:"dropped_bytes,omitempty"`
	Stream  string `json:"stream,omitempty"`
	Text    string `json:"text,omitempty"`
	// Base64 is the exact output, where it is not UTF-8.
	Base64 []byte `json:"base64,omitempty"`

	Finished bool        `json:"finished,omitempty"`
	Process  *Process    `json:"process,omitempty"`
	Error    *core.Error `json:"error,omitempty"`
}

// LogPage is part of a log.
type LogPage struct {
	Entries    []LogEntry `json:"entries"`
	NextOffset int64      `json:"next_offset"`
	// HasMore says that the page was full before the log's present end.
	HasMore bool `json:"has_more"`
	// Finished says that the process has ended, and nothing follows.
	Finished bool    `json:"finished"`
	Process  Process `json:"process"`
}
