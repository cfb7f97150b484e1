package core

import "time"

// BuildStatus is a build's place in its life.
type BuildStatus string

// The statuses of a build, in order. The last three are ends.
const (
	BuildPending      BuildStatus = "pending"
	BuildRunning      BuildStatus = "building"
	BuildSnapshotting BuildStatus = "snapshotting"
	BuildReady        BuildStatus = "ready"
	BuildBroken       BuildStatus = "failed"
	BuildCancelled    BuildStatus = "cancelled"
)

// BuildTraffic goes before a build's id, which then takes the place of a sandbox's id in the network log.
const BuildTraffic = "build/"

// BuildLogAdvice goes between a failed build's error and the command that prints its log.
const BuildLogAdvice = "; for its log: "

// Build is one attempt at a template's disk. It is stored as JSON, under these names.
type Build struct {
	ID         string      `json:"id"`
	TemplateID string      `json:"template_id"`
	Status     BuildStatus `json:"status"`
	SpecHash   string      `json:"spec_hash"`
	// Recipe stands for what the server adds to the spec, such as an agent's version.
	Recipe  string `json:"recipe,omitempty"`
	Size    Size   `json:"size,omitzero"`
	NoCache bool   `json:"no_cache,omitempty"`
	// Stages names what the build has put in the step cache, or taken from it.
	Stages    []string  `json:"stages,omitempty"`
	Error     *Error    `json:"error,omitempty"`
	Product   Product   `json:"product,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Node runs the build, and keeps its log.
	Node string `json:"node,omitempty"`
	// Bundle is set in a template's ready build, once the object store has its disk.
	Bundle string `json:"-"`
}

// Open reports whether the build has been asked for, and has not ended.
func (b Build) Open() bool { return b.ID != "" && b.EndedAt.IsZero() }

// Err returns why the build did not succeed, or nil.
func (b Build) Err() error {
	if b.Error == nil {
		return nil
	}
	return b.Error
}

// Failure words why the build did not succeed, as "code: detail", or is "".
func (b Build) Failure() string {
	if b.Error == nil {
		return ""
	}
	return string(b.Error.Code) + ": " + b.Error.Message
}

// Product is what is known of a build's disk, with what it took over from its parent.
type Product struct {
	Image    string    `json:"image,omitempty"`
	Digest   string    `json:"digest,omitempty"`
	Defaults Defaults  `json:"defaults,omitzero"`
	Agent    AgentSpec `json:"agent,omitzero"`
	StartCmd string    `json:"start_cmd,omitempty"`
	ReadyCmd string    `json:"ready_cmd,omitempty"`
	Ports    []int     `json:"ports,omitempty"`
	// Network has the rules that it was built under, and is booted under. Nil is open.
	Network *Network `json:"network,omitempty"`
	// StartAs has who runs StartCmd and ReadyCmd, and where, if an agent has changed the defaults since.
	StartAs Defaults `json:"start_as,omitzero"`
	DiskMiB int      `json:"disk_mib"` // no sandbox of it can have less
	Bytes   int64    `json:"bytes"`
}

// BuildOutput is a piece of a build's log.
type BuildOutput struct {
	At     time.Time `json:"at"`
	Stream string    `json:"stream"` // stdout, stderr or system
	Text   string    `json:"text"`
}
