package buildkit

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
)

type textLog struct{ strings.Builder }

func (*textLog) Say(string, ...any) {}

func (l *textLog) Output(_ core.Stream, data []byte) error {
	_, err := l.Write(data)
	return err
}

// failedBuild has the shape of BuildKit's plain progress.
const failedBuild = `#4 [1/2] FROM 192.0.0.1:5/images.test__5000/app:1
#5 [2/2] RUN make
#5 0.412 ERROR: no rule for café
#5 ERROR: process "/bin/sh -c make" did not complete successfully: exit code: 2
------
 > [2/2] RUN make:
0.401 entering /app
0.412 ERROR: no rule for café
------
Dockerfile:7
--------------------
   7 | >>> RUN make
--------------------
ERROR: failed to solve: process "/bin/sh -c make" did not complete successfully: exit code: 2
`

func TestAFailureGivesItsFileLineAndOutputHoweverItArrives(t *testing.T) {
	wantLog := strings.NewReplacer("192.0.0.1:5/images.test__5000", "images.test:5000", "Dockerfile:7", "ci/api.Dockerfile:7")
	const want = `ci/api.Dockerfile:7: process "/bin/sh -c make" did not complete successfully: exit code: 2; ` +
		"its last output:\nentering /app\nERROR: no rule for café"
	property.Check(t, func(r *rapid.T) {
		log := &textLog{}
		progress := &transcript{log: log, file: "ci/api.Dockerfile"}
		for rest := failedBuild; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(r, "bytes")
			if err := progress.write(core.Stderr, []byte(rest[:n])); err != nil {
				r.Fatal(err)
			}
			rest = rest[n:]
		}
		if err := progress.failure(1); err.Error() != want || log.String() != wantLog.Replace(failedBuild) {
			r.Fatalf("got %q, and the log:\n%s", err, log)
		}
	})
}

func TestALineWithNoEndIsNotHeld(t *testing.T) {
	log := &textLog{}
	progress := &transcript{log: log, file: "Dockerfile"}
	for range 100 {
		if err := progress.write(core.Stderr, []byte(strings.Repeat("x", 1024))); err != nil {
			t.Fatal(err)
		}
	}
	if held := 100*1024 - strings.Count(log.String(), "x"); held >= maxLineBytes {
		t.Errorf("%d bytes are held", held)
	}
}
