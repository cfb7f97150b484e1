package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"emberbox/core"
)

func TestSlowCLIForksAndPausesARunningServer(t *testing.T) {
	cli := private(t, 20*core.GiB).operator(t)
	const page = "curl -sI 127.0.0.1:3000"
	cli.Prints("active", "create", "demo")
	cli.Run("start", "demo", "--port", "3000", "--", "python3", "-m", "http.server", "3000")
	cli.Prints("https://3000-", "preview", "demo", "3000")
	cli.Run("network", "allow", "demo", "github.com")
	forks := jsonOf[[]box](cli, "fork", "demo", "--count", "3")
	if len(forks) != 3 {
		t.Fatalf("got %d forks", len(forks))
	}
	for _, fork := range forks {
		cli.Prints("200 OK", "exec", fork.Name, "--", page)
		cli.Run("rm", fork.ID)
	}
	cli.Prints("paused demo", "pause", "demo")
	cli.Prints("paused", "ls")
	cli.Prints("resumed demo", "resume", "demo")
	cli.Prints("200 OK", "exec", "demo", "--", page)
	if info, err := os.Stat(cli.server.configPath()); err != nil || info.Mode() != 0o600 {
		t.Errorf("the config is %v, %v", info, err)
	}
}

func TestCLIExec(t *testing.T) {
	cli := newOperator(t)
	cli.create("box", "-e", "A=1,2=3")
	cli.Run("pause", "box")
	cli.Env = []string{"MINE=here"}
	cli.Prints("1,2=3 here user /tmp",
		"exec", "box", "-e", "MINE", "-u", "user", "-w", "/tmp", "--", "echo $A $MINE $(id -un) $PWD")
	cli.Prints("--json", "exec", "box", "--", "echo", "--json")
	cli.Run("exec", "box", "cat")
	cli.Fails(42, "oops", "exec", "box", "--", "echo oops >&2; exit 42")
	cli.Fails(124, "ran out of time", "exec", "box", "--timeout", "1", "--", "sleep", "999")
	cli.Fails(125, "UTF-8", "exec", "box", "--", "echo", "\xff")

	cli.Stdin = strings.Repeat("\xff\x00\r\n", 1<<20)
	if cli.Run("exec", "box", "cat") != cli.Stdin {
		t.Error("stdin came back changed")
	}
	cli.Prints("\xff", "exec", "box", "--", "head", "-c", "1")

	cmd := cli.server.command("exec", "box", "--", `trap 'echo caught; exit 9' INT; echo ready; while sleep 0.1; do :; done`)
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

func TestCLISnapshots(t *testing.T) {
	cli := newOperator(t)
	cli.create("source")
	cli.Run("exec", "source", "--", "touch /dev/shm/mark")
	cli.Run("snapshot", "source", "--name", "marked")
	cli.Prints("marked", "snapshot", "ls", "source")
	cli.Run("rm", "source")
	fork := jsonOf[[]box](cli, "fork", "--snapshot", "marked")[0]
	cli.Run("create", "named", "--snapshot", "marked")
	cli.Prints("deleted marked", "snapshot", "rm", "marked")
	cli.Prints("mark", "exec", fork.Name, "--", "ls /dev/shm")
	cli.Prints("mark", "exec", "named", "--", "ls /dev/shm")
}

func TestCLICopy(t *testing.T) {
	cli := newOperator(t)
	cli.create("box")
	local := t.TempDir()
	shell := func(text string) {
		t.Helper()
		cmd := exec.Command("sh", "-ec", text)
		cmd.Dir = local
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", text, err, out)
		}
	}
	shell(`mkdir -p app/empty out; printf 'echo hi' >app/run; chmod 750 app/run; ln -s run app/link; ` +
		`echo odd >"app/$(printf 'caf\351 x')"`)
	cli.Run("cp", filepath.Join(local, "app"), "box:/workspace")
	cli.Run("cp", filepath.Join(local, "app/run"), "box:new/")
	cli.Prints("hi\nhi\nrun", "exec", "box", "--", "/workspace/app/link; /workspace/new/run; readlink /workspace/app/link")

	cli.Run("cp", "box:/workspace/app", filepath.Join(local, "out"))
	cli.Run("cp", "box:/workspace/app/.", filepath.Join(local, "flat"))
	cli.Run("cp", "box:new/run", filepath.Join(local, "one"))
	shell(`diff -r --no-dereference app out/app; diff -r --no-dereference app flat; ` +
		`cmp app/run one; test "$(stat -c %a one flat/run | uniq)" = 750`)
	cli.Fails(1, "does not exist", "cp", "box:/nowhere", local)
	cli.Fails(1, "name what to copy", "cp", "box:~", local)

	site := filepath.Join(local, "site")
	shell(`git init -q --template= site; cd site; mkdir node_modules src; touch node_modules/a src/a
		echo node_modules >.gitignore; echo OPENAI_API_KEY=real >.env`)
	cli.Fails(1, "emberbox secret import", "cp", site, "box:/workspace")
	cli.Fails(1, "--allow-secrets", "cp", filepath.Join(site, ".env"), "box:/workspace")
	cli.Fails(1, "does not exist", "cp", "box:/workspace/site", local)
	shell(`echo .env >>site/.gitignore`)
	_, said, code := cli.Try("cp", site, "box:/workspace")
	if code != 0 || !strings.Contains(said, `".env", "node_modules"; --all`) {
		t.Errorf("the upload gave %d: %s", code, said)
	}
	cli.Prints(".git\n.gitignore\nsrc\nuser\n", "exec", "box", "--",
		"cd /workspace/site; ls -A; find . ../app -printf '%u\n' | sort -u; chown 7 src src/a; echo theirs >theirs")
	shell(`touch site/src/b`)
	cli.Fails(1, "--exclude .git", "cp", site, "box:/workspace")
	cli.Fails(1, "--exclude .git", "cp", "box:/workspace/site", local)
	shell(`test ! -e site/theirs`)
	cli.Run("cp", "box:/workspace/site", local, "--exclude", ".git")
	shell(`grep -q theirs site/theirs`)
	cli.Run("cp", site, "box:/workspace", "--exclude", ".git", "--all", "--allow-secrets")
	cli.Run("cp", filepath.Join(site, "src"), "box:/workspace/named", "--owner", "9")
	cli.Fails(1, "no user or group", "cp", filepath.Join(site, "src"), "box:/workspace/none", "--owner", "stranger")
	cli.Prints("7\n7\n0\n9\n9\n", "exec", "box", "--",
		"cd /workspace/site; ls .env node_modules/a >/dev/null && stat -c %u src/a src/b theirs ../named ../named/a")
}

