package core

import (
	"cmp"
	"strings"
	"time"
)

// Sandbox is one VM's identity and intent, whether or not the VM runs.
type Sandbox struct {
	ID       string
	TeamID   string
	Name     string
	Key      string // the caller's get-or-create key, if any
	Status   Status
	Size     Size
	Metadata map[string]string
	Env      map[string]string
	Timers   Timers
	Network  Network
	// PreviewAccess is the access of a port that is published without naming any.
	PreviewAccess Access
	Origin        Origin
	Agent         Agent
	// Conversation is the agent's id for the conversation that the next prompt continues.
	Conversation string

	// Node is the host that owns the sandbox, or "" while only the object store has it.
	Node string
	// Epoch rises whenever Node changes. A write must name both.
	Epoch int64
	// NodeName is set only in a fleet, and is not stored.
	NodeName string
	// Bundle has the sandbox's last StoredState, which is of the moment StoredAt.
	Bundle   string
	StoredAt time.Time
	// Stored means that the sandbox is paused, and has not changed since that moment.
	Stored bool

	ParentID         string // the sandbox that it was forked from
	SourceSnapshotID string // the snapshot that it was forked from

	// PauseImage names the stored memory that is the sandbox's latest state, if any is.
	// It is cleared before a resumed guest runs, so no crash can rewind it.
	PauseImage string
	// ShouldRun marks a sandbox that is not running, though its owner wants it to.
	// Each start of the server tries to run it.
	ShouldRun bool
	// DiskBoots counts the times that it has booted from its disk, without its memory.
	DiskBoots int
	// Generation rises whenever its memory is lost, given up or rolled back. Commands and their
	// offsets in the guest do not outlive a generation.
	Generation int
	// UnresponsiveSince is when its guest stopped answering. It is zero while the guest answers, or does not run.
	UnresponsiveSince time.Time

	// Reclaimable is the bytes that deleting it would free, or nil if that is not known. It is not stored.
	Reclaimable *int64

	Progress  string // what a starting sandbox waits for; not stored
	LastError string // why it failed, lost its memory, or was paused unasked

	CreatedAt      time.Time
	Since          time.Time // when it last became active or paused
	LastCheckpoint time.Time
}

// Edit is a sandbox that somebody is changing.
type Edit struct {
	Sandbox
	// By is who is changing it.
	By Actor
	// Unsaved has the events that Record has noted, until the change is stored.
	Unsaved []Event
}

// Draft is a sandbox that is being added.
type Draft struct {
	Edit
	NetworkState NetworkState
	// PastRuns are the runs that a fork inherits, newest first.
	PastRuns []Run
	// KeepRun lets an agent's run go on in a fork.
	KeepRun bool
	// ExceedsSource marks a fork with rules, secrets or variables that its source lacks.
	// The restricted keys that have its source do not get it, unless they made it.
	ExceedsSource bool
	// Attempt is set for a fork that a try makes. AttemptRun is then the run that waits for it to start.
	Attempt    *Attempt
	AttemptRun Run
}

// SandboxSpec describes a sandbox to create.
type SandboxSpec struct {
	SizeRequest
	TimersUpdate
	Name          *string           `json:"name,omitempty"`
	Key           *string           `json:"key,omitempty"`
	FromTemplate  string            `json:"from_template,omitempty"`
	FromSnapshot  string            `json:"from_snapshot,omitempty"`
	Image         string            `json:"image,omitempty"`
	Build         *BuildSpec        `json:"build_spec,omitempty"`
	Agent         *AgentSpec        `json:"agent,omitempty"`
	Repo          *RepoSpec         `json:"repo,omitempty"`
	Layout        Layout            `json:"layout,omitempty"`   // default: the template's
	KeepRun       bool              `json:"keep_run,omitempty"` // with FromSnapshot
	Metadata      map[string]string `json:"metadata,omitempty"`
	Env           map[string]string `json:"env_vars,omitempty"`
	Network       *Network          `json:"network,omitempty"`
	PreviewAccess *Access           `json:"preview_access,omitempty"`
	// Secrets names a secret of the vault for each variable, and Credentials gives a key outright.
	Secrets     map[string]string           `json:"secrets,omitempty"`
	Credentials map[string]InlineCredential `json:"credentials,omitempty"`
}

