package core

import (
	"cmp"
	"fmt"
	"net/mail"
	"strings"
	"time"
)

// Team owns sandboxes, secrets and keys.
type Team struct {
	ID, Name  string
	Quota     Quota
	CreatedAt time.Time
}

// Quota limits what a team has at once. A limit of zero means no limit. Paused sandboxes count only for disk.
type Quota struct {
	Sandboxes int `json:"sandboxes"`
	VCPU      int `json:"vcpu"`
	MemoryMiB int `json:"memory_mib"`
	Snapshots int `json:"snapshots"`
	DiskMiB   int `json:"disk_mib"`
}

// MaxDiskQuotaMiB is an exbibyte, which keeps a quota in bytes within 64 bits.
const MaxDiskQuotaMiB int64 = 1 << 40

// String lists the limits that are set, for people.
func (q Quota) String() string {
	var limits []string
	for _, limit := range []struct {
		most int
		what string
	}{
		{q.Sandboxes, "running sandboxes"}, {q.VCPU, "vCPU"}, {q.MemoryMiB, "MiB of memory"},
		{q.Snapshots, "snapshots"}, {q.DiskMiB, "MiB of disk"},
	} {
		if limit.most > 0 {
			limits = append(limits, fmt.Sprint(limit.most, " ", limit.what))
		}
	}
	return cmp.Or(strings.Join(limits, ", "), "no limits")
}

// Used is what counts against a team's Quota.
type Used struct {
	Sandboxes, VCPU, MemoryMiB, Snapshots int
	// DiskMiB is nil until it has been measured. DiskMeasuredAt is then when that was last done.
	DiskMiB        *int
	DiskMeasuredAt time.Time
}

// TeamUpdate changes the fields that are not nil.
type TeamUpdate struct {
	Name  *string `json:"name"`
	Quota *Quota  `json:"quota"` // replaced whole
}

// Clean trims the name and returns a BadRequest for the first fault.
func (u *TeamUpdate) Clean() error {
	if *u == (TeamUpdate{}) {
		return Errorf(BadRequest, "nothing to change; give name or quota")
	}
	if q := u.Quota; q != nil && min(q.Sandboxes, q.VCPU, q.MemoryMiB, q.Snapshots, q.DiskMiB) < 0 {
		return Errorf(BadRequest, "a quota cannot be negative; give 0 for no limit")
	}
	if q := u.Quota; q != nil && int64(q.DiskMiB) > MaxDiskQuotaMiB {
		return Errorf(BadRequest, "a quota of disk can be %d MiB at most", MaxDiskQuotaMiB)
	}
	return cleanOptionalName(u.Name)
}

// User is a person who can sign in.
type User struct {
	ID, Email, Name string
	PasswordHash    string
}

// Membership is a user's place in a team.
type Membership struct {
	ID                   string
	User                 User
	Team                 Team
	Role                 Role
	CreatedAt, UpdatedAt time.Time
}

// Actor returns the member as the maker of a call.
func (m Membership) Actor() Actor {
	return Actor{TeamID: m.Team.ID, Role: m.Role, MemberID: m.ID, UserID: m.User.ID, Name: m.User.Email}
}

// CleanEmail returns an address as it is stored: trimmed, and in lower case.
func CleanEmail(text string) (string, error) {
	email := strings.ToLower(strings.TrimSpace(text))
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email || len(email) > 254 {
		return "", Errorf(BadRequest, "email must be an address alone, such as ada@example.com")
	}
	return email, nil
}

// Invitation is a link that works once. Its token is never in here.
type Invitation struct {
	ID     string
	Team   Team
	Role   Role
	Email  string // if set, only this address may use it
	UserID string // who made it, or made the key that did; empty if the host made it
	KeyID  string // the key that made it, if a key did; it ends with that key
	// Reset marks a link that sets the password of Email's account, and joins no team.
	Reset                bool
	CreatedAt, ExpiresAt time.Time
}

// InvitationSpec describes an invitation to make.
type InvitationSpec struct {
	Role  Role   `json:"role"`
	Email string `json:"email"`
}

// Clean makes Member the default role, and returns a BadRequest for the first fault.
func (s *InvitationSpec) Clean() (err error) {
	s.Email = strings.TrimSpace(s.Email)
	if s.Email != "" {
		s.Email, err = CleanEmail(s.Email)
		if err != nil {
			return err
		}
	}
	s.Role = cmp.Or(s.Role, Member)
	return s.Role.Clean()
}