func TestAnOperatorsMistakesSayWhatToDo(t *testing.T) {
	cli := newOperator(t)
	cli.Fails(1, "auto, firecracker or qemu", "setup", "--driver", "docker")
	cli.Fails(1, "--listen", "serve", "--listen", strings.TrimPrefix(cli.server.url, "http://"))
	cli.Prints("namespaces, tap devices and nftables work", "doctor")
	report, _, code := cli.Try("doctor", "--data", filepath.Join(t.TempDir(), "new"))
	if code != 1 || !strings.Contains(report, "sudo emberbox setup") {
		t.Errorf("the doctor of a new directory gave %d: %s", code, report)
	}

	for env, cause := range map[string]string{
		"EMBERBOX_URL=http://127.0.0.1:1":                      "set EMBERBOX_API_KEY",
		"EMBERBOX_URL=http://127.0.0.1:1 EMBERBOX_API_KEY=any": "make run",
	} {
		cli.Env = strings.Fields(env)
		cli.Fails(1, cause, "ls")
	}
	cli.Env = []string{"EMBERBOX_BOOTSTRAP_KEY=short"}
	cli.Fails(1, "at least 16", "serve")

	program, err := os.Open(cli.server.command().Path)
	must(t, err)
	defer program.Close()
	// The program's directory is closed to other users, so it is run by descriptor.
	cmd := exec.Command("/proc/self/fd/3", "serve", "--listen", "127.0.0.1:0")
	cmd.ExtraFiles = []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "with sudo") {
		t.Errorf("serve without root gave %v: %s", err, out)
	}
}

func TestSlowCLILongRunningWork(t *testing.T) {
	cli := newOperator(t)
	cli.create("box", "--idle-timeout", "1d", "--checkpoints", "1h, 2")
	cli.Run("update", "box", "--idle-timeout", "OFF", "--pause-after", "90m")
	shown := cli.Run("inspect", "box")
	if strings.Contains(shown, "idle") || !strings.Contains(shown, "1h30m0s") || !strings.Contains(shown, "keeping 2") {
		t.Errorf("inspect shows %s", shown)
	}
	cli.Run("start", "box", "--name", "my job", "--", "echo one; until test -e go; do sleep 0.1; done; echo two; exit 6")
	cli.Prints("running", "ps", "box")

	logs := cli.server.command("logs", "box", "my job", "-f")
	stdout, err := logs.StdoutPipe()
	must(t, err, logs.Start())
	lines := bufio.NewReader(stdout)
	first, _ := lines.ReadString('\n')
	cli.server.kill()
	cli.server.start(t)
	cli.Run("snapshot", "box", "--name", "before")
	cli.Run("exec", "box", "--", "echo new >/workspace/go")
	rest, _ := io.ReadAll(lines)
	if _ = logs.Wait(); first+string(rest) != "one\ntwo\n" || logs.ProcessState.ExitCode() != 6 {
		t.Errorf("logs -f printed %q, and ended with %v", first+string(rest), logs.ProcessState)
	}
	cli.Prints("one\ntwo\n", "logs", "box")
	cli.Prints("+new", "diff", "box", "before")
	cli.Run("rollback", "box", "before")
	cli.Prints("stopped by ", "stop", "box", "my job")
	cli.Prints("Rolled back", "events", "box")

	cli.Stdin = "echo $((6 * 7)); exit 3\n"
	if shown, _, code := cli.Try("shell", "box"); code != 3 || !strings.Contains(shown, "42") {
		t.Errorf("the shell showed %q, and gave %d", shown, code)
	}
}
