package e2e

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"emberbox/e2b/envd/spec"
	"emberbox/testenv"
)

// envd calls a sandbox as E2B's clients do, with no SDK.
type envd struct {
	box
	web     visitor
	url     string
	headers http.Header
}

func (b box) envd() envd {
	b.T.Helper()
	// A published port's address shows the server's domain, and the port that it has since its last start.
	url := strings.Replace(b.publish(object{"port": 8080}).URL, "//8080-", "//49983-", 1)
	return envd{box: b, web: b.Visitor(true), url: url, headers: http.Header{"X-Access-Token": {b.Token}}}
}

func (e envd) sending(name, value string) envd {
	e.headers = e.headers.Clone()
	e.headers.Set(name, value)
	return e
}

func (e envd) as(user string) envd {
	return e.sending("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":")))
}

// Do makes it a connect.HTTPClient.
func (e envd) Do(r *http.Request) (*http.Response, error) {
	for name, values := range e.headers {
		r.Header[name] = values
	}
	return e.web.HTTP.Do(r)
}

func (e envd) fetch(path string) answer {
	e.T.Helper()
	return e.web.Get(e.url+path, "X-Access-Token", e.headers.Get("X-Access-Token"))
}

func procedureOf[Request, Answer any](e envd, name string) *connect.Client[Request, Answer] {
	return connect.NewClient[Request, Answer](e, e.url+"/process.Process/"+name, connect.WithProtoJSON())
}

func callEnvd[Request any](e envd, name string, request *Request) error {
	_, err := procedureOf[Request, spec.Nothing](e, name).CallUnary(e.T.Context(), connect.NewRequest(request))
	return err
}

// refused checks that a call has failed with a code and some words.
func (e envd) refused(err error, code connect.Code, words string) {
	e.T.Helper()
	if err == nil || connect.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		e.T.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func byPID(pid uint32) *spec.ProcessSelector {
	return &spec.ProcessSelector{Selector: &spec.ProcessSelector_Pid{Pid: pid}}
}

func byTag(tag string) *spec.ProcessSelector {
	return &spec.ProcessSelector{Selector: &spec.ProcessSelector_Tag{Tag: tag}}
}

func stdinOf(text string) *spec.ProcessInput {
	return &spec.ProcessInput{Input: &spec.ProcessInput_Stdin{Stdin: []byte(text)}}
}

func shellRequest(script string) *spec.StartRequest {
	return &spec.StartRequest{Process: &spec.ProcessConfig{Cmd: "/bin/sh", Args: []string{"-c", script}}}
}

func loginRequest(script string) *spec.StartRequest {
	config := &spec.ProcessConfig{Cmd: "/bin/bash", Args: []string{"-l", "-c", script}}
	return &spec.StartRequest{Process: config, Stdin: new(false)}
}

func (e envd) input(process *spec.ProcessSelector, text string) error {
	return callEnvd(e, "SendInput", &spec.SendInputRequest{Process: process, Input: stdinOf(text)})
}

func (e envd) signal(process *spec.ProcessSelector, signal spec.Signal) error {
	return callEnvd(e, "SendSignal", &spec.SendSignalRequest{Process: process, Signal: signal})
}

func (e envd) running() []*spec.ProcessList_Entry {
	e.T.Helper()
	procedure := procedureOf[spec.Nothing, spec.ProcessList](e, "List")
	list, err := procedure.CallUnary(e.T.Context(), connect.NewRequest(&spec.Nothing{}))
	must(e.T, err)
	return list.Msg.GetProcesses()
}

// processEvents is a stream of them, with all that it has given so far.
type processEvents struct {
	envd   envd
	stream *connect.ServerStreamForClient[spec.ProcessResponse]
	leave  func()

	pid                 uint32
	stdout, stderr, pty []byte
	keepalives          int
	end                 *spec.ProcessEvent_Ended
}

// openEvents returns a stream once it has given its first event, or failed.
func openEvents[Request any](e envd, name string, request *Request) *processEvents {
	e.T.Helper()
	// A deadline would be sent along, and be the process's.
	ctx, leave := context.WithCancel(e.T.Context())
	patience, stopWaiting := context.WithTimeout(ctx, testenv.Patience())
	context.AfterFunc(patience, leave)
	e.T.Cleanup(stopWaiting)
	stream, err := procedureOf[Request, spec.ProcessResponse](e, name).CallServerStream(ctx, connect.NewRequest(request))
	must(e.T, err)
	events := &processEvents{envd: e, stream: stream, leave: leave}
	if stream.Receive() {
		events.pid = stream.Msg().GetEvent().GetStart().GetPid()
	}
	return events
}

func (e envd) start(request *spec.StartRequest) *processEvents {
	e.T.Helper()
	return openEvents(e, "Start", request)
}

func (e envd) follow(process *spec.ProcessSelector) *processEvents {
	e.T.Helper()
	return openEvents(e, "Connect", &spec.ProcessRequest{Process: process})
}

func (p *processEvents) next() bool {
	if !p.stream.Receive() {
		return false
	}
	event := p.stream.Msg().GetEvent()
	p.stdout = append(p.stdout, event.GetData().GetStdout()...)
	p.stderr = append(p.stderr, event.GetData().GetStderr()...)
	p.pty = append(p.pty, event.GetData().GetPty()...)
	p.end = event.GetEnd()
	if event.GetKeepalive() != nil {
		p.keepalives++
	}
	return true
}

// await reads on until the process has printed some text.
func (p *processEvents) await(text string) *processEvents {
	p.envd.T.Helper()
	for !strings.Contains(string(p.stdout)+string(p.pty), text) {
		if !p.next() {
			p.envd.T.Fatalf("no %q in %.200q, %.200q, %.200q: %v", text, p.stdout, p.stderr, p.pty, p.stream.Err())
		}
	}
	return p
}

// rest reads to the end, and returns the stream's error.
func (p *processEvents) rest() error {
	for p.next() {
	}
	return p.stream.Err()
}

// endsWith reads to the end, which must have a status, and returns the trimmed stdout.
func (p *processEvents) endsWith(status string) string {
	p.envd.T.Helper()
	if err := p.rest(); err != nil || p.end.GetStatus() != status {
		p.envd.T.Fatalf("the process ended with %v, %v and %.200q, want %s", p.end, err, p.stderr, status)
	}
	return strings.TrimSpace(string(p.stdout))
}

func (e envd) prints(want string, request *spec.StartRequest) {
	e.T.Helper()
	if got := e.start(request).endsWith("exit status 0"); got != want {
		e.T.Errorf("%v:\ngot  %q\nwant %q", request, got, want)
	}
}
