package shellfs

import (
	"context"
	"fmt"
	"io"
	"math"

	"emberbox/cmd/internal/sshd/script"
)

// reading is one pass over a file, from some offset towards its end.
type reading struct {
	io.ReadCloser
	offset int64
	// ended is set once it has met the end of the file.
	ended bool
}

// readScript opens the file $1, which proves that the user may. It says y if the file has $2 bytes or more.
// Otherwise it says n, and copies the file from byte $3 on.
const readScript = `exec <"$1"
if test -f "$1" && test "$(stat -Lc %s "$1")" -ge "$2"; then printf '\ny'; exit; fi
printf '\nn'
if test "$3" = 1; then exec cat; fi
exec tail -c "+$3"`

func (fs *fileSystem) startReading(path string, offset int64) (*reading, error) {
	large := offset + bulk
	if !isOrdinary(path) {
		large = math.MaxInt64
	}
	arguments := fmt.Sprintf("set -- %s %d %d\n", script.Quote(path), large, offset+1)
	stream, isLarge, err := fs.openStream(arguments + readScript)
	if err != nil {
		return nil, err
	}
	if !isLarge {
		return &reading{ReadCloser: stream, offset: offset}, nil
	}
	stream.Close()
	ctx, cancel := context.WithCancel(fs.ctx)
	content, writer := io.Pipe()
	go func() { writer.CloseWithError(withStatus(fs.Files.DownloadFrom(ctx, path, offset, writer))) }()
	return &reading{ReadCloser: download{content, cancel}, offset: offset}, nil
}

// download is a file on its way through the file API.
type download struct {
	*io.PipeReader
	cancel func()
}

func (d download) Close() error {
	d.cancel()
	return d.PipeReader.Close()
}

// fill reads until data is full or the file has ended.
func (r *reading) fill(data []byte) (int, error) {
	n, err := io.ReadFull(r, data)
	r.offset += int64(n)
	// An error that only wraps one of these is a broken connection.
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		r.ended = true
		return n, io.EOF
	}
	return n, withStatus(err)
}