// Clean trims the name and returns a BadRequest for the first fault.
func (s *SandboxSpec) Clean() error {
	s.FromTemplate = CleanTemplateName(s.FromTemplate)
	s.Image = strings.TrimSpace(s.Image)
	template, snapshot := Field("from_template"), Field("from_snapshot")
	switch {
	case s.FromTemplate != "" && s.FromSnapshot != "":
		return Errorf(BadRequest, "give %s or %s, not both", template, snapshot)
	case s.Image != "" && s.FromTemplate+s.FromSnapshot != "":
		return Errorf(BadRequest, "give %s, %s or %s, but only one", Field("image"), template, snapshot)
	case s.Build != nil && s.Image+s.FromTemplate+s.FromSnapshot != "":
		return Errorf(BadRequest,
			"build_spec says what the sandbox starts from; leave out image, from_template and from_snapshot")
	case s.Agent != nil && s.FromSnapshot != "":
		return Errorf(BadRequest, "a fork has its snapshot's agent; leave agent out")
	case s.Repo != nil && s.FromSnapshot != "":
		return Errorf(BadRequest, "a fork has its snapshot's files; leave repo out")
	case s.Layout != "" && s.FromSnapshot != "":
		return Errorf(BadRequest, "a fork has its snapshot's layout; leave layout out")
	case s.KeepRun && s.FromSnapshot == "":
		return Errorf(BadRequest, "%s goes with %s; leave it out", Field("keep_run"), snapshot)
	}
	if err := s.Layout.Clean(); err != nil {
		return err
	}
	if s.Repo != nil {
		if err := s.Repo.Clean(); err != nil {
			return err
		}
	}
	if s.Key != nil {
		if err := CheckKey("key", *s.Key); err != nil {
			return err
		}
	}
	if err := cleanOptionalName(s.Name); err != nil {
		return err
	}
	_, sizeErr := s.Over(DefaultSize)
	if err := cmp.Or(sizeErr, s.check(), CheckMetadata(s.Metadata), CheckEnv(s.Env)); err != nil {
		return err
	}
	return s.PreviewAccess.clean("preview_access")
}

// ForkSpec asks for copies.
type ForkSpec struct {
	Count *int `json:"count,omitempty"` // 1 if left out
	// KeepRun lets an agent's run go on in each fork. Otherwise it goes on only in the source.
	KeepRun bool `json:"keep_run,omitempty"`
	// Name is the name of a single fork. Several get a hyphen and a number after it.
	Name *string `json:"name,omitempty"`
}

// Clean fills in the count, trims the name, and returns a BadRequest for the first fault.
func (s *ForkSpec) Clean() error {
	s.Count = cmp.Or(s.Count, new(1))
	if err := cleanOptionalName(s.Name); err != nil {
		return err
	}
	return CheckRange("count", *s.Count, 1, MaxForks)
}

// SandboxUpdate changes the fields that are not nil.
type SandboxUpdate struct {
	TimersUpdate
	Name          *string           `json:"name,omitempty"`
	Metadata      map[string]string `json:"metadata,omitzero"` // replaced whole
	Network       *Network          `json:"network,omitempty"` // likewise
	PreviewAccess *Access           `json:"preview_access,omitempty"`
}

// Clean trims the name and returns a BadRequest for the first fault.
func (u *SandboxUpdate) Clean() error {
	if err := cleanOptionalName(u.Name); err != nil {
		return err
	}
	if err := cmp.Or(u.check(), CheckMetadata(u.Metadata)); err != nil {
		return err
	}
	return u.PreviewAccess.clean("preview_access")
}

// Page selects part of a list. A zero Limit means all of it.
type Page struct {
	Limit  int
	Offset int
}

// PageOf returns a page of a whole list.
func PageOf[T any](all []T, page Page) []T {
	rest := all[min(page.Offset, len(all)):]
	if page.Limit == 0 {
		return rest
	}
	return rest[:min(page.Limit, len(rest))]
}

// SandboxSorts lists the fields that sandboxes can be ordered by; the first is the default.
var SandboxSorts = []string{"created_at", "name", "status"}

// SandboxFilter selects and orders a team's sandboxes.
type SandboxFilter struct {
	Page
	Reach     Reach
	Statuses  []Status
	Metadata  map[string]string // all must match
	Query     string            // part of the name, in any letter case
	Search    string            // words that are each in the name or in a label
	Sort      string            // one of SandboxSorts
	Ascending bool
	// CreatedAfter leaves out older sandboxes, unless it is zero.
	CreatedAfter time.Time
	// Past leaves out one sandbox and all that come before it, when they are sorted by age. Only its ID and CreatedAt are read.
	Past *Sandbox
}
