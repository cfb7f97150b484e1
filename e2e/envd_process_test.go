package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"emberbox/e2b/envd/spec"
)

// Its sandbox is of the base template, which names no user and no directory.
func TestEnvdRunsProcesses(t *testing.T) {
	e := alongside(t).client(t).create(object{"env_vars": object{"OURS": "sandbox"}}).envd()
	for name, check := range map[string]func(envd){
		"ends": checkEnvdEnds, "users": checkEnvdUsers, "input": checkEnvdInput, "terminal": checkEnvdTerminal,
		"signals": checkEnvdSignals, "deadline": checkEnvdDeadline, "output": checkEnvdOutput, "gate": checkEnvdGate,
	} {
		t.Run(name, func(t *testing.T) {
			e := e
			e.T = t
			check(e)
		})
	}
}

func checkEnvdEnds(e envd) {
	p := e.start(shellRequest("echo $$; echo bad >&2; exit 137"))
	pid := p.endsWith("exit status 137")
	if pid != fmt.Sprint(p.pid) || string(p.stderr) != "bad\n" || p.end.GetExitCode() != 137 || !p.end.GetExited() {
		e.T.Errorf("process %d printed %s and %q, and ended with %v", p.pid, pid, p.stderr, p.end)
	}
	e.refused(e.signal(byPID(p.pid), spec.Signal_SIGNAL_SIGKILL), connect.CodeNotFound, "pid")
	if again := e.follow(byPID(p.pid)).endsWith("exit status 137"); again != "" {
		e.T.Errorf("output that had been read came again: %q", again)
	}
	e.refused(e.follow(byPID(1)).rest(), connect.CodeNotFound, "pid 1")
	e.refused(e.follow(byTag("none")).rest(), connect.CodeNotFound, `"none"`)
	e.refused(e.follow(nil).rest(), connect.CodeInvalidArgument, "pid or its tag")
	e.refused(e.start(&spec.StartRequest{}).rest(), connect.CodeInvalidArgument, "command is required")
	e.start(&spec.StartRequest{Process: &spec.ProcessConfig{Cmd: "missing"}}).endsWith("exit status 127")
}

func checkEnvdUsers(e envd) {
	where := func(dir string) *spec.StartRequest {
		request := shellRequest("echo $USER $PWD $OURS")
		request.Process.Cwd = &dir
		return request
	}
	e.sh("mkdir /home/user/app")
	e.prints("root /root sandbox", where(""))
	places := map[string]string{"~": "/home/user", "app": "/home/user/app", "~/app": "/home/user/app", "/tmp": "/tmp"}
	for dir, want := range places {
		e.as("user").prints("user "+want+" sandbox", where(dir))
	}
	e.refused(e.start(where("/missing")).rest(), connect.CodeInvalidArgument, "does not exist")
	e.refused(e.as("stranger").start(where("")).rest(), connect.CodeInvalidArgument, `no user or group "stranger"`)
}

func checkEnvdInput(e envd) {
	const long = 1100 << 10
	p := e.start(shellRequest("head -c 6 >&2; wc -c"))
	stream := procedureOf[spec.StreamInputRequest, spec.Nothing](e, "StreamInput").CallClientStream(e.T.Context())
	data := func(text string) *spec.StreamInputRequest {
		piece := &spec.StreamInputRequest_Piece{Input: stdinOf(text)}
		return &spec.StreamInputRequest{Event: &spec.StreamInputRequest_Data{Data: piece}}
	}
	named := &spec.ProcessRequest{Process: byPID(p.pid)}
	must(e.T, stream.Send(&spec.StreamInputRequest{Event: &spec.StreamInputRequest_Start{Start: named}}))
	must(e.T, stream.Send(data("one")))
	must(e.T, stream.Send(&spec.StreamInputRequest{Event: &spec.StreamInputRequest_Keepalive{}}))
	must(e.T, stream.Send(data("two")))
	_, err := stream.CloseAndReceive()
	must(e.T, err, e.input(byPID(p.pid), strings.Repeat("x", long)), callEnvd(e, "CloseStdin", named))
	if count := p.endsWith("exit status 0"); count != fmt.Sprint(long) || string(p.stderr) != "onetwo" {
		e.T.Errorf("it read %q, and then %s bytes", p.stderr, count)
	}

	deaf := shellRequest("cat; echo read; exec sleep 600")
	deaf.Stdin = new(false)
	p = e.start(deaf).await("read")
	e.refused(e.input(byPID(p.pid), "text"), connect.CodeFailedPrecondition, "without stdin")
	resize := &spec.UpdateRequest{Process: byPID(p.pid), Pty: &spec.PTY{}}
	e.refused(callEnvd(e, "Update", resize), connect.CodeFailedPrecondition, "no terminal")
	must(e.T, e.signal(byPID(p.pid), spec.Signal_SIGNAL_SIGKILL))
}

