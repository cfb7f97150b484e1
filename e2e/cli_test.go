package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// terminal runs the CLI as the server's operator, with no set-up.
type terminal struct {
	t      *testing.T
	server *server
	stdin  string
	env    []string
}

func newTerminal(t *testing.T) terminal {
	s := shared(t)
	t.Cleanup(func() {
		c := s.client(t)
		for _, b := range c.list("") {
			c.call("DELETE", b.path(""), nil)
		}
	})
	return terminal{t: t, server: s}
}

func (term terminal) try(args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := term.server.command(args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, term.env...), &out, &errs
	if term.stdin != "" {
		cmd.Stdin = strings.NewReader(term.stdin)
	}
	_ = cmd.Run()
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (term terminal) run(args ...string) string {
	term.t.Helper()
	stdout, stderr, code := term.try(args...)
	if code != 0 {
		term.t.Fatalf("emberbox %q: exit %d: %s", args, code, stderr)
	}
	return stdout
}

func (term terminal) prints(want string, args ...string) {
	term.t.Helper()
	if got := term.run(args...); !strings.Contains(got, want) {
		term.t.Errorf("emberbox %q printed %q, want %q in it", args, got, want)
	}
}

func (term terminal) fails(code int, cause string, args ...string) {
	term.t.Helper()
	if stdout, stderr, got := term.try(args...); got != code || !strings.Contains(stderr, cause) || stdout != "" {
		term.t.Errorf("emberbox %q: exit %d, stdout %q, stderr %q; want exit %d naming %q", args, got, stdout, stderr, code, cause)
	}
}

func jsonOf[T any](term terminal, args ...string) (value T) {
	term.t.Helper()
	must(term.t, json.Unmarshal([]byte(term.run(append(args, "--json")...)), &value))
	return value
}

func (term terminal) create(args ...string) box {
	return jsonOf[box](term, append([]string{"create", "--memory", "256m", "--disk", "2 GiB"}, args...)...)
}

func TestTheReadmesFirstSandbox(t *testing.T) {
	term := newTerminal(t)
	const page = "curl -sI --retry 300 --retry-connrefused --retry-delay 1 127.0.0.1:3000"
	term.prints("active", "create", "demo")
	term.run("exec", "demo", "--", "sh", "-c", "python3 -m http.server 3000 >/dev/null 2>&1 &")
	forks := jsonOf[[]box](term, "fork", "demo", "--count", "3")
	if len(forks) != 3 {
		t.Fatalf("got %d forks", len(forks))
	}
	for _, fork := range forks {
		term.prints("200 OK", "exec", fork.Name, "--", page)
		term.run("rm", fork.ID)
	}
	term.prints("paused demo", "pause", "demo")
	term.prints("paused", "ls")
	term.prints("resumed demo", "resume", "demo")
	term.prints("200 OK", "exec", "demo", "--", page)
	if info, err := os.Stat(term.server.configPath()); err != nil || info.Mode() != 0o600 {
		t.Errorf("the config is %v, %v", info, err)
	}
}

func TestCLIExec(t *testing.T) {
	term := newTerminal(t)
	term.create("box", "-e", "A=1,2=3")
	term.run("pause", "box")
	term.env = []string{"MINE=here"}
	term.prints("1,2=3 here user /tmp", "exec", "box", "-e", "MINE", "-u", "user", "-w", "/tmp", "--", "echo $A $MINE $(id -un) $PWD")
	term.prints("--json", "exec", "box", "--", "echo", "--json")
	term.run("exec", "box", "cat")
	term.fails(42, "oops", "exec", "box", "--", "echo oops >&2; exit 42")
	term.fails(124, "ran out of time", "exec", "box", "--timeout", "1", "--", "sleep", "999")
	term.fails(125, "emberbox ls", "exec", "nowhere", "true")
	term.fails(125, "UTF-8", "exec", "box", "--", "echo", "\xff")

	term.stdin = strings.Repeat("\xff\x00\r\n", 1<<20)
	if term.run("exec", "box", "cat") != term.stdin {
		t.Error("stdin came back changed")
	}
	term.prints("\xff", "exec", "box", "--", "head", "-c", "1")

	cmd := term.server.command("exec", "box", "--", `trap 'echo caught; exit 9' INT; echo ready; while sleep 0.1; do :; done`)
	stdout, err := cmd.StdoutPipe()
	must(t, err, cmd.Start())
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	must(t, cmd.Process.Signal(syscall.SIGINT))
	lines.Scan()
	if _ = cmd.Wait(); lines.Text() != "caught" || cmd.ProcessState.ExitCode() != 9 {
		t.Errorf("after Ctrl-C: %q, %v", lines.Text(), cmd.ProcessState)
	}
}

func TestCLINamesAndSnapshots(t *testing.T) {
	term := newTerminal(t)
	first, second := term.create("twin", "-m", "n=1"), term.create("twin")
	term.fails(1, first.ID, "pause", "twin")
	term.fails(1, second.ID, "pause", "twin")
	if found := jsonOf[[]box](term, "ls", "-m", "n=1", "--status", "Active"); len(found) != 1 || found[0].ID != first.ID {
		t.Errorf("the filter found %+v", found)
	}
	term.run("rm", strings.ToUpper(second.ID))
	term.prints("metadata.n", "inspect", " TWIN ")
	term.prints("twin\tactive", "__complete", "exec", "")
	term.prints("_emberbox", "completion", "bash")

	term.run("exec", "twin", "--", "touch /dev/shm/mark")
	term.run("snapshot", "twin", "--name", "marked")
	term.prints("marked", "snapshot", "ls", "twin")
	term.run("rm", "twin")
	fork := jsonOf[[]box](term, "fork", "--snapshot", "marked")[0]
	term.run("create", "named", "--snapshot", "marked")
	term.prints("deleted marked", "snapshot", "rm", "marked")
	term.prints("mark", "exec", fork.Name, "--", "ls /dev/shm")
	term.prints("mark", "exec", "named", "--", "ls /dev/shm")
}

func TestCLICopy(t *testing.T) {
	term := newTerminal(t)
	term.create("box")
	local := t.TempDir()
	shell := func(text string) {
		t.Helper()
		cmd := exec.Command("sh", "-ec", text)
		cmd.Dir = local
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", text, err, out)
		}
	}
	shell(`mkdir -p app/empty out; printf 'echo hi' >app/run; chmod 750 app/run; ln -s run app/link; echo odd >"app/$(printf 'caf\351 x')"`)
	term.run("cp", filepath.Join(local, "app"), "box:/workspace")
	term.run("cp", filepath.Join(local, "app/run"), "box:new/")
	term.prints("hi\nhi\nrun", "exec", "box", "--", "/workspace/app/link; /home/user/new/run; readlink /workspace/app/link")

	term.run("cp", "box:/workspace/app", filepath.Join(local, "out"))
	term.run("cp", "box:/workspace/app/.", filepath.Join(local, "flat"))
	term.run("cp", "box:new/run", filepath.Join(local, "one"))
	shell(`diff -r --no-dereference app out/app; diff -r --no-dereference app flat; cmp app/run one; test "$(stat -c %a one flat/run | uniq)" = 750`)
	term.fails(1, "does not exist", "cp", "box:/nowhere", local)
	term.fails(1, "SANDBOX:PATH", "cp", "a", "b")
}

