package agent

import (
	"bytes"
	"cmp"
	"os"
	"strconv"

	"github.com/moby/sys/user"

	"emberbox/core"
	"emberbox/vm/guest/smallfile"
)

// account is who a command runs as.
type account struct {
	user.ExecUser
	name, shell string
}

// findUser reads a name, uid, name:group or uid:gid, as Docker does. An empty one is root.
func findUser(spec string) (account, error) {
	// A file that is missing, or is a pipe, has no entries. Numeric ids work all the same.
	passwd, _ := smallfile.Read("/etc/passwd")
	groups, _ := smallfile.Read("/etc/group")
	found, err := user.GetExecUser(cmp.Or(spec, "0"), &user.ExecUser{}, bytes.NewReader(passwd), bytes.NewReader(groups))
	switch {
	case err != nil && spec == "":
		// The default must work whatever has become of those files.
		found = &user.ExecUser{}
	case err != nil:
		return account{}, core.Errorf(core.BadRequest,
			"the sandbox has no user or group %q; create it, or give a numeric uid:gid", spec)
	}
	who := account{ExecUser: *found, name: strconv.Itoa(found.Uid)}
	who.Home = cmp.Or(who.Home, "/")
	entries, _ := user.ParsePasswdFilter(bytes.NewReader(passwd), func(entry user.User) bool { return entry.Uid == who.Uid })
	if len(entries) > 0 {
		who.name = entries[0].Name
		who.shell = entries[0].Shell
	} else if who.Uid == 0 {
		who.name = "root"
	}
	return who, nil
}

// onSuperserve returns the account as core.SuperserveLayout has it.
func (who account) onSuperserve() account {
	if who.Uid == 0 {
		who.name = "user"
		who.Home = "/home/user"
		_ = os.MkdirAll(who.Home, 0o755) // without it, the command starts in /
	}
	return who
}
