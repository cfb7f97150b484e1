// Package layers uploads what the server keeps by its digest: the parts of an image, and a build's context.
package layers

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"emberbox/cmd/internal/cli/command"
	"emberbox/internal/tick"
	"emberbox/template/oci/format"
)

const progressInterval = 3 * time.Second

// ErrDamaged is the failure to read a part.
var ErrDamaged = errors.New("the archive is damaged")

// Send uploads a part unless the server has it, and tells of its progress under a title.
func Send(in command.Invocation, title string, part format.Part) error {
	title += " (" + humanize.IBytes(uint64(part.Size)) + ")"
	has, err := in.HasLayer(in.Ctx, part.Digest)
	if err != nil {
		return err
	}
	if has {
		in.Note("%s: the server has it", title)
		return nil
	}
	in.Note("%s: uploading", title)
	content, err := part.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	counted := &countingReader{Reader: content}
	stopReporting := tick.Every(in.Ctx, progressInterval, func() {
		in.Note("%s: %s sent", title, humanize.IBytes(counted.total.Load()))
	})
	defer stopReporting()
	err = in.PutLayer(in.Ctx, part.Digest, counted)
	// The request's own error would blame the server for a failure to read.
	if damage := counted.failure.Load(); damage != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, *damage)
	}
	return err
}

type countingReader struct {
	io.Reader
	total   atomic.Uint64
	failure atomic.Pointer[error]
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.total.Add(uint64(n))
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure.Store(&err)
	}
	return n, err
}
