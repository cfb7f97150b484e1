package daemon

import (
	"io"
	"regexp"
)

// noise is the complaints of net/http's that stay out of the log. Browsers cause the first two
// all day, and the last quotes what an app or an upstream sent, keys and all.
var noise = regexp.MustCompile(`^\S+ \S+ (http: TLS handshake error|http2: server: error reading preface|Unsolicited response received)`)

type withoutNoise struct{ io.Writer }

func (w withoutNoise) Write(line []byte) (int, error) {
	if noise.Match(line) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
