package failfast_test

import (
	"os/exec"
	"testing"

	"emberbox/internal/failfast"
)

// Each command prints "ok", and then fails or does not.
var commands = map[string]bool{
	"echo ok":                                   true,
	"echo ok; false":                            false,
	"echo ok && false && true":                  false,
	"echo ok; false || true":                    true,
	"echo ok; false || false":                   false,
	"echo ok; ! true":                           false,
	"echo ok # é; false":                        true,
	"# a comment\n\necho ok;":                   true,
	"echo \\\n  ok &&\n  false":                 false,
	"echo ok \\\n":                              true,
	"echo ok\\\n":                               true,
	"echo `echo ok`":                            true,
	"A='é\n'; echo ok >&1":                      true,
	"cat <<END\nok\nEND":                        true,
	"cat <<'END' | cat && false\nok\nEND":       false,
	"true && cat <<-END; false\n\tok\n\tEND":    false,
	"f() { false; }\necho ok":                   true,
	"false &\necho ok":                          true,
	"if true; then\n  echo ok\n  false\nfi":     false,
	"if false; then\n  false\nfi\necho ok":      true,
	"while read a; do echo $a; done <<E\nok\nE": true,
}

func TestAShellStopsAtTheFirstCommandThatFails(t *testing.T) {
	for first, firstPasses := range commands {
		for second, secondPasses := range commands {
			script := failfast.Script(first + "\n" + second + "\necho done")
			want := "ok\nok\ndone\n"
			if !firstPasses {
				want = "ok\n"
			} else if !secondPasses {
				want = "ok\nok\n"
			}
			output, err := exec.CommandContext(t.Context(), "/bin/sh", "-c", script).CombinedOutput()
			if string(output) != want || (err == nil) != (firstPasses && secondPasses) {
				t.Fatalf("%q printed %q: %v", script, output, err)
			}
			if again := failfast.Script(script); again != script {
				t.Fatalf("%q became %q", script, again)
			}
		}
	}
}

func TestSomeScriptsStayAsTheyAre(t *testing.T) {
	for _, script := range []string{
		"false; true", "# only\n# comments", "a &&\n  b", "set +e\na\nb", "set -euo pipefail\na\nb", "(set -o errexit; a)\nb",
		"a || exit 3\nb", "a\nif b",
	} {
		if got := failfast.Script(script); got != script {
			t.Errorf("%q became %q", script, got)
		}
	}
}
