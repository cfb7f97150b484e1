package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// operator runs the CLI as the server's operator, with no set-up.
type operator struct {
	t      *testing.T
	server *server
	stdin  string
	env    []string
}

func newOperator(t *testing.T) operator { return shared(t).operator(t) }

func (s *server) operator(t *testing.T) operator {
	t.Cleanup(s.client(t).deleteEverything)
	return operator{t: t, server: s}
}

func (cli operator) try(args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := cli.server.command(args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, cli.env...), &out, &errs
	if cli.stdin != "" {
		cmd.Stdin = strings.NewReader(cli.stdin)
	}
	_ = cmd.Run()
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (cli operator) run(args ...string) string {
	cli.t.Helper()
	stdout, stderr, code := cli.try(args...)
	if code != 0 {
		cli.t.Fatalf("emberbox %q: exit %d: %s", args, code, stderr)
	}
	return stdout
}

func (cli operator) prints(want string, args ...string) {
	cli.t.Helper()
	if got := cli.run(args...); !strings.Contains(got, want) {
		cli.t.Errorf("emberbox %q printed %q, want %q in it", args, got, want)
	}
}

func (cli operator) fails(code int, cause string, args ...string) {
	cli.t.Helper()
	if stdout, stderr, got := cli.try(args...); got != code || !strings.Contains(stderr, cause) || stdout != "" {
		cli.t.Errorf("emberbox %q: exit %d, stdout %q, stderr %q; want exit %d naming %q", args, got, stdout, stderr, code, cause)
	}
}

func jsonOf[T any](cli operator, args ...string) (value T) {
	cli.t.Helper()
	must(cli.t, json.Unmarshal([]byte(cli.run(append(args, "--json")...)), &value))
	return value
}

func (cli operator) create(args ...string) box {
	return jsonOf[box](cli, append([]string{"create", "--memory", "256m", "--disk", "2 GiB"}, args...)...)
}

// watcher is a command of the CLI that goes on while the test acts.
type watcher struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
}

func (cli operator) watch(args ...string) *watcher {
	w := &watcher{t: cli.t, cmd: cli.server.command(args...)}
	w.cmd.Stdout, w.cmd.Stderr = &w.stdout, &w.stderr
	must(cli.t, w.cmd.Start())
	cli.t.Cleanup(func() {
		if _ = w.cmd.Process.Kill(); cli.t.Failed() {
			cli.t.Logf("emberbox %q:\n%s%s", args, w.stdout.String(), w.stderr.String())
		}
	})
	return w
}

func (w *watcher) says(text string) {
	w.t.Helper()
	eventually(w.t, "the CLI says "+text, func() bool { return strings.Contains(w.stdout.String()+w.stderr.String(), text) })
}

func (w *watcher) ends(code int, lastWords string) {
	w.t.Helper()
	if _ = w.cmd.Wait(); w.cmd.ProcessState.ExitCode() != code || !strings.Contains(w.stderr.String(), lastWords) {
		w.t.Fatalf("the CLI ended with %v; want exit %d and %q", w.cmd.ProcessState, code, lastWords)
	}
}

func (w *watcher) interrupt(lastWords string) {
	w.t.Helper()
	must(w.t, w.cmd.Process.Signal(os.Interrupt))
	w.ends(130, lastWords)
}
