package core

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"time"
)

// Limits on runs. Past MaxKeptRuns, a sandbox's oldest are forgotten.
const (
	MaxPromptBytes = 100_000
	MaxQueuedRuns  = 100
	MaxKeptRuns    = 1000
	MaxMCPServers  = 32
	// MaxMessageBytes bounds a run's final message. Its transcript has the whole.
	MaxMessageBytes = 64 << 10
)

// RunStatus is a run's place in its life.
type RunStatus string

// The statuses of a run.
const (
	RunQueued    RunStatus = "queued"
	RunRunning   RunStatus = "running"
	RunSucceeded RunStatus = "succeeded"
	RunFailed    RunStatus = "failed"
	RunCancelled RunStatus = "cancelled"
	// RunInterrupted went with the sandbox's memory.
	RunInterrupted RunStatus = "interrupted"
)

// MCPServer is a tool server for an agent: a command in the sandbox, or a URL.
type MCPServer struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

func (s MCPServer) isCommand() bool { return s.Command != "" && s.URL == "" && len(s.Headers) == 0 }

func (s MCPServer) isURL() bool { return s.URL != "" && s.Command == "" && len(s.Args)+len(s.Env) == 0 }

// Budget ends a run that goes past any of its parts. Zero is no limit.
type Budget struct {
	CostUSD float64 `json:"cost_usd,omitempty"`
	Tokens  int64   `json:"tokens,omitempty"`  // of every kind together
	Seconds int     `json:"seconds,omitempty"` // paused time does not count
}

// BudgetChange replaces the parts of a Budget that are not nil.
type BudgetChange struct {
	CostUSD *float64 `json:"cost_usd,omitempty"`
	Tokens  *int64   `json:"tokens,omitempty"`
	Seconds *int     `json:"seconds,omitempty"`
}

// Over returns a budget with the change made.
func (c BudgetChange) Over(budget Budget) Budget {
	return Budget{
		CostUSD: *cmp.Or(c.CostUSD, &budget.CostUSD),
		Tokens:  *cmp.Or(c.Tokens, &budget.Tokens),
		Seconds: *cmp.Or(c.Seconds, &budget.Seconds),
	}
}

// ContinueSpec says how the run that continues another differs from it.
type ContinueSpec struct {
	Budget BudgetChange `json:"budget,omitzero"`
}

// RunSpec asks an agent for something.
type RunSpec struct {
	Prompt     string               `json:"prompt"`
	Model      string               `json:"model,omitempty"`
	MCPServers map[string]MCPServer `json:"mcp_servers,omitempty"`
	Args       []string             `json:"args,omitempty"` // more for the agent's program
	Budget     Budget               `json:"budget,omitzero"`
	// PauseWhenDone pauses the sandbox after it, unless another prompt is waiting.
	PauseWhenDone   bool `json:"pause_when_done,omitempty"`
	NewConversation bool `json:"new_conversation,omitempty"`
}

var mcpServerName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Clean trims the model and returns a BadRequest for the first fault.
func (s *RunSpec) Clean() error {
	s.Model = strings.TrimSpace(s.Model)
	switch {
	case strings.TrimSpace(s.Prompt) == "":
		return Errorf(BadRequest, "prompt is required")
	case len(s.Prompt) > MaxPromptBytes:
		return Errorf(BadRequest, "a prompt may have %d bytes at most, not %d; upload the rest as a file, and name that",
			MaxPromptBytes, len(s.Prompt))
	case strings.ContainsRune(s.Prompt, 0):
		return Errorf(BadRequest, "the prompt holds a NUL; remove it")
	case s.Budget.CostUSD < 0 || s.Budget.Tokens < 0:
		return Errorf(BadRequest, "a budget cannot be negative; leave it out for no limit")
	}
	for name, server := range s.MCPServers {
		switch {
		case !mcpServerName.MatchString(name):
			return Errorf(BadRequest, "mcp_servers: the name %.80q must have 1 to 64 letters, digits, _ or -", name)
		case !server.isCommand() && !server.isURL():
			return Errorf(BadRequest, "mcp_servers: give %s a command, with args and env, or a url, with headers", name)
		}
	}
	return cmp.Or(
		CheckRange("the number of mcp_servers", len(s.MCPServers), 0, MaxMCPServers),
		CheckRange("the number of args", len(s.Args), 0, 256),
		CheckRange("the length of model", len(s.Model), 0, 256),
		CheckRange("budget.seconds", s.Budget.Seconds, 0, MaxSeconds),
	)
}

