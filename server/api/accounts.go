package api

import "emberbox/core"

// Team is a team, with what counts against its quota.
type Team struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Quota     core.Quota `json:"quota"`
	Used      core.Quota `json:"used"`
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

// Key is an API key. It has its text only when it is made.
type Key struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Role       core.Role `json:"role"`
	Restricted bool      `json:"restricted"`
	Hint       string    `json:"hint"`
	UserID     string    `json:"user_id,omitempty"`
	CreatedAt  Time      `json:"created_at"`
	ExpiresAt  Time      `json:"expires_at,omitzero"`
	LastUsedAt Time      `json:"last_used_at,omitzero"`
	Key        string    `json:"key,omitempty"`
}
