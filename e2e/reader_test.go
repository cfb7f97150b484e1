//go:build !firecracker

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"emberbox/testenv"
	"emberbox/testenv/manual"
)

// The lists below name commands by their first words.
var (
	// lookUps change nothing, and may show a result a moment late. The reader repeats them until they show it.
	lookUps = []string{
		"emberbox logs", "emberbox network log", "emberbox secret audit", "emberbox webhook test", "curl -s http", "curl -s --",
	}
	// untilCtrlC are left running until the guide ends, as if in a terminal of their own.
	untilCtrlC = []string{"emberbox logs job count -f", "emberbox forward", "ssh -N", "python3 receiver.py"}
	// shells wait for the reader to type.
	shells = []string{"emberbox shell", "emberbox ssh demo"}
)

func startsWithAny(line string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) })
}

// reader follows a guide from top to bottom, in a checkout on a machine that has the CLI.
type reader struct {
	checkout
	guide
	t *testing.T
	// swaps has pairs: an example value of the guide's, and the value that takes its place here.
	swaps []string
}

func newReader(t *testing.T, g guide) *reader {
	s := shared(t)
	c := s.client(t)
	t.Cleanup(func() {
		c.deleteEverything()
		for _, path := range []string{"/secrets", "/webhooks"} {
			for _, left := range as[[]struct{ Name string }](c.Call("GET", path, nil).Is(200)) {
				c.Call("DELETE", path+"/"+left.Name, nil)
			}
		}
	})
	r := &reader{checkout: s.newCheckout(t), guide: g, t: t}
	r.swaps = []string{"https://sandbox.example.com", s.url, "YOUR_API_KEY", bootstrapKey}
	r.sh("touch ~/.exports")
	return r
}

func (r *reader) follow(path string) {
	swap := strings.NewReplacer(r.swaps...).Replace
	for _, block := range manual.Read(r.t, path).Blocks {
		if block.File != "" {
			file := filepath.Join(r.dir, block.File)
			must(r.t, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(swap(block.Text)), 0o644))
		}
		for _, command := range commandsOf(block) {
			if reason := r.whyNotRun(command.Line); reason != "" {
				r.t.Logf("not run, since %s: %s", reason, command.Line)
				continue
			}
			r.enter(manual.Command{Line: swap(command.Line), Shown: swap(command.Shown)})
		}
	}
}

// enter runs one command, and checks its exit code and its output.
func (r *reader) enter(command manual.Command) {
	if startsWithAny(command.Line, untilCtrlC) {
		r.leaveRunning(command)
		return
	}
	deadline := time.Now().Add(testenv.Patience())
	output, err := r.finish(command)
	for startsWithAny(command.Line, lookUps) && !command.Matches(output) && time.Now().Before(deadline) {
		time.Sleep(250 * time.Millisecond)
		output, err = r.finish(command)
	}
	r.t.Logf("$ %s\n%s", command.Line, output)
	if mustFail := startsWithAny(command.Line, r.failing); (err != nil) != mustFail {
		r.t.Fatalf("its error is %v, and it should fail: %t", err, mustFail)
	}
	if !command.Matches(output) {
		r.t.Errorf("the guide shows:\n%s", command.Shown)
	}
}

// question finds a prompt in a command's output, and the answer that the guide shows after it.
var question = regexp.MustCompile(`(?m)^(Type yes to go ahead:|URL:|Value of \S+ \(not shown\):) ?(.*)`)

// finish runs a command to its end, and returns what a terminal would show.
func (r *reader) finish(command manual.Command) (string, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*agentPatience())
	defer cancel()
	cmd, output := r.shell(ctx, command.Line)
	asked := question.FindStringSubmatch(command.Shown)
	switch {
	case strings.HasPrefix(command.Line, "emberbox secret set"):
		cmd.Stdin = r.keyboard(modelKey)
	case startsWithAny(command.Line, shells):
		cmd.Stdin = r.keyboard("exit")
	case asked != nil:
		cmd.Stdin = r.keyboard(asked[2])
	}
	err := cmd.Run()
	if asked == nil {
		return output.String(), err
	}
	return strings.Replace(output.String(), asked[1], asked[0]+"\n", 1), err
}

// keyboard returns a terminal at which a line has been typed.
func (r *reader) keyboard(line string) *os.File {
	master, slave := openPTY(r.t)
	_, err := fmt.Fprintln(master, line)
	must(r.t, err)
	return slave
}

func (r *reader) leaveRunning(command manual.Command) {
	cmd, output := r.shell(r.t.Context(), command.Line)
	must(r.t, cmd.Start())
	r.t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test's context has killed it.
		r.t.Logf("in another terminal: $ %s\n%s", command.Line, output)
	})
	eventually(r.t, command.Line+" prints what the guide shows", func() bool { return command.Matches(output.String()) })
}

// shell prepares a line to run with the variables that earlier lines have exported.
func (r *reader) shell(ctx context.Context, line string) (*exec.Cmd, *testenv.Buffer) {
	const before = ". ~/.exports\n" + ownConfig + `RSYNC_RSH="ssh -F $HOME/.ssh/config"` + "\n"
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", before+line+"\nexport -p >~/.exports")
	output := &testenv.Buffer{}
	cmd.Dir, cmd.Env = r.dir, r.env
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = testenv.Patience()
	return cmd, output
}
