package core

import "strings"

// Layout says where a sandbox's commands start if its template names no directory, and which home root has.
// A stored template or sandbox that has none has SuperserveLayout.
type Layout string

// The layouts.
const (
	// StandardLayout starts everything in Workspace. Each user has the name and the home that the password file gives.
	StandardLayout Layout = "standard"
	// SuperserveLayout gives root the name user and the home /home/user. Durable processes start in Workspace,
	// and other commands in their user's home.
	SuperserveLayout Layout = "superserve"
)

// Clean folds a layout, which may be empty, and returns a BadRequest for one that is not known.
func (l *Layout) Clean() error {
	*l = Layout(strings.ToLower(strings.TrimSpace(string(*l))))
	if *l != "" && *l != StandardLayout && *l != SuperserveLayout {
		return Errorf(BadRequest, "layout must be %s or %s, not %.40q", StandardLayout, SuperserveLayout, *l)
	}
	return nil
}
