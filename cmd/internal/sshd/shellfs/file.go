package shellfs

import (
	"errors"
	"fmt"
	"io"

	"github.com/pkg/sftp"

	"emberbox/cmd/internal/sshd/script"
)

const (
	// maxOpenFiles bounds the commands that one client keeps running.
	maxOpenFiles = 256
	umask        = 0o022
	ownerAccess  = 0o600
)

// file is an open file. One stream carries each pass over it, and a jump starts another. A write is answered once it is
// on its way, so its failure may be reported only by a later write, or by the close.
type file struct {
	fs      *fileSystem
	path    string
	appends bool
	// finalMode is set for a new file that its owner may not write. It gets that mode when it is closed.
	finalMode *uint32

	// At most one of these two is set.
	reading *reading
	writing *writing
	// failure is the first failed write.
	failure error
}

// Fileread implements sftp.FileReader.
func (fs *fileSystem) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	f, err := fs.newFile(r)
	if err != nil {
		return nil, err
	}
	if f.reading, err = fs.startReading(f.path, 0); err != nil {
		return nil, err
	}
	fs.open[f] = true
	return f, nil
}

// Filewrite implements sftp.FileWriter.
func (fs *fileSystem) Filewrite(r *sftp.Request) (io.WriterAt, error) { return fs.OpenFile(r) }

// OpenFile implements sftp.OpenFileWriter.
func (fs *fileSystem) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	f, err := fs.newFile(r)
	if err != nil {
		return nil, err
	}
	flags, path := r.Pflags(), script.Quote(f.path)
	mode := uint32(0o666) &^ umask
	if attributes := r.Attributes(); r.AttrFlags().Permissions && attributes != nil {
		mode = attributes.Mode & 0o777 &^ umask
	}
	prepare := mustExist(path)
	if flags.Creat {
		prepare = fmt.Sprintf("if ! test -e %s; then (umask 077; : >%[1]s); chmod %o %[1]s; made=y; fi\n", path, mode|ownerAccess)
	}
	if flags.Creat && flags.Excl {
		prepare = mustBeNew(path) + "set -C\n" + prepare + "set +C\n"
	}
	if flags.Trunc {
		fs.finishPasses(f.path, nil)
		prepare += ": >" + path + "\n"
	}
	if f.writing, err = fs.startWriting(f.path, prepare, 0, f.appends); err != nil {
		return nil, err
	}
	if f.writing.made && mode&ownerAccess != ownerAccess {
		f.finalMode = &mode
	}
	fs.open[f] = true
	return f, nil
}

func (fs *fileSystem) newFile(r *sftp.Request) (*file, error) {
	if len(fs.open) >= maxOpenFiles {
		return nil, fmt.Errorf("a client may have %d files open at most; close some", maxOpenFiles)
	}
	fs.finishWrites(r.Filepath)
	return &file{fs: fs, path: r.Filepath, appends: r.Pflags().Append}, nil
}

// finishWrites waits until all that was written at or under a path is in the files.
func (fs *fileSystem) finishWrites(path string) {
	for f := range fs.open {
		if f.writing != nil && isUnder(f.path, path) {
			f.finishPass()
		}
	}
}

// finishPasses is finishWrites that also drops what was read ahead, since a file is about to change.
// It spares one open file, which may be nil.
func (fs *fileSystem) finishPasses(path string, spared *file) {
	for f := range fs.open {
		if f.path == path && f != spared {
			f.finishPass()
		}
	}
}

func (f *file) finishPass() {
	if f.reading != nil {
		f.reading.Close()
	}
	if f.writing != nil {
		f.noteFailure(f.writing.finish())
	}
	f.reading, f.writing = nil, nil
}

func (f *file) noteFailure(err error) {
	if err != nil && f.failure == nil {
		f.failure = withStatus(err)
		fmt.Fprintf(f.fs.notes, "emberbox: cannot write %q: %v\n", f.path, err)
	}
}

// ReadAt implements io.ReaderAt.
func (f *file) ReadAt(data []byte, offset int64) (n int, err error) {
	f.fs.finishWrites(f.path)
	// Clients ask ahead, and so past the end.
	if f.reading != nil && f.reading.ended && offset >= f.reading.offset {
		return 0, io.EOF
	}
	if f.reading == nil || f.reading.offset != offset {
		f.finishPass()
		if f.reading, err = f.fs.startReading(f.path, offset); err != nil {
			return 0, err
		}
	}
	n, err = f.reading.fill(data)
	if err != nil && !f.reading.ended {
		f.finishPass()
	}
	return n, err
}

// WriteAt implements io.WriterAt.
func (f *file) WriteAt(data []byte, offset int64) (_ int, err error) {
	f.fs.finishPasses(f.path, f)
	if f.writing == nil || !f.writing.goesOn(offset, len(data)) {
		f.finishPass()
	}
	if f.writing == nil && f.failure == nil {
		f.writing, err = f.fs.startWriting(f.path, mustExist(script.Quote(f.path)), offset, f.appends)
		f.noteFailure(err)
	}
	if f.failure == nil {
		f.noteFailure(f.writing.write(data))
	}
	if f.failure != nil {
		return 0, f.failure
	}
	return len(data), nil
}

// Close returns once all that was written is in the file.
func (f *file) Close() error {
	delete(f.fs.open, f)
	f.finishPass()
	if f.finalMode == nil {
		return f.failure
	}
	return errors.Join(f.failure, f.fs.do("chmod %o %s", *f.finalMode, script.Quote(f.path)))
}
