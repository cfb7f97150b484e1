package quick

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"emberbox/cmd/internal/cli"
	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/core"
)

func TestSSHConfigAndItsUndo(t *testing.T) {
	s := start(t)
	home := t.TempDir()
	sh := func(script string) string {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v: %s", script, err, output)
		}
		return string(output)
	}
	configDir := filepath.Join(home, "App Support")
	run := func(key string, args ...string) (code int) {
		env := map[string]string{"HOME": home, "EMBERBOX_URL": s.BaseURL, "EMBERBOX_API_KEY": key}
		var output strings.Builder
		console := command.Console{Env: env, ConfigDir: configDir, Stdout: &output, Stderr: &output}
		return cli.Run(t.Context(), "test", args, console)
	}
	sh(`mkdir .ssh dotfiles 'App Support' 'App Support/emberbox'; ln -s ../dotfiles/ssh .ssh/config
		printf 'Port 2222\nHost *\n  ForwardAgent yes\n  User me' >dotfiles/ssh; chmod 640 dotfiles/ssh`)
	const everything = `find . -printf '%p %y %m\n' | sort; cat .ssh/config`
	before := sh(everything)

	if run("wrong", "ssh-config") == 0 || sh(everything) != before {
		t.Error("a wrong key was saved")
	}
	for range 2 {
		if run(bootstrapKey, "ssh-config") != 0 {
			t.Fatal("ssh-config failed")
		}
	}
	const settings = `ssh -F .ssh/config -TG $host | grep -E '^(user|port|forwardagent|hostkeyalias) ' | sort | xargs`
	for script, want := range map[string]string{
		"host=demo.emberbox; " + settings:                      "forwardagent no hostkeyalias emberbox port 2222 user default\n",
		"host=work; " + settings:                               "forwardagent yes port 2222 user me\n",
		"grep -c Include dotfiles/ssh":                         "1\n",
		"grep -rlZ " + bootstrapKey + " | xargs -0 stat -c %a": "600\n",
	} {
		if got := sh(script); got != want {
			t.Errorf("%s printed %q, want %q", script, got, want)
		}
	}

	// The CLI's own config needs no copy.
	must(t, client.Config{URL: s.BaseURL, APIKey: bootstrapKey}.Write(client.ConfigPath(configDir)))
	if run("", "ssh-config") != 0 || sh("grep -rl "+bootstrapKey) != "App Support/emberbox/config.json\n" {
		t.Error("the key is kept twice")
	}
	must(t, os.Remove(client.ConfigPath(configDir)))

	for range 2 {
		if run("", "ssh-config", "--undo") != 0 || sh(everything) != before {
			t.Errorf("the undo left:\n%s\nwant:\n%s", sh(everything), before)
		}
	}
}

func TestSSHMistakesSayWhatToDo(t *testing.T) {
	c := start(t).cli()
	c.Fails(255, "emberbox ls", "ssh", "nowhere")
	c.Fails(255, "the sandbox comes first", "ssh", "-L", "80:localhost:80", "demo")
	c.Fails(1, "set HOME", "ssh-config")
	c.Prints("[USER@]SANDBOX", "ssh", "--help")
}

func TestTheOverviewLeadsToAnEditor(t *testing.T) {
	s := start(t)
	b := s.withRepo("two words", core.Paused, func(sb *core.Sandbox) { sb.Origin.Repo.Dir = `/workspace/a "b"?c#d` })
	member := s.person("member")
	member.Page(b.Path("")).Says(200, `href="vscode://vscode-remote/ssh-remote+`+b.ID+`.emberbox/workspace/a%20%22b%22%3Fc%23d"`)
	if copied := samples(member, b.Path("")); !slices.Contains(copied, "emberbox ssh "+b.ID) {
		t.Errorf("the page copies %q", copied)
	}
	omits(s.person("viewer").Page(b.Path("")), "Open in VS Code", "emberbox ssh")
}
