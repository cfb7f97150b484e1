package recipe

import (
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/template/buildcontext"
)

func TestVariablesCannotGrowWithoutEnd(t *testing.T) {
	w := &Workshop{Defaults: core.Defaults{Env: map[string]string{"A": strings.Repeat("a", 100_000)}}}
	step := core.Step{Env: &core.StepEnv{Key: "B", Value: strings.Repeat("$A", 10_000)}}
	err := w.Do(t.Context(), 0, step, buildcontext.Selection{})
	if core.CodeOf(err) != core.StepFailed || w.Defaults.Bytes() > 2*core.MaxDefaultsBytes {
		t.Errorf("got %v, with %d bytes", err, w.Defaults.Bytes())
	}
}
