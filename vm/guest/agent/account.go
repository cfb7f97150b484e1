package agent

import (
	"cmp"
	"os"
	"strconv"

	"github.com/moby/sys/user"

	"emberbox/core"
)

// account is who a command runs as.
type account struct {
	user.ExecUser
	name, shell string
}

// findUser reads a name, uid, name:group or uid:gid, as Docker does. An empty one is root.
func findUser(spec string) (account, error) {
	found, err := user.GetExecUserPath(cmp.Or(spec, "0"), &user.ExecUser{}, "/etc/passwd", "/etc/group")
	if err != nil && spec != "" {
		return account{}, core.Errorf(core.BadRequest,
			"the sandbox has no user or group %q; create it, or give a numeric uid:gid", spec)
	}
	// The default must work whatever has become of /etc/passwd.
	who := account{ExecUser: *cmp.Or(found, &user.ExecUser{})}
	entry, _ := user.LookupUid(who.Uid)
	who.Home = cmp.Or(who.Home, "/")
	who.shell = entry.Shell
	who.name = entry.Name
	if who.Uid == 0 {
		who.name = cmp.Or(who.name, "root")
	}
	who.name = cmp.Or(who.name, strconv.Itoa(who.Uid))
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
