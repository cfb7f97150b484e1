package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// defaults are the template's. They are on its disk, so forks and rollbacks carry them, and are read once, at boot.
var defaults core.Defaults

func loadDefaults() error {
	info, err := os.Stat(wire.DefaultsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() > 16*core.MiB {
		return cmp.Or(err, errors.New(wire.DefaultsFile+" is not a small regular file"))
	}
	text, err := os.ReadFile(wire.DefaultsFile)
	if err := cmp.Or(err, json.Unmarshal(text, &defaults)); err != nil {
		return err
	}
	return errors.Join(makeDirs(core.Workspace), makeDirs(cmp.Or(defaults.Dir, "/")))
}

// defaultOwner is who gets what the agent makes on a caller's behalf. Where that is root, or unknown, the ids are -1.
func defaultOwner() (uid, gid int) {
	account, _, err := findUser(defaults.User)
	if err != nil || defaults.User == "" {
		return -1, -1
	}
	return account.Uid, account.Gid
}

// makeDirs is os.MkdirAll, with the new directories the default user's.
func makeDirs(dir string) error {
	var made []string
	for parent := filepath.Clean(dir); ; parent = filepath.Dir(parent) {
		if _, err := os.Lstat(parent); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		made = append(made, parent)
	}
	err := os.MkdirAll(dir, 0o755)
	uid, gid := defaultOwner()
	for _, name := range made {
		err = cmp.Or(err, os.Lchown(name, uid, gid))
	}
	return err
}
