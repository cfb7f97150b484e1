package core

import (
	"cmp"
	"strings"
	"time"
)

// DefaultCheckSeconds is how long a check may run, unless its caller says.
const DefaultCheckSeconds = 600

// CheckSpec is a command that tells whether a sandbox's work is good. The zero value is none.
type CheckSpec struct {
	// Check is a line of shell, which passes if it exits with 0.
	Check   string `json:"check,omitempty"`
	Timeout *int   `json:"check_timeout_seconds,omitempty"`
}

// Clean trims the command, fills in the timeout, and returns a BadRequest for the first fault.
func (s *CheckSpec) Clean() error {
	s.Check = strings.TrimSpace(strings.ReplaceAll(s.Check, "\r\n", "\n"))
	if s.Check == "" && s.Timeout != nil {
		return Errorf(BadRequest, "%s goes with a check; give one, or leave it out", Field("check_timeout_seconds"))
	}
	if s.Check == "" {
		return nil
	}
	s.Timeout = cmp.Or(s.Timeout, new(DefaultCheckSeconds))
	if err := CheckSeconds("check_timeout_seconds", s.Timeout, 1, MaxSeconds); err != nil {
		return err
	}
	return s.Command().Check()
}

// Command is the command of a clean check.
func (s CheckSpec) Command() Command {
	command := Shell(s.Check)
	command.Timeout = time.Duration(*s.Timeout) * time.Second
	return command
}

// TrySpec asks for several attempts from one moment of a sandbox: Count for each pair of a prompt and a model.
type TrySpec struct {
	Prompts []string `json:"prompts"`
	Models  []string `json:"models,omitempty"` // the sandbox's own if left out
	Count   *int     `json:"count,omitempty"`  // 1 if left out
	CheckSpec
	// Name is what the forks' names begin with. The default is the sandbox's name.
	Name *string `json:"name,omitempty"`
	// These hold for each attempt's run, as in a RunSpec.
	Budget          Budget               `json:"budget,omitzero"`
	MCPServers      map[string]MCPServer `json:"mcp_servers,omitempty"`
	Args            []string             `json:"args,omitempty"`
	NewConversation bool                 `json:"new_conversation,omitempty"`
}

// Clean fills in the defaults, and returns the run of each attempt or a BadRequest for the first fault.
func (s *TrySpec) Clean() ([]RunSpec, error) {
	s.Count = cmp.Or(s.Count, new(1))
	if len(s.Prompts) == 0 {
		return nil, Errorf(BadRequest, "give one prompt or more, in prompts")
	}
	if err := CheckRange("count", *s.Count, 1, MaxForks); err != nil {
		return nil, err
	}
	models := s.Models
	if len(models) == 0 {
		models = []string{""}
	}
	if attempts := len(s.Prompts) * len(models) * *s.Count; attempts > MaxForks {
		return nil, Errorf(BadRequest, "a try makes %d attempts at most, and these prompts, models and count make %d",
			MaxForks, attempts)
	}
	if err := cleanOptionalName(s.Name); err != nil {
		return nil, err
	}
	if err := s.CheckSpec.Clean(); err != nil {
		return nil, err
	}
	var runs []RunSpec
	for _, prompt := range s.Prompts {
		for _, model := range models {
			run := RunSpec{
				Prompt: prompt, Model: model, Budget: s.Budget, MCPServers: s.MCPServers, Args: s.Args,
				NewConversation: s.NewConversation,
			}
			if err := run.Clean(); err != nil {
				return nil, err
			}
			for range *s.Count {
				runs = append(runs, run)
			}
		}
	}
	return runs, nil
}

// Stage is how far an attempt has come.
type Stage string

// The stages, in their order.
const (
	StageRunning  Stage = "running"
	StageChecking Stage = "checking"
	StagePausing  Stage = "pausing"
	StageDone     Stage = "done"
)

// CheckStatus is how a check ended.
type CheckStatus string

// The ends of a check.
const (
	CheckPassed   CheckStatus = "passed"
	CheckFailed   CheckStatus = "failed"
	CheckTimedOut CheckStatus = "timed_out"
	// CheckNotRun could not start, or went with the sandbox's memory. Its output says why.
	CheckNotRun CheckStatus = "not_run"
)

// CheckResult is what a check found.
type CheckResult struct {
	Command  string      `json:"command"`
	Status   CheckStatus `json:"status"`
	ExitCode *int        `json:"exit_code,omitempty"`
	// Output is the end of what it printed. The log of the process named Process has all of it.
	Output  string `json:"output"`
	Process string `json:"process,omitempty"`
}

// ChangeCount is the size of what a sandbox has changed.
type ChangeCount struct {
	Files   int `json:"files"`
	Added   int `json:"lines_added"`
	Removed int `json:"lines_removed"`
	// Partial means that there was too much to count the lines of every file.
	Partial bool `json:"partial,omitempty"`
}

// Findings are what has been measured in a sandbox. Each is nil until it has been.
type Findings struct {
	Changes *ChangeCount `json:"changes,omitempty"`
	// ChangesError is why the changes could not be counted.
	ChangesError string       `json:"changes_error,omitempty"`
	Check        *CheckResult `json:"check,omitempty"`
}

// Attempt is one fork's part in a try. It is stored as JSON, under these names, and goes when its sandbox does.
type Attempt struct {
	SandboxID  string    `json:"sandbox_id"`
	TryID      string    `json:"try_id"`
	SourceID   string    `json:"source_id"`
	SnapshotID string    `json:"snapshot_id"`
	Number     int       `json:"number"`
	RunID      string    `json:"run_id"`
	Spec       CheckSpec `json:"spec"`
	Stage      Stage     `json:"stage"`
	Findings   Findings  `json:"findings"`
	CreatedAt  time.Time `json:"created_at"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
}

// Result is a row of the table by which sandboxes are compared.
type Result struct {
	Sandbox Sandbox
	Stage   Stage
	// Run is the attempt's, or else the newest that began in the sandbox. Its ID is empty if there is none.
	Run Run
	// Time and CostUSD add up the runs that the row is about. CostUSD is nil if none names a cost.
	Time    time.Duration
	CostUSD *float64
	Findings
}

// Try is a set of attempts that began together. It has those whose sandboxes still exist.
type Try struct {
	ID, SandboxID, SnapshotID string
	Check                     CheckSpec
	CreatedAt                 time.Time
	Attempts                  []Result
}

// Done reports whether every attempt is.
func (t Try) Done() bool {
	for _, attempt := range t.Attempts {
		if attempt.Stage != StageDone {
			return false
		}
	}
	return true
}
