package envd

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"emberbox/core"
	"emberbox/sandbox/process"
	"emberbox/vm/guest"
)

// fileUser is a session that works on files for one of the guest's users.
// As in E2B, the user decides where paths start and who owns what is made, and not what is allowed.
// Only the kernel's files are read with the user's rights.
type fileUser struct {
	*process.Session
	account guest.Account
}

// fileUser finds the user that the caller has named.
func (who caller) fileUser(ctx context.Context) (fileUser, error) {
	account, err := who.session.Account(ctx, who.user)
	return fileUser{Session: who.session, account: account}, err
}

func (u fileUser) owner() string { return fmt.Sprintf("%d:%d", u.account.UID, u.account.GID) }

// resolve returns the absolute form of a path. An empty one is the template's working directory.
func (u fileUser) resolve(name string) (string, error) {
	name = cmp.Or(name, u.account.WorkingDir)
	switch {
	case path.IsAbs(name):
		return core.CleanPath(path.Clean(name))
	case name == "~" || strings.HasPrefix(name, "~/"):
		name = name[1:]
	case strings.HasPrefix(name, "~"):
		return "", core.Errorf(core.BadRequest,
			"~ stands only for the user's own home; for %.200q give the whole path, or begin it with ./", name)
	}
	return core.CleanPath(path.Join("/", u.account.Home, name))
}

// resolveNamed is resolve for a call that would do harm if a forgotten path stood for the working directory.
func (u fileUser) resolveNamed(name string) (string, error) {
	if name == "" {
		return "", core.Errorf(core.BadRequest, "the path is empty; name a file or a directory")
	}
	return u.resolve(name)
}
