package builds

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/template/recipe"
)

const someHash = "0123456789abcdef0123"

func TestInstructionsBecomeSteps(t *testing.T) {
	parent := core.Template{Name: "app", Owner: core.TeamTemplate}
	parent.Ready.Product.Defaults = core.Defaults{User: "dev", Dir: "/srv"}
	for _, c := range []struct{ given, want string }{
		{`{"type": "RUN", "args": ["a && b"]}`, "run exec bash -c 'a && b'"},
		{`{"type": "RUN", "args": ["a", "root"]}`, "user root; run exec bash -c a; user dev"},
		{`{"type": "ENV", "args": ["A", "1", "B", "2"]}`, "env A; env B"},
		{`{"type": "USER", "args": ["root"]}`, "user root"},
		{`{"type": "COPY", "args": ["./src/", "to", "", ""]}`, "copy 0123456789abcdef/src to to"},
		{`{"type": "COPY", "args": ["src/**/*.py", "to/", "dev:dev", "0755"]}`, "copy 0123456789abcdef0755/src to to/"},
		{`{"type": "COPY", "args": ["*.json", "."]}`, "copy 0123456789abcdef to ."},
		{`{"type": "COPY", "args": ["a", "b", "dev:staff"]}`, "instruction 1: Emberbox does not support E2B's COPY for a group"},
		{`{"type": "COPY", "args": ["a", "b", "", "rwx"]}`, "instruction 1: a COPY's mode must be octal"},
		{`{"type": "ENV", "args": ["A"]}`, "instruction 1: ENV needs a value"},
		{`{"type": "VOLUME"}`, `instruction 1: Emberbox does not support E2B's instruction "VOLUME"`},
	} {
		step := instruction{FilesHash: someHash}
		if err := json.Unmarshal([]byte(c.given), &step); err != nil {
			t.Fatal(err)
		}
		translated, err := translate(instructions{Steps: []instruction{step}}, parent)
		if err != nil && !strings.HasPrefix(err.Error(), c.want) || err == nil && describe(translated) != c.want {
			t.Errorf("%s: got %q, %v", c.given, describe(translated), err)
		}
	}
}

func describe(t translation) string {
	var lines []string
	for _, step := range t.spec.Steps {
		lines = append(lines, recipe.Describe(step))
	}
	return strings.Join(lines, "; ")
}

func TestWorkHappensAtHomeUntilAWorkdir(t *testing.T) {
	steps := []instruction{
		{Type: "USER", Args: []string{"root"}}, {Type: "WORKDIR", Args: []string{"/app"}}, {Type: "USER", Args: []string{"user"}},
	}
	translated, err := translate(instructions{FromImage: "debian", Steps: steps}, core.Template{})
	const want = "user user; workdir /home/user; user root; workdir /root; workdir /app; user user"
	if got := describe(translated); err != nil || got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACopyTakesOnlyItsOwnUpload(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		source := rapid.StringMatching(`([a.*/\[{?]|\.\./){0,12}`).Draw(t, "source")
		var made translation
		if err := made.copy(instruction{Args: []string{source, "."}, FilesHash: someHash}); err != nil {
			t.Fatal(err)
		}
		from := made.spec.Steps[0].Copy.From
		rest, err := filepath.Rel(made.uploads[0].dir, from)
		if err != nil || !filepath.IsLocal(rest) || strings.ContainsAny(from, "*?[") {
			t.Fatalf("it copies %q", from)
		}
	})
}
