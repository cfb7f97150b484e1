package quick

import (
	"strings"
	"testing"

	"emberbox/cmd/internal/cli"
	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/testenv/apitest"
)

// cli runs commands in this process, as an owner of the first team.
func (s *server) cli() apitest.CLI {
	exec := func(stdin string, env, args []string) (stdout, stderr string, code int) {
		variables := map[string]string{"EMBERBOX_URL": s.BaseURL, "EMBERBOX_API_KEY": bootstrapKey}
		for _, pair := range env {
			name, value, _ := strings.Cut(pair, "=")
			variables[name] = value
		}
		var out, errs strings.Builder
		console := command.Console{Env: variables, Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &errs}
		code = cli.Run(s.t.Context(), "test", args, console)
		return out.String(), errs.String(), code
	}
	return apitest.CLI{T: s.t, Exec: exec}
}

func piped(text string, to apitest.CLI) apitest.CLI {
	to.Stdin = text
	return to
}

func withKey(key string, as apitest.CLI) apitest.CLI {
	as.Env = []string{"EMBERBOX_API_KEY=" + key}
	return as
}

func TestCLIErrorsSayWhatToDo(t *testing.T) {
	s := start(t)
	c := s.cli()
	c.Fails(1, "512M", "create", "--memory", "lots")
	c.Fails(1, "--memory must be between 256 MiB and", "create", "--memory", "2")
	c.Fails(1, "usage: emberbox exec", "exec", "only-a-name")
	c.Fails(125, "emberbox ls", "exec", "nowhere", "true")
	c.Fails(1, "SANDBOX:PATH", "cp", "a", "b")
	c.Prints("emberbox", "version")
	for env, cause := range map[string]string{
		"EMBERBOX_API_KEY=wrong":      "does not know that API key",
		"EMBERBOX_API_KEY=":           "set EMBERBOX_API_KEY",
		"EMBERBOX_URL=localhost:8080": "http://",
	} {
		c.Env = []string{env}
		c.Fails(1, cause, "ls")
	}
	c.Env = []string{"EMBERBOX_URL= " + strings.ToUpper(s.BaseURL) + "/", "EMBERBOX_API_KEY=" + bootstrapKey + "\r\n"}
	c.Prints("[]", "ls", "--json")
}

func TestCLIFindsSandboxesByName(t *testing.T) {
	s := start(t)
	c := s.cli()
	first := s.paused(object{"name": "twin", "metadata": object{"n": "1"}})
	second := s.paused(object{"name": "twin"})
	s.seed(s.Client, core.Failed, object{"metadata": object{"n": "1"}})
	c.Fails(1, first.ID, "resume", "twin")
	c.Fails(1, second.ID, "resume", "twin")
	found := apitest.JSONOf[[]apitest.Sandbox](c, "ls", "-m", "n=1", "--status", "Paused")
	if len(found) != 1 || found[0].ID != first.ID {
		t.Errorf("the filter found %+v", found)
	}
	c.Run("rm", strings.ToUpper(second.ID))
	c.Prints("label", "inspect", " TWIN ")
	c.Prints("twin\tpaused", "__complete", "exec", "")
	c.Prints("_emberbox", "completion", "bash")
}

func TestCLITemplateMistakes(t *testing.T) {
	c := start(t).cli()
	c.Prints("on first use", "template", "ls", "--all")
	c.Prints("emberbox/codex\t", "__complete", "create", "--template", "")
	c.Fails(1, "--from IMAGE", "template", "build", "new")
	c.Fails(1, "what it starts from", "template", "build", "new", "--run", "true")
	c.Fails(1, "after the --user", "template", "build", "new", "--from", "alpine", "--sudo")
	c.Fails(1, "are the system's", "template", "build", "emberbox/codex", "--from", "alpine")
	c.Fails(1, "docker save", "template", "build", "new", "--archive", "doc.go")
	c.Fails(1, "has had no build", "template", "logs", "node-22")
	c.Fails(1, "emberbox template ls", "template", "rm", "new")
	piped(`{"from": "alpine", "stepz": []}`, c).Fails(1, `stdin: unknown field "stepz"`, "template", "build", "new", "-f", "-")
}

func TestCLIRunMistakes(t *testing.T) {
	c := start(t).cli()
	c.Fails(1, "in quotes", "run", "--agent", "codex", "fix", "the", "tests")
	c.Fails(1, "in quotes", "run", "--agent", "codex", "fix", "tests")
	c.Fails(1, "give a prompt", "run", "--agent", "codex")
	c.Fails(1, "prompt is required", "run", "--agent", "codex", "-")
	c.Fails(1, "choose an agent", "run", "fix it")
	c.Fails(1, "choose claude-code", "run", "fix it", "--agent", "clod")
	c.Fails(1, "more than 0", "run", "fix it", "--agent", "codex", "--max-cost", "0")
	c.Fails(1, "--model needs", "create", "--model", "big")
	c.Prints("[]", "ls", "--json")
}

func TestCLIKeysAndShares(t *testing.T) {
	s := start(t)
	owner, b := s.cli(), s.paused(object{"name": "to-share"})
	admin := withKey(owner.Run("key", "create", "cli-admin", "--role", "Admin", "--expires", "1h"), owner)
	agent := withKey(admin.Run("key", "create", "cli-agent", "--allow", "good.test"), owner)
	owner.Prints("member, restricted", "key", "ls")
	agent.Fails(1, "no sandbox", "inspect", b.ID)
	owner.Prints("cli-agent", "share", "to-share", "CLI-Agent")
	agent.Prints("to-share", "ls")

	rotated := withKey(admin.Run("key", "rotate", "cli-agent"), owner)
	agent.Fails(1, "does not know", "ls")
	rotated.Prints(b.ID, "inspect", "to-share")
	owner.Run("unshare", "to-share", "cli-agent")
	if listed := owner.Run("share", "to-share"); strings.Contains(listed, "cli-agent") {
		t.Errorf("it is still shared: %s", listed)
	}

	owner.Fails(1, `the member key "cli-agent"`, "key", "rm", "cli-admin")
	rotated.Run("ls")
	owner.Prints("revoked cli-admin", "key", "rm", "cli-admin", "--yes")
	rotated.Fails(1, "does not know", "ls")
}
