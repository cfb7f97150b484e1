package api

import "emberbox/core"

// Used is what counts against a team's quota.
type Used struct {
	Sandboxes      int  `json:"sandboxes"`
	VCPU           int  `json:"vcpu"`
	MemoryMiB      int  `json:"memory_mib"`
	Snapshots      int  `json:"snapshots"`
	DiskMiB        *int `json:"disk_mib,omitempty"`
	DiskMeasuredAt Time `json:"disk_measured_at,omitzero"`
}

// Team is a team, with what counts against its quota.
type Team struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Quota     core.Quota `json:"quota"`
	Used      Used       `json:"used"`
	CreatedAt Time       `json:"created_at"`
	// APIKey is an owner's key to a team that has just been made.
	APIKey string `json:"api_key,omitempty"`
}

// NewTeam asks for a team.
type NewTeam struct {
	Name string `json:"name"`
}

// Member is a person in a team, in Superserve's shape with the role added.
type Member struct {
	UserID    string    `json:"user_id"`
	Email     string    `json:"email"`
	FullName  string    `json:"full_name"`
	Status    string    `json:"status"`
	Role      core.Role `json:"role"`
	CreatedAt Time      `json:"created_at"`
	UpdatedAt Time      `json:"updated_at"`
}

// Members is the answer of GET /teams/{team_id}/members.
type Members struct {
	Members []Member `json:"members"`
}

// MemberUpdate gives a member another role.
type MemberUpdate struct {
	Role core.Role `json:"role"`
}

// Invitation is an open invitation. It has its URL only when it is made.
type Invitation struct {
	ID        string    `json:"id"`
	Role      core.Role `json:"role"`
	Email     string    `json:"email,omitempty"`
	CreatedAt Time      `json:"created_at"`
	ExpiresAt Time      `json:"expires_at"`
	URL       string    `json:"url,omitempty"`
}

// AlsoRevokedHeader counts the keys and invitations that ended with a revoked key.
const AlsoRevokedHeader = "X-Also-Revoked"

// Key is an API key. It has its text only when it is made or rotated.
type Key struct {
	ID         string        `json:"id"`
	Name       string        `json:"name"`
	Role       core.Role     `json:"role"`
	Restricted bool          `json:"restricted"`
	Ceiling    *core.Ceiling `json:"ceiling,omitempty"`
	// MCP marks the identity that a model has in place of the parent key.
	MCP bool `json:"mcp,omitempty"`
	// Self marks the key that made the call.
	Self       bool   `json:"self,omitempty"`
	Hint       string `json:"hint"`
	ParentID   string `json:"parent_id,omitempty"`
	UserID     string `json:"user_id,omitempty"`
	CreatedAt  Time   `json:"created_at"`
	ExpiresAt  Time   `json:"expires_at,omitzero"`
	LastUsedAt Time   `json:"last_used_at,omitzero"`
	Key        string `json:"key,omitempty"`
}

// KeyWithDependents is a key, with what would end if it were revoked.
type KeyWithDependents struct {
	Key
	Dependents Dependents `json:"dependents"`
}

// Dependents are all that was made with a key, or with those keys in turn.
type Dependents struct {
	Keys        []Key        `json:"keys"`
	Invitations []Invitation `json:"invitations"`
}

// Share is a restricted key that has a sandbox.
type Share struct {
	KeyID   string `json:"key_id"`
	KeyName string `json:"key_name"`
	// MayWiden means that the key may add rules and secrets to the sandbox, up to its ceiling.
	MayWiden bool `json:"may_widen"`
}

// NewShare names a restricted key, by its name or its id.
type NewShare struct {
	Key string `json:"key"`
}
