package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// withShellAgent adds the flags for a small sandbox whose agent is shellAgent.
func withShellAgent(args ...string) []string {
	return append(args, "--agent-command", "/bin/sh -c '{prompt}'", "--memory", "256", "--disk", "2G", "--vcpu", "1")
}

func TestCLIRun(t *testing.T) {
	cli := newOperator(t)
	const work = `printf '%s\n' '{"type":"tool_call","tool":"Bash","text":"make test"}' ` +
		`'{"type":"tool_result","text":"a\nb\u001b[2J\nc\nd\ne\nf\ng"}' \
		'{"type":"usage","usage":{"input_tokens":1000,"output_tokens":234,"cost_usd":0.5}}'; ` +
		`printf '\033]0;title\007all \302\233done\n'`
	queued := jsonOf[run](cli, withShellAgent("run", work, "--name", "coder", "--detach", "--allow", "good.test")...)
	stdout, stderr, code := cli.Try("attach", "coder")
	t.Log(stderr)
	_, shown, _ := strings.Cut(stderr, "> Bash")
	if code != 0 || stdout != "all done\n" || !strings.HasSuffix(shown, ", 1,234 tokens, $0.50\n") ||
		!strings.HasPrefix(shown, " make test\n    a\n    b\n    c\n    d\n    … 3 more lines\n"+
			"Run "+queued.ID[:8]+" succeeded") {
		t.Fatalf("attach gave %d and %q", code, stdout)
	}
	var types []string
	for line := range strings.Lines(cli.Run("attach", "coder", strings.ToUpper(queued.ID[:4]), "--json")) {
		var event runEvent
		must(t, json.Unmarshal([]byte(line), &event))
		if types = append(types, event.Type); strings.ContainsAny(line, "\x1b\u009b") {
			t.Errorf("an event has a control in it: %q", line)
		}
	}
	if !slices.Equal(types, []string{"tool_call", "tool_result", "usage", "text", "end"}) {
		t.Errorf("the events are %v", types)
	}

	config := filepath.Join(t.TempDir(), ".mcp.json")
	must(t, os.WriteFile(config, []byte(`{"mcpServers": {"docs": {"type": "http", "url": "https://good.test"}}}`), 0o600))
	piped := cli
	piped.Stdin = "echo $0 $1 $EMBERBOX_MODEL\r\necho $EMBERBOX_MCP_SERVERS\r\n"
	piped.Prints("-x y big\n"+`{"docs":{"url":"https://good.test"}}`,
		"run", "coder", "-", "--model", "big", "--mcp-config", config, "--", "-x", "y")
	cli.Fails(1, "exited with code 3", "run", "coder", "exit 3")
	cli.Fails(1, "budget of 1s", "run", "coder", "sleep 999", "--max-time", "1s")
	if _, stderr, code := cli.Try("run", "coder", work+"; sleep 999", "--max-tokens", "1k"); code != 1 ||
		!strings.Contains(stderr, "budget of 1000 tokens") {
		t.Errorf("a run over its budget gave %d: %s", code, stderr)
	}

	cli.Fails(1, "the prompt is missing", "run", "coder", "--agent", "codex")
	cli.Fails(1, "the prompt is missing", "run", "coder", "--", "fix it")
	cli.Fails(1, "the agent of coder is /bin/sh", "run", "coder", "true", "--agent", "codex")
	cli.Fails(1, "--image is for a new sandbox", "run", "coder", "true", "--image", "alpine")
	cli.Fails(1, "leave out --continue", "run", "coder", "--continue", "now add tests")
	cli.Fails(1, "nothing to cancel", "cancel", "coder")
	cli.Fails(1, "emberbox runs", "attach", "coder", "zz")
	cli.Prints("$0.50", "runs", jsonOf[box](cli, "inspect", "coder").ID[:8])
	cli.Prints("/bin/sh -c", "inspect", "coder")
	t.Log(cli.Run("runs", "coder"), cli.Run("inspect", "coder"), cli.Run("ls"), cli.Run("template", "ls", "-a"))
}

