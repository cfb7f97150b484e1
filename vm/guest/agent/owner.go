package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// owner is a file's user and group.
type owner struct{ uid, gid int }

func ownerOf(info fs.FileInfo) owner { return owner{int(sys(info).Uid), int(sys(info).Gid)} }

// templateUser returns the user that the template names, if the guest has that user, and else root.
func templateUser() (user owner, ok bool) {
	if defaults.User == "" {
		return owner{}, false
	}
	who, err := findUser(defaults.User)
	if err != nil {
		return owner{}, false
	}
	return owner{who.Uid, who.Gid}, true
}

// ownership decides who gets what one call writes.
type ownership struct {
	named    *owner // by the caller
	template *owner
}

func newOwnership(named string) (ownership, error) {
	var o ownership
	if user, ok := templateUser(); ok {
		o.template = &user
	}
	if named != "" {
		who, err := findUser(named)
		if err != nil {
			return o, err
		}
		o.named = &owner{who.Uid, who.Gid}
	}
	return o, nil
}

// ofNew returns the owner of a new entry in a directory. Root's directories, and those that everyone may write to,
// say nothing about who works there, so in them the template's user comes first.
func (o ownership) ofNew(dir fs.FileInfo) owner {
	isCommon := sys(dir).Uid == 0 || dir.Mode()&0o002 != 0
	switch {
	case o.named != nil:
		return *o.named
	case isCommon && o.template != nil:
		return *o.template
	}
	return ownerOf(dir)
}

// ofReplacement returns the owner of a file that takes the place of another.
func (o ownership) ofReplacement(old fs.FileInfo) owner {
	if o.named != nil {
		return *o.named
	}
	return ownerOf(old)
}

// makingDirs keeps an upload from inheriting root from a directory that another has made and not yet given away.
var makingDirs sync.Mutex

// makeDirs is os.MkdirAll that gives the new directories the owner that choose returns for the one that they go in.
func makeDirs(dir string, choose func(parent fs.FileInfo) owner) error {
	makingDirs.Lock()
	defer makingDirs.Unlock()
	var missing []string
	existing := filepath.Clean(dir)
	for {
		if _, err := os.Lstat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, existing)
		existing = filepath.Dir(existing)
	}
	parent, err := os.Stat(existing)
	if err != nil {
		return err
	}
	to := choose(parent)
	err = os.MkdirAll(dir, 0o755)
	// Even after a failure, the directories that were made must get their owner.
	for _, name := range missing {
		if chownErr := os.Lchown(name, to.uid, to.gid); err == nil {
			err = chownErr
		}
	}
	return err
}
