package shellfs

import (
	"fmt"
	"strings"

	"github.com/pkg/sftp"

	"emberbox/cmd/internal/sshd/script"
)

// Filecmd implements sftp.FileCmder.
func (fs *fileSystem) Filecmd(r *sftp.Request) error {
	path, target := script.Quote(r.Filepath), script.Quote(r.Target)
	switch r.Method {
	case "Setstat":
		return fs.setAttributes(r)
	case "Rename":
		return fs.rename(r, mustBeNew(target))
	case "Mkdir":
		return fs.do("mkdir %s", path)
	case "Rmdir":
		return fs.do("rmdir %s", path)
	case "Remove":
		fs.finishWrites(r.Filepath)
		return fs.do("rm %s", path)
	case "Link":
		return fs.do("ln -T %s %s", path, target)
	case "Symlink":
		return fs.do("ln -sT -- %s %s", path, target)
	}
	return sftp.ErrSSHFxOpUnsupported
}

// PosixRename implements sftp.PosixRenameFileCmder. It replaces the target, which a plain rename does not.
func (fs *fileSystem) PosixRename(r *sftp.Request) error { return fs.rename(r, "") }

func (fs *fileSystem) rename(r *sftp.Request, check string) error {
	fs.finishWrites(r.Filepath)
	fs.finishWrites(r.Target)
	if err := fs.do("%smv -fT %s %s", check, script.Quote(r.Filepath), script.Quote(r.Target)); err != nil {
		return err
	}
	for f := range fs.open {
		if isUnder(f.path, r.Filepath) {
			f.path = r.Target + strings.TrimPrefix(f.path, r.Filepath)
		}
	}
	return nil
}

func (fs *fileSystem) setAttributes(r *sftp.Request) error {
	given, to := r.AttrFlags(), r.Attributes()
	if to == nil {
		return sftp.ErrSSHFxBadMessage
	}
	for f := range fs.open {
		if given.Size && f.path == r.Filepath && f.writing != nil {
			f.writing.expectSize(int64(to.Size))
		}
	}
	fs.finishPasses(r.Filepath, nil)
	path := script.Quote(r.Filepath)
	// A change of size sets the times, and a change of owner clears set-id bits, so those two come first.
	steps := mustExist(path)
	if given.Size {
		steps += fmt.Sprintf("test -c %s || truncate -c -s %d %[1]s\n", path, to.Size)
	}
	if given.UidGid {
		steps += fmt.Sprintf("chown %d:%d %s\n", to.UID, to.GID, path)
	}
	if given.Permissions {
		// With fewer than five digits, GNU's chmod would keep a directory's set-id bits.
		steps += fmt.Sprintf("chmod %05o %s\n", to.Mode&0o7777, path)
	}
	if given.Acmodtime {
		steps += fmt.Sprintf("touch -ca -d @%d %s; touch -cm -d @%d %[2]s\n", to.Atime, path, to.Mtime)
	}
	if err := fs.do("%s", steps); err != nil {
		return err
	}
	for f := range fs.open {
		if given.Permissions && f.path == r.Filepath {
			f.finalMode = nil
		}
	}
	return nil
}
