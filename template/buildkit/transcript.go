package buildkit

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"emberbox/core"
	"emberbox/template/recipe"
)

const (
	// maxLineBytes is where a line with no end is cut.
	maxLineBytes = 16 << 10
	// maxQuotedLines is how much of a failed step's output its error has. The log has all of it.
	maxQuotedLines = 5
)

var (
	// BuildKit ends a failed build with the step's last output between two rules, the place in the file, and the error.
	placeLine  = regexp.MustCompile(`^Dockerfile:(\d+)$`)
	outputLine = regexp.MustCompile(`^\d+\.\d+ (.*)$`)
	// relayedName is an image's name as the source policy has made it.
	relayedName = regexp.MustCompile(regexp.QuoteMeta(registryAddr.String()) + `/([^/\s]+)`)
)

// transcript passes BuildKit's plain progress on to a build's log, with the names that the user knows,
// and keeps what an error needs.
type transcript struct {
	log  recipe.Log
	file string // the Dockerfile's own name

	partial []byte
	place   string
	output  []string
	message string
}

// write takes BuildKit's progress, which comes on stderr though it is no error.
func (t *transcript) write(_ core.Stream, data []byte) error {
	var whole strings.Builder
	t.partial = append(t.partial, data...)
	for {
		line, rest, ended := bytes.Cut(t.partial, []byte("\n"))
		if !ended && len(line) < maxLineBytes {
			return t.log.Output(core.Stdout, []byte(whole.String()))
		}
		whole.WriteString(t.read(string(line)) + "\n")
		t.partial = rest
	}
}

// read notes what a line says of a failure, and returns the line for the log.
func (t *transcript) read(line string) string {
	line = relayedName.ReplaceAllStringFunc(line, func(name string) string {
		_, host, _ := strings.Cut(name, "/")
		return strings.Replace(host, portMark, ":", 1)
	})
	if found := placeLine.FindStringSubmatch(line); found != nil {
		t.place = t.file + ":" + found[1]
		return t.place
	}
	if found := outputLine.FindStringSubmatch(line); found != nil {
		t.output = append(t.output, fmt.Sprintf("%.300s", found[1]))
		t.output = t.output[max(len(t.output)-maxQuotedLines, 0):]
	}
	if message, ok := strings.CutPrefix(line, "ERROR: "); ok {
		t.message = strings.TrimPrefix(message, "failed to solve: ")
	}
	return line
}

// where names the file, and the line if BuildKit has given one.
func (t *transcript) where() string {
	if t.place == "" {
		return t.file
	}
	return t.place
}

// failure returns the error of a build that BuildKit has ended with an exit code.
func (t *transcript) failure(exitCode int) error {
	text := fmt.Sprintf("%.1000s", t.message)
	if text == "" {
		text = fmt.Sprintf("BuildKit exited with code %d", exitCode)
	}
	if strings.HasSuffix(text, "exit code: 137") {
		text += "; it may have run out of memory, so give the template more"
	}
	if len(t.output) > 0 {
		text += "; its last output:\n" + strings.Join(t.output, "\n")
	}
	return core.Errorf(core.StepFailed, "%s: %s", t.where(), text)
}
