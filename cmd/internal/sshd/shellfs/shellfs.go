// Package shellfs serves SFTP for a machine that has no SFTP server, with that machine's shell and everyday commands.
// It needs coreutils and find, or BusyBox.
//
// Commands have the rights of the session's user, and write in place, as SFTP's clients expect. The file API works as
// root and replaces a file whole, but is three times as fast. So it carries a large file, once a command has opened that.
package shellfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pkg/sftp"

	"emberbox/cmd/internal/sshd/script"
	"emberbox/core"
)

const (
	// maxRead is the most that OpenSSH's server sends for one request.
	maxRead = 255 << 10
	// bulk is the size from which the file API is worth its extra calls.
	bulk = core.MiB
)

// Machine has the files that are served.
type Machine struct {
	Shell script.Runner
	Files Files
	// Home is where relative paths start.
	Home string
}

// Files is the file API.
type Files interface {
	// DownloadFrom copies a file to w, from an offset on.
	DownloadFrom(ctx context.Context, path string, offset int64, w io.Writer) error
	// Replace gives a file new content, whole or not at all. It keeps the owner and the mode.
	Replace(ctx context.Context, path string, content io.Reader) error
}

// isOrdinary is false for the kernel's file systems, which the file API leaves alone.
func isOrdinary(path string) bool {
	return !isUnder(path, "/proc") && !isUnder(path, "/sys") && !isUnder(path, "/dev")
}

// isUnder reports whether a path is dir, or is inside it.
func isUnder(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// fileSystem answers one client. Requests reach it one at a time, so it needs no lock.
type fileSystem struct {
	Machine
	ctx   context.Context
	notes io.Writer
	open  map[*file]bool
}

// Serve answers a client until it leaves. The cause of a failed write also goes to notes, since OpenSSH's clients
// would say only "Failure".
func Serve(ctx context.Context, conn io.ReadWriter, machine Machine, notes io.Writer) error {
	fs := &fileSystem{Machine: machine, ctx: ctx, notes: notes, open: map[*file]bool{}}
	handlers := sftp.Handlers{FileGet: fs, FilePut: fs, FileCmd: fs, FileList: fs}
	server := sftp.NewRequestServer(inTurns(conn), handlers, sftp.WithStartDirectory(fs.Home), sftp.WithRSMaxTxPacket(maxRead))
	err := server.Serve()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// output runs a script, and returns what it printed.
func (fs *fileSystem) output(format string, args ...any) (string, error) {
	text, err := fs.Shell.Output(fs.ctx, fmt.Sprintf(format, args...))
	return text, withStatus(err)
}

// do runs a script for its effect.
func (fs *fileSystem) do(format string, args ...any) error {
	_, err := fs.output(format, args...)
	return err
}

// openStream starts a script that says it is ready, and then answers a question with y or n.
func (fs *fileSystem) openStream(text string) (stream *script.Stream, yes bool, err error) {
	stream, err = fs.Shell.Open(fs.ctx, text)
	if err != nil {
		return nil, false, withStatus(err)
	}
	answer := make([]byte, 1)
	if _, err := io.ReadFull(stream, answer); err != nil {
		stream.Close()
		return nil, false, withStatus(err)
	}
	return stream, answer[0] == 'y', nil
}

// statuses are the ends of the messages that SFTP has a status for. Shells have their own words for a missing file.
var statuses = map[string]error{
	"no such file or directory": sftp.ErrSSHFxNoSuchFile,
	"no such file":              sftp.ErrSSHFxNoSuchFile,
	"directory nonexistent":     sftp.ErrSSHFxNoSuchFile,
	"nonexistent directory":     sftp.ErrSSHFxNoSuchFile,
	"not a directory":           sftp.ErrSSHFxNoSuchFile,
	"permission denied":         sftp.ErrSSHFxPermissionDenied,
	"operation not permitted":   sftp.ErrSSHFxPermissionDenied,
}

// withStatus gives a script's failure the status that clients act on.
func withStatus(err error) error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[script.Failure](err)
	if !ok {
		// A broken connection may wrap io.EOF, which the client would be told is the end of the file.
		return errors.New(err.Error())
	}
	for ending, status := range statuses {
		if strings.HasSuffix(strings.ToLower(string(failure)), ending) {
			return fmt.Errorf("%w: %w", status, failure)
		}
	}
	return failure
}

// mustExist is a line of a script that fails, with the usual message, unless a quoted path leads somewhere.
func mustExist(path string) string { return fmt.Sprintf("test -e %s || stat -L %[1]s\n", path) }

// mustBeNew is a line of a script that fails if a quoted path is taken.
func mustBeNew(path string) string {
	return fmt.Sprintf("if test -e %s || test -L %[1]s; then echo 'File exists' >&2; exit 1; fi\n", path)
}
