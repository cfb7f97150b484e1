package agent

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/moby/sys/user"

	"emberbox/core"
	"emberbox/vm/guest/smallfile"
	"emberbox/vm/guest/wire"
)

// describeAccount finds a user as a command would.
func describeAccount(c *call, _ string) error {
	who, err := findUser(cmp.Or(c.Owner, defaults.User))
	if err != nil {
		return err
	}
	if cmp.Or(defaults.Layout, core.SuperserveLayout) == core.SuperserveLayout {
		who = who.onSuperserve()
	}
	return c.reply(wire.Account{UID: who.Uid, GID: who.Gid, Home: who.Home, WorkingDir: defaults.Dir})
}

// describer makes the entries of one answer. It reads the names of users and groups once, if it needs them.
type describer struct {
	namespace     string
	users, groups func() map[int]string
}

func newDescriber(namespace string) describer {
	return describer{namespace: namespace, users: sync.OnceValue(userNames), groups: sync.OnceValue(groupNames)}
}

// userNames gives each id the first name that it has, as ls does. A file that cannot be read has no names.
func userNames() map[int]string {
	text, _ := smallfile.Read("/etc/passwd")
	users, _ := user.ParsePasswd(bytes.NewReader(text))
	names := map[int]string{}
	for _, entry := range users {
		names[entry.Uid] = cmp.Or(names[entry.Uid], entry.Name)
	}
	return names
}

func groupNames() map[int]string {
	text, _ := smallfile.Read("/etc/group")
	groups, _ := user.ParseGroup(bytes.NewReader(text))
	names := map[int]string{}
	for _, entry := range groups {
		names[entry.Gid] = cmp.Or(names[entry.Gid], entry.Name)
	}
	return names
}

func (d describer) entry(name string) (wire.Entry, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return wire.Entry{}, err
	}
	ids := ownerOf(info)
	entry := wire.Entry{
		Path: wire.Raw(name), Mode: info.Mode(), Size: info.Size(), Modified: wire.Clock{UnixNano: info.ModTime().UnixNano()},
		Owner:      cmp.Or(d.users()[ids.uid], strconv.Itoa(ids.uid)),
		Group:      cmp.Or(d.groups()[ids.gid], strconv.Itoa(ids.gid)),
		Attributes: readAttributes(name, d.namespace),
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return entry, nil
	}
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		target, _ = os.Readlink(name)
	}
	entry.Target = wire.Raw(target)
	if followed, err := os.Stat(name); err == nil {
		entry.TargetMode = new(followed.Mode())
	}
	return entry, nil
}

func describeEntry(c *call, name string) error {
	entry, err := newDescriber(c.Namespace).entry(name)
	if err != nil {
		return err
	}
	return c.reply(entry)
}

// walkDir sends the entries under a directory by name, each directory before what is in it. It follows no link but the first.
func walkDir(c *call, name string) error {
	children, err := os.ReadDir(name)
	if err != nil {
		return err
	}
	if err := c.reply(nil); err != nil {
		return err
	}
	lines := newLines(c)
	if err := newDescriber(c.Namespace).send(lines, name, children, c.Depth); err != nil {
		return err
	}
	return lines.end()
}

func (d describer) send(to lines, dir string, children []fs.DirEntry, depth int) error {
	for _, child := range children {
		name := filepath.Join(dir, child.Name())
		entry, err := d.entry(name)
		var below []fs.DirEntry
		if err == nil && entry.Mode.IsDir() && depth > 1 {
			below, err = os.ReadDir(name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return fileError(name, err)
		}
		if err := to.Encode(entry); err != nil {
			return err
		}
		if err := d.send(to, name, below, depth-1); err != nil {
			return err
		}
	}
	return nil
}
