package shellfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"emberbox/cmd/internal/sshd/script"
)

// statFormat has stat print a file's numbers and then its path. The slash ends the name, which may hold anything else.
const statFormat = `-c '%f %s %u %g %Y %n/'`

var errUnreadable = errors.New("the sandbox's stat printed something unexpected; SFTP needs that of coreutils or BusyBox")

// Filelist implements sftp.FileLister.
func (fs *fileSystem) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method == "List" {
		return fs.list(r.Filepath)
	}
	return fs.stat("stat -L", r.Filepath)
}

// Lstat implements sftp.LstatFileLister.
func (fs *fileSystem) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	return fs.stat("stat", r.Filepath)
}

func (fs *fileSystem) stat(program, name string) (sftp.ListerAt, error) {
	fs.finishWrites(name)
	text, err := fs.output("%s %s %s", program, statFormat, script.Quote(name))
	if err != nil {
		return nil, err
	}
	found, err := parseEntry(path.Base(name), text)
	return entries{found}, err
}

func (fs *fileSystem) list(dir string) (sftp.ListerAt, error) {
	// The dot follows a link, and fails for what is no directory.
	inside := strings.TrimSuffix(dir, "/") + "/."
	text, err := fs.output("find %s -mindepth 1 -maxdepth 1 -exec stat %s {} +", script.Quote(inside), statFormat)
	// A file that is removed meanwhile fails the script, and spoils nothing.
	if err != nil && (text == "" || !errors.Is(err, sftp.ErrSSHFxNoSuchFile)) {
		return nil, err
	}
	var all entries
	for text != "" {
		numbers, rest, _ := strings.Cut(text, " "+inside+"/")
		name, rest, whole := strings.Cut(rest, "/\n")
		found, err := parseEntry(name, numbers)
		if err != nil || !whole || strings.Contains(name, "/") {
			return nil, errUnreadable
		}
		all = append(all, found)
		text = rest
	}
	return all, nil
}

// Readlink implements sftp.ReadlinkFileLister.
func (fs *fileSystem) Readlink(name string) (string, error) {
	target, err := fs.output("readlink -v %s", script.Quote(name))
	return strings.TrimSuffix(target, "\n"), err
}

// StatVFS implements sftp.StatVFSFileCmder.
func (fs *fileSystem) StatVFS(r *sftp.Request) (*sftp.StatVFS, error) {
	text, err := fs.output("stat -f -c '%%s %%S %%b %%f %%a %%c %%d %%l' %s", script.Quote(r.Filepath))
	if err != nil {
		return nil, err
	}
	var s sftp.StatVFS
	_, err = fmt.Sscan(text, &s.Bsize, &s.Frsize, &s.Blocks, &s.Bfree, &s.Bavail, &s.Files, &s.Ffree, &s.Namemax)
	if err != nil {
		return nil, errUnreadable
	}
	s.Favail = s.Ffree
	return &s, nil
}

// entry is an os.FileInfo that also has an owner.
type entry struct {
	name     string
	stat     sftp.FileStat
	modified int64
}

func parseEntry(name, numbers string) (*entry, error) {
	e := &entry{name: name}
	_, err := fmt.Sscanf(numbers, "%x %d %d %d %d", &e.stat.Mode, &e.stat.Size, &e.stat.UID, &e.stat.GID, &e.modified)
	if err != nil {
		return nil, errUnreadable
	}
	return e, nil
}

func (e *entry) Name() string       { return e.name }
func (e *entry) Size() int64        { return int64(e.stat.Size) }
func (e *entry) Mode() os.FileMode  { return e.stat.FileMode() }
func (e *entry) ModTime() time.Time { return time.Unix(e.modified, 0) }
func (e *entry) IsDir() bool        { return e.Mode().IsDir() }
func (e *entry) Sys() any           { return nil }
func (e *entry) Uid() uint32        { return e.stat.UID } //nolint:revive // The library chose the name.
func (e *entry) Gid() uint32        { return e.stat.GID }

// entries is an sftp.ListerAt.
type entries []os.FileInfo

func (all entries) ListAt(page []os.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(all)) {
		return 0, io.EOF
	}
	return copy(page, all[offset:]), nil
}