func checkEnvdTerminal(e envd) {
	sized := func(cols, rows uint32) *spec.PTY { return &spec.PTY{Size: &spec.PTY_Size{Cols: cols, Rows: rows}} }
	request := shellRequest("stty size; read line; stty size >&2; exit 3")
	request.Pty = sized(80, 24)
	request.Stdin = new(false)
	p := e.start(request).await("24 80")
	resize := func(pty *spec.PTY) error {
		return callEnvd(e, "Update", &spec.UpdateRequest{Process: byPID(p.pid), Pty: pty})
	}
	e.refused(callEnvd(e, "CloseStdin", &spec.ProcessRequest{Process: byPID(p.pid)}), connect.CodeFailedPrecondition, "Ctrl+D")
	e.refused(resize(sized(1<<16, 1)), connect.CodeInvalidArgument, "65535")
	enter := &spec.ProcessInput{Input: &spec.ProcessInput_Pty{Pty: []byte("\r")}}
	must(e.T, resize(sized(100, 30)), callEnvd(e, "SendInput", &spec.SendInputRequest{Process: byPID(p.pid), Input: enter}))
	if stdout := p.await("30 100").endsWith("exit status 3"); stdout != "" {
		e.T.Errorf("a terminal's output came as stdout: %q", stdout)
	}
}

func checkEnvdSignals(e envd) {
	request := shellRequest("sleep 600 & echo $!; wait")
	request.Tag = new("parent")
	request.Process.Envs = map[string]string{"OWN": "given"}
	request.Process.Cwd = new("/tmp")
	p := e.sending("Keepalive-Ping-Interval", "1").start(request).await("\n")
	want := &spec.ProcessList_Entry{Pid: p.pid, Tag: request.Tag, Config: request.GetProcess()}
	isIt := func(listed *spec.ProcessList_Entry) bool { return proto.Equal(listed, want) }
	if running := e.running(); !slices.ContainsFunc(running, isIt) {
		e.T.Errorf("%v is not among %v", want, running)
	}
	if p.next(); p.keepalives == 0 {
		e.T.Error("a quiet stream had no keepalive")
	}
	e.refused(e.signal(byPID(p.pid), spec.Signal_SIGNAL_UNSPECIFIED), connect.CodeInvalidArgument, "SIGNAL_SIGTERM")
	must(e.T, e.signal(byTag("parent"), spec.Signal_SIGNAL_SIGTERM))
	child := p.endsWith("signal: terminated")
	if p.end.GetExitCode() != -1 || p.end.GetExited() || slices.ContainsFunc(e.running(), isIt) {
		e.T.Errorf("it ended with %v, and these run: %v", p.end, e.running())
	}
	e.sh("kill " + child) // It has outlived its parent.
}

func checkEnvdDeadline(e envd) {
	hurried := e.sending("Connect-Timeout-Ms", "1500")
	left := hurried.start(shellRequest("exec sleep 600"))
	left.leave()
	e.refused(hurried.start(shellRequest("exec sleep 600")).rest(), connect.CodeDeadlineExceeded, "timeout")
	e.await(fmt.Sprintf("! test -d /proc/%d", left.pid))

	// The deadline of a later reader is that reader's alone.
	p := e.start(shellRequest("read line"))
	e.refused(e.sending("Connect-Timeout-Ms", "200").follow(byPID(p.pid)).rest(), connect.CodeDeadlineExceeded, "timeout")
	must(e.T, e.input(byPID(p.pid), "\n"))
	p.endsWith("exit status 0")
}

func checkEnvdOutput(e envd) {
	const pour = "read line; head -c 1200000 /dev/zero; echo last"
	first := e.start(shellRequest(pour))
	second := e.follow(byPID(first.pid))
	must(e.T, e.input(byPID(first.pid), "\n"))
	read := make(chan error)
	go func() { read <- second.rest() }()
	must(e.T, first.rest(), <-read)
	if len(first.stdout) != 1200005 || len(second.stdout) != 1200005 {
		e.T.Errorf("two readers got %d and %d bytes", len(first.stdout), len(second.stdout))
	}

	unread := e.start(shellRequest(pour + "; touch /tmp/poured; read line"))
	unread.leave()
	must(e.T, e.input(byPID(unread.pid), "\n"))
	e.await("test -e /tmp/poured")
	late := e.follow(byPID(unread.pid)).await("last")
	must(e.T, e.input(byPID(unread.pid), "\n"))
	late.endsWith("exit status 0")
}

