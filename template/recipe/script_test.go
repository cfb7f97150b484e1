package recipe_test

import (
	"os/exec"
	"testing"

	"emberbox/core"
	"emberbox/template/recipe"
)

func TestAStepStopsAtTheFirstLineThatFails(t *testing.T) {
	for run, passes := range map[string]bool{
		"true\nfalse\ntrue":                false,
		"# a comment\nfalse\ntrue":         false,
		"true\nfalse || true\ntrue":        true,
		"set +e\nfalse\ntrue":              true,
		"false; true":                      true,
		"cat <<END\nfalse\nEND\ntest -n 1": true,
	} {
		argv := core.Shell(recipe.Script(run)).Argv
		if err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).Run(); (err == nil) != passes {
			t.Errorf("%q: %v", run, err)
		}
	}
}