func TestCLIErrorsSayWhatToDo(t *testing.T) {
	term := newTerminal(t)
	term.fails(1, "512M", "create", "--memory", "lots")
	term.fails(1, "between 256 and", "create", "--memory", "2")
	term.fails(1, "usage: emberbox exec", "exec", "only-a-name")
	term.fails(1, "auto, firecracker or qemu", "setup", "--driver", "docker")
	term.fails(1, "--listen", "serve", "--listen", strings.TrimPrefix(term.server.url, "http://"))
	term.prints("emberbox", "version")
	term.prints("namespaces, tap devices and nftables work", "doctor")
	if report, _, code := term.try("doctor", "--data", filepath.Join(t.TempDir(), "new")); code != 1 || !strings.Contains(report, "sudo emberbox setup") {
		t.Errorf("the doctor of a new directory gave %d: %s", code, report)
	}

	for env, cause := range map[string]string{
		"EMBERBOX_API_KEY=wrong":                               "does not know that API key",
		"EMBERBOX_URL=localhost:8080":                          "http://",
		"EMBERBOX_URL=http://127.0.0.1:1":                      "set EMBERBOX_API_KEY",
		"EMBERBOX_URL=http://127.0.0.1:1 EMBERBOX_API_KEY=any": "make run",
	} {
		term.env = strings.Fields(env)
		term.fails(1, cause, "ls")
	}
	term.env = []string{"HOME=/nowhere", "EMBERBOX_URL= " + strings.ToUpper(term.server.url) + "/", "EMBERBOX_API_KEY=" + bootstrapKey + "\r\n"}
	term.prints("[]", "ls", "--json")
	term.env = []string{"EMBERBOX_BOOTSTRAP_KEY=short"}
	term.fails(1, "at least 16", "serve")

	program, err := os.Open(term.server.command().Path)
	must(t, err)
	defer program.Close()
	// The program's directory is closed to other users, so it is run by descriptor.
	cmd := exec.Command("/proc/self/fd/3", "serve", "--listen", "127.0.0.1:0")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{program}, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "with sudo") {
		t.Errorf("serve without root gave %v: %s", err, out)
	}
}
