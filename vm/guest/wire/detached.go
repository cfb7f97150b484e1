package wire

import "emberbox/core"

// A detached command belongs to the guest alone. The host keeps nothing of it, and finds it again by its pid or its tag.
// So it is there after a pause, in a fork and for another server. These are its operations, with the frames that follow.
const (
	OpDetach         Op = "detach"          // starts a command, and goes on as OpFollow
	OpFollow         Op = "follow"          // guest: Reply(Followed), Piece...; host: Ack...; guest: Reply(Ending); host: Release
	OpListDetached   Op = "list-detached"   // guest: Data..., End; the data is a []Detached in JSON
	OpInputDetached  Op = "input-detached"  // guest: Reply
	OpSignalDetached Op = "signal-detached" // guest: Reply; after a SIGKILL, once the process is gone
	OpResizeDetached Op = "resize-detached" // guest: Reply
	OpVariables      Op = "variables"       // guest: Data..., End; the data is a JSON object of what the guest gives commands
)

// Selector finds a detached command by its pid, or else the newest with a tag. OpDetach gives its command the tag.
type Selector struct {
	PID int    `json:"pid,omitempty"`
	Tag string `json:"tag,omitempty"`
}

// Followed is the command whose output follows. Its PID is zero if its program could not be run.
type Followed struct {
	PID         int  `json:"pid"`
	HasTerminal bool `json:"has_terminal,omitempty"`
}

// Ending is how a detached command ended.
type Ending struct {
	core.Exit
	// Signal is what killed it, or zero if it exited.
	Signal int `json:"signal,omitempty"`
}

// Detached is a detached command that is running. Its Command has only Argv, Dir and the variables that OwnEnv named.
type Detached struct {
	Selector
	Command Command `json:"command"`
}
