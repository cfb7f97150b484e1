package shellfs

import (
	"fmt"
	"io"

	"emberbox/cmd/internal/sshd/script"
	"emberbox/core"
)

// writing is one pass of writes to a file. A pass from the file's start holds its first bytes back. If it proves to be
// large, the file API replaces the file. Otherwise a command writes in place.
type writing struct {
	fs      *fileSystem
	path    string
	appends bool
	offset  int64
	// made says that the pass began by making the file.
	made bool

	command *script.Stream
	holding bool
	held    []byte
	// upload is set once the file API has taken over from the command.
	upload *upload
}

// upload is a file's new content, on its way through the file API.
type upload struct {
	*io.PipeWriter
	done chan error
	// oldSize is where the old content ends. What the pass does not overwrite of that must be kept.
	oldSize int64
}

// startWriting first runs the lines of prepare, which set made=y if they make the file.
func (fs *fileSystem) startWriting(path, prepare string, offset int64, appends bool) (*writing, error) {
	open := "exec 3<>" + script.Quote(path)
	if appends {
		open = "exec 3>>" + script.Quote(path)
	} else if offset > 0 {
		// This moves the descriptor's offset, and copies nothing.
		open += fmt.Sprintf("; dd bs=1 seek=%d count=0 conv=notrunc >&3 2>/dev/null", offset)
	}
	command, made, err := fs.openStream("made=n\n" + prepare + open + `; printf '\n%s' $made; exec cat >&3`)
	if err != nil {
		return nil, err
	}
	holding := offset == 0 && !appends && isOrdinary(path)
	return &writing{fs: fs, path: path, appends: appends, offset: offset, made: made, command: command, holding: holding}, nil
}

// goesOn reports whether a write can be the next of this pass.
func (w *writing) goesOn(offset int64, size int) bool {
	if w.upload != nil && offset+int64(size) > core.MaxUploadBytes {
		return false
	}
	return w.appends || offset == w.offset
}

func (w *writing) write(data []byte) error {
	w.offset += int64(len(data))
	if !w.holding {
		return w.send(data)
	}
	w.held = append(w.held, data...)
	if len(w.held) < bulk {
		return nil
	}
	if err := w.considerUpload(); err != nil {
		return err
	}
	return w.release()
}

// release sends what was held back.
func (w *writing) release() error {
	held := w.held
	w.holding, w.held = false, nil
	return w.send(held)
}

func (w *writing) send(data []byte) (err error) {
	switch {
	case len(data) == 0:
	case w.upload != nil:
		_, err = w.upload.Write(data)
	default:
		_, err = w.command.Write(data)
	}
	return err
}

// considerUpload starts an upload, unless replacing the file would differ from writing to it: for a device, or for a
// file that has other names.
func (w *writing) considerUpload() error {
	text, err := w.fs.output("if test -f %s; then stat -Lc '%%h %%s' %[1]s; else echo 0 0; fi", script.Quote(w.path))
	if err != nil {
		return err
	}
	var names, size int64
	if _, err := fmt.Sscan(text, &names, &size); err != nil {
		return errUnreadable
	}
	if names != 1 || size > core.MaxUploadBytes {
		return nil
	}
	w.command.Close()
	content, writer := io.Pipe()
	done := make(chan error, 1)
	go func() {
		// The HTTP client would close the pipe itself, and hide from the writer why the upload failed.
		err := w.fs.Files.Replace(w.fs.ctx, w.path, io.NopCloser(content))
		content.CloseWithError(err)
		done <- err
	}()
	w.upload = &upload{PipeWriter: writer, done: done, oldSize: size}
	return nil
}

// expectSize says that the file is about to be cut to a size, as scp does after it has overwritten one.
func (w *writing) expectSize(size int64) {
	if w.upload != nil {
		w.upload.oldSize = min(w.upload.oldSize, size)
	}
}

// finish returns once all that was written is in the file.
func (w *writing) finish() error {
	if w.upload != nil {
		return w.finishUpload()
	}
	defer w.command.Close()
	if err := w.release(); err != nil {
		return err
	}
	_ = w.command.CloseWrite() // It cannot fail.
	_, err := io.Copy(io.Discard, w.command)
	return err
}

func (w *writing) finishUpload() error {
	var err error
	if w.offset < w.upload.oldSize {
		err = w.fs.Files.DownloadFrom(w.fs.ctx, w.path, w.offset, w.upload)
	}
	w.upload.CloseWithError(err)
	return <-w.upload.done
}