func checkEnvdGate(e envd) {
	list := func(e envd) error { return callEnvd(e, "List", &spec.Nothing{}) }
	e.refused(list(e.sending("X-Access-Token", "")), connect.CodeUnauthenticated, "access token")
	e.refused(e.sending("X-Access-Token", "").start(shellRequest("")).rest(), connect.CodeUnauthenticated, "access token")
	e.refused(list(e.sending("E2b-Sandbox-Id", strings.Repeat("a", 32))), connect.CodeInvalidArgument, "different sandboxes")
	e.refused(list(e.sending("E2b-Sandbox-Port", "49999")), connect.CodeInvalidArgument, "E2B_SANDBOX_URL")
	e.refused(callEnvd(e, "Unheard", &spec.Nothing{}), connect.CodeUnimplemented, "does not support")
	e.refused(callEnvd(e, "List", shellRequest("")), connect.CodeInvalidArgument, "unknown field")
	e.refused(e.sending("Keepalive-Ping-Interval", "0").start(shellRequest("")).rest(), connect.CodeInvalidArgument, "seconds")
	shouted := strings.ToUpper(strings.ReplaceAll(e.ID, "-", ""))
	e.sending("E2b-Sandbox-Id", shouted).running()

	variables := as[map[string]string](e.fetch("/envs").Is(200))
	if variables["OURS"] != "sandbox" || variables["SSL_CERT_FILE"] == "" {
		e.T.Errorf("the variables are %v", variables)
	}
	preflight := e.web.Send("OPTIONS", e.url+"/files", nil, "Access-Control-Request-Headers", "authorization").Is(204)
	if allowed := preflight.Header.Get("Access-Control-Allow-Headers"); allowed != "authorization" {
		e.T.Errorf("a browser may send %q", allowed)
	}
	for _, a := range []answer{preflight, e.fetch("/health").Is(204), e.web.Get(e.url + "/envs").Is(401)} {
		if origins := a.Header.Values("Access-Control-Allow-Origin"); !slices.Equal(origins, []string{"*"}) {
			e.T.Errorf("%s may be read by %q", a.What, origins)
		}
	}
}

func TestEnvdProcessesOutliveTheirConnections(t *testing.T) {
	s := shared(t)
	e := s.client(t).create(nil).envd()
	first := e.start(shellRequest("while read line; do echo $$ $line; done"))
	answers := func(e envd, word string) *processEvents {
		t.Helper()
		must(t, e.input(byPID(first.pid), word+"\n"))
		return e.follow(byPID(first.pid)).await(fmt.Sprint(first.pid, " ", word))
	}
	isGone := func(e envd) {
		t.Helper()
		if body := string(e.fetch("/health").Is(502).Body); !strings.Contains(body, "was not found") {
			t.Errorf("the health is %s", body)
		}
		e.refused(e.input(byPID(first.pid), ""), connect.CodeUnavailable, "was not found")
	}

	e.pause()
	e.refused(first.rest(), connect.CodeUnavailable, "was paused")
	isGone(e)
	e.resume()
	answers(e, "resumed").leave()

	fork := e.fork(1)[0].envd()
	inFork := answers(fork, "forked")
	fork.remove()
	e.refused(inFork.rest(), connect.CodeUnavailable, "was killed")
	isGone(fork)

	last := answers(e, "parent")
	must(t, s.stop())
	e.refused(last.rest(), connect.CodeUnavailable, "the server is stopping")
	s.start(t)
	answers(e.envd(), "restarted")
}

// BenchmarkEnvdCommand compares the two front ends, with the command that E2B's SDKs send and with one so small
// that it hides none of their own cost.
func BenchmarkEnvdCommand(b *testing.B) {
	e := shared(b).client(b).create(nil).envd().sending("Connect-Timeout-Ms", "60000")
	bare := &spec.StartRequest{Process: &spec.ProcessConfig{Cmd: "/bin/echo", Args: []string{"hello"}}, Stdin: new(false)}
	b.Run("login", func(b *testing.B) { compareFrontEnds(b, e, loginRequest("echo hello")) })
	b.Run("bare", func(b *testing.B) { compareFrontEnds(b, e, bare) })
}

// compareFrontEnds has them take turns at one command in one sandbox, and reports their medians.
func compareFrontEnds(b *testing.B, e envd, request *spec.StartRequest) {
	e.T = b
	ours := object{"command": request.GetProcess().GetCmd(), "args": request.GetProcess().GetArgs()}
	ways := []func(){
		func() {
			if r := e.exec(ours); r.Stdout != "hello\n" {
				b.Fatalf("got %+v", r)
			}
		},
		func() { e.prints("hello", request) },
	}
	var took [2][]float64
	for b.Loop() {
		for i := range 20 {
			// Each goes first as often as the other.
			for _, way := range []int{i % 2, 1 - i%2} {
				began := time.Now()
				ways[way]()
				took[way] = append(took[way], time.Since(began).Seconds()*1000)
			}
		}
	}
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[len(all)/2] }
	b.ReportMetric(median(took[0]), "api-ms")
	b.ReportMetric(median(took[1]), "envd-ms")
	b.ReportMetric(median(took[1])/median(took[0]), "ratio")
}
