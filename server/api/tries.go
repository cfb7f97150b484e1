package api

import "emberbox/core"

// Repo is the git checkout in which a sandbox works.
type Repo struct {
	Path   string `json:"path"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// AdoptRepo names a checkout that is already in a sandbox.
type AdoptRepo struct {
	Path string `json:"path"`
}

// Try is a set of attempts that began from one moment of a sandbox.
type Try struct {
	ID         string `json:"id"`
	SandboxID  string `json:"sandbox_id"`
	SnapshotID string `json:"snapshot_id"`
	core.CheckSpec
	Done      bool     `json:"done"`
	CreatedAt Time     `json:"created_at"`
	Attempts  []Result `json:"attempts"`
}

// Result is a row of the table by which sandboxes are compared.
type Result struct {
	SandboxID     string      `json:"sandbox_id"`
	Name          string      `json:"name"`
	SandboxStatus core.Status `json:"sandbox_status"`
	Stage         core.Stage  `json:"stage"`
	// These are the run's, if the sandbox has had one.
	RunID   string         `json:"run_id,omitempty"`
	Prompt  string         `json:"prompt,omitempty"`
	Model   string         `json:"model,omitempty"`
	Outcome core.RunStatus `json:"outcome,omitempty"`
	Undone  *Undoing       `json:"undone,omitempty"`
	Error   *core.Error    `json:"error,omitempty"`
	Message string         `json:"message,omitempty"`

	Seconds      float64           `json:"seconds"`
	CostUSD      *float64          `json:"cost_usd"`
	Changes      *core.ChangeCount `json:"changes"`
	ChangesError string            `json:"changes_error,omitempty"`
	Check        *core.CheckResult `json:"check"`
	// Pullable means that the sandbox has a repository, whose work emberbox pull fetches.
	Pullable bool `json:"pullable"`
}

// Kept is the answer of POST /sandboxes/{id}/keep.
type Kept struct {
	Deleted []Sandbox `json:"deleted"`
}