func TestCLIRunNeedsNoClient(t *testing.T) {
	cli := newOperator(t)
	first := cli.watch(withShellAgent("run", "--name", "coder", "\necho one; until test -e go; do sleep 0.1; done; echo two")...)
	first.says("Created sandbox coder")
	first.interrupt("emberbox attach ")
	// It gives the id if it had yet to check that the name is unique.
	wayBack := regexp.MustCompile(`emberbox attach (coder|` + jsonOf[box](cli, "inspect", "coder").ID[:8] + `)\b`)
	if !wayBack.MatchString(first.stderr.String()) {
		t.Errorf("the way back names another sandbox: %s", first.stderr.String())
	}
	second := cli.watch("attach", "coder")
	second.says("one\n")
	second.interrupt("emberbox attach coder")
	attached := cli.watch("attach", "coder")
	eventually(t, "the run speaks", func() bool { return attached.stdout.String() != "" })

	waiting := jsonOf[run](cli, "run", "coder", "echo never", "--detach")
	cli.Prints("cancelled", "cancel", "coder", waiting.ID[:8])
	kept, stopped := jsonOf[[]box](cli, "fork", "coder", "--keep-run")[0], jsonOf[[]box](cli, "fork", "coder")[0]
	cli.Prints("running", "runs", kept.Name)
	cli.Prints("cancelled", "cancel", kept.Name)
	cli.Run("exec", stopped.Name, "--", "touch go")
	cli.Prints("one\ntwo\n", "run", stopped.Name, "--continue")
	cli.Fails(1, "no unfinished run", "run", stopped.Name, "--continue")

	cli.Run("pause", "coder")
	cli.server.kill()
	attached.says("waiting for the server")
	cli.server.start(t)
	cli.Run("exec", "coder", "--", "touch go")
	if attached.ends(0, "succeeded"); attached.stdout.String() != "one\ntwo\n" {
		t.Errorf("attach printed %q", attached.stdout.String())
	}
	cli.Run("run", "coder", "true", "--pause-when-done")
	eventually(t, "it is paused", func() bool { return jsonOf[box](cli, "inspect", "coder").Status == "paused" })
}

func TestCLIRunMistakesLeaveNoSandbox(t *testing.T) {
	cli := newOperator(t)
	cli.Fails(1, "has no agent; add --agent. No sandbox was kept",
		"run", "fix it", "--template", "base", "--memory", "256", "--disk", "2G")
	cli.Fails(1, "check the name and the tag", "run", "fix it", "--agent-command", "x", "--image", registryHost+"/cli/nothing")
	cli.Prints("[]", "ls", "--json")
}

func TestCLIGivesAgentsTheirKeys(t *testing.T) {
	cli := newOperator(t)
	// Nothing here waits for the build, so an image that no agent could be added to will do.
	image := tinyImage(t, "cli/keys:1", v1.Config{})
	t.Cleanup(func() {
		cli.Try("secret", "rm", "cli-work", "cli-home")
		for _, cached := range jsonOf[[]template](cli, "template", "ls", "--all") {
			if strings.HasPrefix(cached.Title, image) {
				cli.dropsTemplate(cached.Name)
			}
		}
	})
	ask := []string{
		"run", "fix it", "--agent", "codex", "--image", image,
		"--name", "coder", "--allow", "good.test", "--memory", "256", "--detach",
	}
	cli.Stdin = "sk-0123456789abcdef\n"
	cli.Run("secret", "set", "cli-work", "--provider", "openai")
	cli.Run("secret", "set", "cli-home", "--provider", "openai")
	cli.Fails(1, "with --secret NAME. No sandbox was kept", ask...)
	cli.Prints("[]", "ls", "--json")

	cli.Prints("openai (default)", "secret", "set", "cli-home", "--default")
	cli.Prints("openai (default)", "secret", "default", "cli-work")
	if list := cli.Run("secret", "ls"); strings.Count(list, "(default)") != 1 {
		t.Errorf("the secrets are\n%s", list)
	}
	cli.Prints("queued", ask...)
	shown := cli.Run("inspect", "coder")
	for _, want := range []string{image, "codex", "OPENAI_API_KEY=cli-work", "https://api.openai.com (for the agent's model)"} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %q in\n%s", want, shown)
		}
	}
}
