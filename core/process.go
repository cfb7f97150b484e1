package core

import (
	"cmp"
	"fmt"
	"time"
)

// Limits on a sandbox's processes. Past MaxKeptProcesses, those that ended first are forgotten.
const (
	MaxLiveProcesses = 64
	MaxKeptProcesses = 128
)

// ProcessStatus is a durable process's place in its life.
type ProcessStatus string

// The statuses of a process.
const (
	ProcessRunning    ProcessStatus = "running"
	ProcessRestarting ProcessStatus = "restarting"
	ProcessExited     ProcessStatus = "exited"
	// ProcessLost has no exit code: it went with the sandbox's memory.
	ProcessLost ProcessStatus = "lost"
)

// RestartPolicy says when a process that has ended is started again.
type RestartPolicy string

// The policies. Being lost counts as a failure.
const (
	RestartNever     RestartPolicy = "never"
	RestartOnFailure RestartPolicy = "on_failure"
	RestartAlways    RestartPolicy = "always"
)

// Process is a command that depends on no connection, and whose output the host keeps.
// It is stored as JSON, under these names.
type Process struct {
	ID        string        `json:"id"`
	SandboxID string        `json:"sandbox_id"`
	Name      string        `json:"name"`
	Command   Command       `json:"command"`
	Restart   RestartPolicy `json:"restart"`
	// Transient is a terminal without a name, which ends with its connection.
	Transient bool `json:"transient,omitempty"`
	// Run is set if the process is an agent, to the run as it was when it began. The process has the run's id.
	Run *Run `json:"run,omitempty"`

	Status   ProcessStatus `json:"status"`
	Restarts int           `json:"restarts"`
	// DiskBoots is the sandbox's count when the process last started. If that has risen since, the process is lost.
	DiskBoots int       `json:"disk_boots"`
	Exit      *Exit     `json:"exit,omitempty"`
	Reason    string    `json:"reason,omitempty"` // why it was lost
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// StoppedBy is set once somebody has asked for the process to be stopped.
	StoppedBy *Stopper `json:"stopped_by,omitempty"`
}

// Stopper is the key or the person that stopped a process, as an Event names them.
type Stopper struct {
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	Cause Cause  `json:"cause"`
}

// Stop notes who wants the process to end for good. The first to ask keeps the credit.
func (p *Process) Stop(by Actor) {
	p.Restart = RestartNever
	if p.StoppedBy == nil {
		p.StoppedBy = &Stopper{ID: by.ID(), Name: by.Name, Cause: cmp.Or(by.Cause, ByRequest)}
	}
}

// Label is the stopper's name, for a person to read.
func (s Stopper) Label() string { return cmp.Or(s.Name, "the server") }

// CommandID is the guest's id for the process, which is new at each restart.
func (p Process) CommandID() string { return fmt.Sprintf("%s.%d", p.ID, p.Restarts) }

// Ended reports whether the process will print nothing more.
func (p Process) Ended() bool { return p.Status == ProcessExited || p.Status == ProcessLost }

// End records an exit, or with nil that the process was lost, and applies the restart policy.
func (p *Process) End(exit *Exit, reason string) {
	p.Exit, p.Reason = exit, reason
	failed := exit == nil || exit.Code != 0
	switch {
	case p.Restart == RestartAlways, p.Restart == RestartOnFailure && failed:
		p.Status = ProcessRestarting
	case exit == nil:
		p.Status, p.EndedAt = ProcessLost, time.Now()
	default:
		p.Status, p.EndedAt = ProcessExited, time.Now()
	}
}

// Output is a run of a process's output. Offsets count bytes across both streams.
type Output struct {
	Stream Stream
	Offset int64
	Data   []byte
}
