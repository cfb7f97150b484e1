// Package script runs shell scripts somewhere else, for their output or as one end of a stream.
package script

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"emberbox/cmd/internal/client"
	"emberbox/core"
)

const (
	// patience is how long a script may take to end, or to say that its stream is open.
	patience     = 5 * time.Minute
	maxOutput    = 64 * core.MiB
	maxComplaint = 4 << 10
)

var errTooSlow = fmt.Errorf("the sandbox did not answer within %v", patience)

// Runner gives a script to /bin/sh, and returns its exit code. The script is UTF-8. Cancelling ctx kills it.
type Runner func(ctx context.Context, script string, streams client.Streams) (code int, err error)

// Failure is a script that exited with an error. It is the last line that the script wrote to stderr.
type Failure string

func (f Failure) Error() string { return string(f) }

// Quote makes one word of the shell out of any bytes but NUL. The word is UTF-8 even if they are not.
func Quote(text string) string {
	var word strings.Builder
	for text != "" {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == '\'':
			word.WriteString(`'\''`)
		case char == utf8.RuneError && size == 1:
			fmt.Fprintf(&word, `'"$(printf '\%o')"'`, text[0])
		default:
			word.WriteRune(char)
		}
		text = text[size:]
	}
	return "'" + word.String() + "'"
}

// run stops a script at its first failing command. Its messages are in English, so that callers can read them.
func (r Runner) run(ctx context.Context, script string, stdin io.Reader, stdout io.Writer) error {
	stderr := boundedBuffer{room: maxComplaint}
	code, err := r(ctx, "set -e; export LC_ALL=C\n"+script, client.Streams{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	if err != nil || code == 0 {
		return err
	}
	said := strings.TrimSpace(stderr.kept.String())
	lastLine := said[strings.LastIndex(said, "\n")+1:]
	return Failure(cmp.Or(lastLine, fmt.Sprint("a command in the sandbox exited with ", code)))
}

// Output returns what a script printed, also if it failed.
func (r Runner) Output(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTooSlow)
	defer cancel()
	stdout := boundedBuffer{room: maxOutput}
	err := r.run(ctx, script, nil, &stdout)
	if stdout.room < 0 {
		return "", fmt.Errorf("the sandbox's answer has over %d MiB", maxOutput/core.MiB)
	}
	return stdout.kept.String(), err
}

// boundedBuffer drops what it has no room for. Its room is then negative.
type boundedBuffer struct {
	kept bytes.Buffer
	room int
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.kept.Write(data[:max(min(len(data), b.room), 0)])
	b.room -= len(data)
	return len(data), nil
}

// Stream is the stdin and stdout of a running script. Once the script has failed, reads and writes give its error.
type Stream struct {
	stdin  *io.PipeWriter
	stdout *io.PipeReader
	kill   context.CancelCauseFunc
}

// Open starts a script, and waits for the empty line with which it says that it is ready. The caller must close the stream.
func (r Runner) Open(ctx context.Context, script string) (*Stream, error) {
	input, stdin := io.Pipe()
	stdout, output := io.Pipe()
	ctx, kill := context.WithCancelCause(ctx)
	go func() {
		err := r.run(ctx, script, input, output)
		input.CloseWithError(err)
		output.CloseWithError(err)
	}()
	stream := &Stream{stdin: stdin, stdout: stdout, kill: kill}
	timer := time.AfterFunc(patience, func() { kill(errTooSlow) })
	defer timer.Stop()
	_, err := io.ReadFull(stream, make([]byte, 1))
	if errors.Is(err, io.EOF) {
		err = Failure("a command in the sandbox ended too soon")
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// Read gives io.EOF only after the script has ended well.
func (s *Stream) Read(data []byte) (int, error) { return s.stdout.Read(data) }

func (s *Stream) Write(data []byte) (int, error) { return s.stdin.Write(data) }

// CloseWrite ends the script's input.
func (s *Stream) CloseWrite() error { return s.stdin.Close() }

// Close kills the script, unless it has ended.
func (s *Stream) Close() error {
	s.kill(nil)
	s.stdin.CloseWithError(context.Canceled)
	return s.stdout.Close()
}