// Spending is what a run has used, as its agent reports it.
type Spending struct {
	InputTokens      int64 `json:"input_tokens"` // not counting the two cached kinds
	OutputTokens     int64 `json:"output_tokens"`
	CacheReadTokens  int64 `json:"cache_read_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// CostUSD is nil until the agent names a cost. Some agents never do.
	CostUSD *float64 `json:"cost_usd"`
}

// Tokens counts the tokens of every kind.
func (s Spending) Tokens() int64 {
	return s.InputTokens + s.OutputTokens + s.CacheReadTokens + s.CacheWriteTokens
}

// Tally is what an agent's output has told so far. It is stored, so that reading can go on in another server.
type Tally struct {
	// Conversation is the agent's id for the conversation, once that can be continued.
	Conversation string   `json:"conversation,omitempty"`
	Message      string   `json:"message,omitempty"` // its last words
	Spending     Spending `json:"spending"`
	// Failure is set while the agent's last word on the outcome is that it failed.
	Failure *Error `json:"failure,omitempty"`
	// Memo is what the reader of one kind of agent keeps between lines.
	Memo string `json:"memo,omitempty"`
}

// Run is one prompt to a sandbox's agent. It is stored as JSON, under these names.
type Run struct {
	ID        string    `json:"id"`
	SandboxID string    `json:"sandbox_id"`
	Agent     string    `json:"agent"`
	Spec      RunSpec   `json:"spec"`
	Status    RunStatus `json:"status"`
	// Inherited marks a run that began in the sandbox that this one was forked from.
	Inherited bool `json:"inherited,omitempty"`
	// Generation is the sandbox's generation when the run began.
	Generation int `json:"generation"`
	// Continues is the id of the run that this one takes up, and ContinuedBy that of the run that took this one up.
	Continues   string `json:"continues,omitempty"`
	ContinuedBy string `json:"continued_by,omitempty"`
	// Undone is set while the sandbox lacks the run's work, because it went back to a moment without it.
	Undone *Undoing `json:"undone,omitempty"`

	Tally Tally `json:"tally"`
	// Tallied is how much of its process's log the tally covers.
	Tallied int64 `json:"tallied"`
	// Error is why it did not succeed. A run that is still running with an error is being stopped.
	Error    *Error `json:"error,omitempty"`
	ExitCode *int   `json:"exit_code,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// Ended reports whether nothing more will happen in the run.
func (r Run) Ended() bool { return r.Status != RunQueued && r.Status != RunRunning }

// StoppedByFork reports whether the run was under way when this sandbox was forked, and did nothing in it.
func (r Run) StoppedByFork() bool {
	return r.Inherited && r.Status == RunCancelled && r.Tallied == 0 && r.ExitCode == nil
}

// Ran reports whether the agent has worked on the prompt in the run's own sandbox.
func (r Run) Ran() bool { return !r.StartedAt.IsZero() && !r.StoppedByFork() }

// CheckContinuable returns a Conflict unless the run has ended without success, and no other has taken it up.
func (r Run) CheckContinuable() error {
	switch {
	case !r.Ended() || r.Status == RunSucceeded:
		return Errorf(Conflict, "the run is %s, so there is nothing to continue; send a new prompt", r.Status)
	case r.ContinuedBy != "":
		return Errorf(Conflict, "the run has been continued already, by run %.8s; continue that one, or send a new prompt",
			r.ContinuedBy)
	}
	return nil
}

// End gives a run the status that goes with a failure, or with nil, success.
func (r *Run) End(failure *Error) {
	r.Error, r.EndedAt = failure, time.Now()
	switch {
	case failure == nil:
		r.Status = RunSucceeded
	case failure.Code == Cancelled:
		r.Status = RunCancelled
	case failure.Code == Interrupted:
		r.Status = RunInterrupted
	default:
		r.Status = RunFailed
	}
}

// RunEventType is what a RunEvent tells of.
type RunEventType string

// The types of event. Programs must pass over any that they do not know.
const (
	EventText       RunEventType = "text"
	EventThinking   RunEventType = "thinking"
	EventToolCall   RunEventType = "tool_call"
	EventToolResult RunEventType = "tool_result"
	EventUsage      RunEventType = "usage"
	EventError      RunEventType = "error" // the agent may go on after one
	EventStderr     RunEventType = "stderr"
	EventOther      RunEventType = "other" // a line that only its raw form tells of
	EventGap        RunEventType = "gap"   // events that are no longer kept
	EventEnd        RunEventType = "end"
)

// RunEvent is one thing that an agent said or did, in the same shape for every agent.
type RunEvent struct {
	Type RunEventType `json:"type"`
	// Text is what was said or thought, a tool's result, or one line on what a tool is called with.
	Text    string          `json:"text,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	CallID  string          `json:"call_id,omitempty"` // pairs a result with its call
	Input   json.RawMessage `json:"input,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
	Usage   *Spending       `json:"usage,omitempty"` // the run's so far
	// Raw is the line that the agent printed. If a line gives several events, only the first has it.
	Raw string `json:"raw,omitempty"`
}

// Entry is an event in a run's transcript.
type Entry struct {
	RunEvent
	At time.Time `json:"at"`
	// Offset is where it begins, and Next where to read on from.
	Offset, Next int64 `json:"-"`
}
