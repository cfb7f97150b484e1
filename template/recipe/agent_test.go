package recipe

import (
	"fmt"
	"testing"

	"emberbox/agents"
)

func TestWhatAnAgentAsksOfAnImage(t *testing.T) {
	for _, row := range []struct {
		agent string
		musl  bool
		want  string
	}{
		{"claude-code", false, "[wanted bash git -- ca-certificates sudo] map[]"},
		{"claude-code", true, "[wanted bash git libgcc libstdc++ -- ca-certificates sudo ripgrep] map[USE_BUILTIN_RIPGREP:0]"},
		{"opencode", true, "[wanted bash git libgcc libstdc++ -- ca-certificates sudo ripgrep] map[]"},
	} {
		kind, _ := agents.Find(row.agent)
		wants := wantsOf(kind, row.musl)
		if got := fmt.Sprint(wants.arguments(), wants.env); got != row.want {
			t.Errorf("%s, musl %v: got %s, want %s", row.agent, row.musl, got, row.want)
		}
	}
}
