package envd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"emberbox/core"
	"emberbox/e2b/envd/spec"
	"emberbox/vm/guest"
)

const (
	keepaliveHeader = "Keepalive-Ping-Interval"
	// usualKeepalive is in seconds, and is within the minute after which many proxies cut a quiet answer.
	usualKeepalive = "50"
)

var (
	// Clients ask for the sandbox's health after this error. Some show only the message, and programs search it.
	errStreamCut = core.Errorf(core.Interrupted, "the sandbox was killed or reached its end of life, or was paused; "+
		"a paused sandbox keeps the process, so resume it and connect to the pid")
	errReaderGone = core.Errorf(core.Interrupted, "the client has stopped reading; the process runs on")
)

type processStream = connect.ServerStream[spec.ProcessResponse]

// processEvents is the guest.Follower that sends what a process does to a client.
type processEvents struct {
	stream      *processStream
	interval    time.Duration
	hasTerminal bool

	mu sync.Mutex
	// keepalive is nil until the process has begun, since a stream must open with its pid, and again after its end.
	keepalive *time.Timer
}

// sendProcessEvents answers with the events of the process that follow follows.
func sendProcessEvents(
	ctx context.Context, header http.Header, stream *processStream, follow func(guest.Follower) (guest.Ending, error),
) error {
	seconds, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(header.Get(keepaliveHeader)), usualKeepalive), 10, 32)
	if err != nil || seconds == 0 {
		return refusal(ctx, core.Errorf(core.BadRequest, "%s must be a whole number of seconds, from 1 up", keepaliveHeader))
	}
	events := &processEvents{stream: stream, interval: time.Duration(seconds) * time.Second}
	ending, err := follow(events)
	events.stopKeepalives()
	switch {
	case errors.Is(err, guest.ErrStopped):
		return refusal(ctx, errStreamCut)
	case err != nil:
		return refusal(ctx, err)
	case ending.TimedOut:
		return errDeadline()
	}
	return stream.Send(&spec.ProcessResponse{Event: &spec.ProcessEvent{Event: &spec.ProcessEvent_End{End: endOf(ending)}}})
}

func endOf(ending guest.Ending) *spec.ProcessEvent_Ended {
	end := &spec.ProcessEvent_Ended{ExitCode: int32(ending.Code), Exited: true, Status: fmt.Sprint("exit status ", ending.Code)}
	if ending.Signal != 0 {
		end = &spec.ProcessEvent_Ended{ExitCode: -1, Status: "signal: " + syscall.Signal(ending.Signal).String()}
	}
	switch {
	case end.GetExitCode() != 0 && ending.OOMKilled:
		end.Error = new(end.GetStatus() + " (the sandbox ran out of memory)")
	case end.GetExitCode() != 0:
		end.Error = new(end.GetStatus())
	}
	return end
}

func (e *processEvents) Begin(process guest.Followed) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.hasTerminal = process.HasTerminal
	e.keepalive = time.AfterFunc(e.interval, e.keepAlive)
	started := &spec.ProcessEvent_Started{Pid: uint32(process.PID)}
	return e.send(&spec.ProcessEvent{Event: &spec.ProcessEvent_Start{Start: started}})
}

func (e *processEvents) Output(stream core.Stream, data []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	output := &spec.ProcessEvent_Output{}
	switch {
	case e.hasTerminal:
		output.Output = &spec.ProcessEvent_Output_Pty{Pty: data}
	case stream == core.Stderr:
		output.Output = &spec.ProcessEvent_Output_Stderr{Stderr: data}
	default:
		output.Output = &spec.ProcessEvent_Output_Stdout{Stdout: data}
	}
	return e.send(&spec.ProcessEvent{Event: &spec.ProcessEvent_Data{Data: output}})
}

func (e *processEvents) keepAlive() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.keepalive != nil {
		// A failure ends the request's context, and the following with it.
		_ = e.send(&spec.ProcessEvent{Event: &spec.ProcessEvent_Keepalive{Keepalive: &spec.Nothing{}}})
	}
}

func (e *processEvents) stopKeepalives() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.keepalive != nil {
		e.keepalive.Stop()
		e.keepalive = nil
	}
}

// send sends an event, and puts off the next keepalive. The caller holds e.mu.
func (e *processEvents) send(event *spec.ProcessEvent) error {
	if e.stream.Send(&spec.ProcessResponse{Event: event}) != nil {
		return errReaderGone
	}
	e.keepalive.Reset(e.interval)
	return nil
}
