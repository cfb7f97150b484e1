package api

import "emberbox/core"

// RunsProtocol is the WebSocket subprotocol of a run's events.
const RunsProtocol = "emberbox.runs.v1"

// AgentSpec is core.AgentSpec without its UnmarshalJSON, which would otherwise be used for the whole Agent that embeds it.
type AgentSpec core.AgentSpec

// Agent is a sandbox's agent.
type Agent struct {
	AgentSpec
	// AllowOut is what is open for its model, beside the sandbox's own rules.
	AllowOut []string `json:"allow_out"`
}

// Run is a run as callers see it. Its MCP servers and arguments may hold keys, and are left out.
type Run struct {
	ID            string         `json:"id"`
	SandboxID     string         `json:"sandbox_id"`
	Agent         string         `json:"agent"`
	Prompt        string         `json:"prompt"`
	Model         string         `json:"model,omitempty"`
	Budget        core.Budget    `json:"budget,omitzero"`
	PauseWhenDone bool           `json:"pause_when_done"`
	Inherited     bool           `json:"inherited"`
	Status        core.RunStatus `json:"status"`
	Message       string         `json:"message"`
	ExitCode      *int           `json:"exit_code"`
	Error         *core.Error    `json:"error,omitempty"`
	Usage         core.Spending  `json:"usage"`
	CreatedAt     Time           `json:"created_at"`
	StartedAt     Time           `json:"started_at,omitzero"`
	EndedAt       Time           `json:"ended_at,omitzero"`

	Continues   string   `json:"continues,omitempty"`
	ContinuedBy string   `json:"continued_by,omitempty"`
	Undone      *Undoing `json:"undone,omitempty"`
}

// Undoing says when a rollback took a run's work away, and whether the first part of that work is left.
type Undoing struct {
	At     Time `json:"at"`
	Partly bool `json:"partly"`
}

// Outcome is a run's status for a person to read, with what a rollback has since done to its work.
func Outcome(status core.RunStatus, undone *Undoing) string {
	switch {
	case undone == nil:
		return string(status)
	case undone.Partly:
		return string(status) + ", partly undone"
	}
	return string(status) + ", undone"
}

// RunEvent is an event in a run's transcript. An event of the type end has the Run.
type RunEvent struct {
	core.RunEvent
	Offset     int64 `json:"offset"`
	NextOffset int64 `json:"next_offset"`
	At         Time  `json:"at"`
	Run        *Run  `json:"run,omitempty"`
	// Error is set, on an event of the type error, if following stops before the run's end.
	Error *core.Error `json:"error,omitempty"`
}

// RunEvents is part of a transcript.
type RunEvents struct {
	Events     []RunEvent `json:"events"`
	NextOffset int64      `json:"next_offset"`
	// HasMore says that the page was full before the transcript's present end.
	HasMore bool `json:"has_more"`
	// Finished says that the last event is the end.
	Finished bool `json:"finished"`
	Run      Run  `json:"run"`
}
