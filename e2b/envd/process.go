package envd

import (
	"context"
	"math"
	"net/http"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"emberbox/core"
	"emberbox/e2b/envd/spec"
	"emberbox/vm/guest"
)

// maxInputMessageBytes lets 48 MiB of input be sent at once, which takes a third more in JSON.
const maxInputMessageBytes = 65 * core.MiB

// addProcessService adds the procedures for commands and terminals. Each process is a detached command.
func addProcessService(routes *http.ServeMux) {
	const (
		service = "/process.Process/"
		start   = service + "Start"
		follow  = service + "Connect"
		input   = service + "StreamInput"
	)
	forInput := connect.WithReadMaxBytes(maxInputMessageBytes)
	routes.Handle(start, connect.NewServerStreamHandler(start, startProcess, procedureOptions))
	routes.Handle(follow, connect.NewServerStreamHandler(follow, followProcess, procedureOptions))
	routes.Handle(input, connect.NewClientStreamHandlerSimple(input, streamInput, procedureOptions, forInput))
	addProcedure(routes, service+"List", listProcesses)
	addProcedure(routes, service+"Update", updateProcess)
	addProcedure(routes, service+"SendInput", sendInput, forInput)
	addProcedure(routes, service+"SendSignal", sendSignal)
	addProcedure(routes, service+"CloseStdin", closeStdin)
}

func startProcess(ctx context.Context, request *connect.Request[spec.StartRequest], stream *processStream) error {
	who := callerOf(ctx)
	command, err := commandOf(request.Msg)
	if err != nil {
		return refusal(ctx, err)
	}
	command.User = who.user
	// The call's deadline is the process's too, and holds after the client has left.
	if deadline, hasOne := ctx.Deadline(); hasOne {
		command.Timeout = max(time.Until(deadline), time.Millisecond)
	}
	return sendProcessEvents(ctx, request.Header(), stream, func(follower guest.Follower) (guest.Ending, error) {
		return who.session.Detach(ctx, command, request.Msg.GetTag(), follower)
	})
}

func commandOf(request *spec.StartRequest) (core.Command, error) {
	config := request.GetProcess()
	command := core.Command{
		Argv:  append([]string{config.GetCmd()}, config.GetArgs()...),
		Env:   config.GetEnvs(),
		Dir:   config.GetCwd(),
		Stdin: request.Stdin == nil || request.GetStdin(),
	}
	if request.GetPty() == nil {
		return command, nil
	}
	window, err := windowOf(request.GetPty())
	command.Terminal = &window
	command.Stdin = true
	return command, err
}

func windowOf(pty *spec.PTY) (core.Window, error) {
	cols, rows := pty.GetSize().GetCols(), pty.GetSize().GetRows()
	if max(cols, rows) > math.MaxUint16 {
		return core.Window{}, core.Errorf(core.BadRequest, "a terminal has %d columns and rows at most", math.MaxUint16)
	}
	return core.Window{Cols: uint16(cols), Rows: uint16(rows)}, nil
}

func selectorOf(process *spec.ProcessSelector) (guest.Selector, error) {
	if process.GetSelector() == nil {
		return guest.Selector{}, core.Errorf(core.BadRequest, "name the process by its pid or its tag")
	}
	return guest.Selector{PID: int(process.GetPid()), Tag: process.GetTag()}, nil
}

func followProcess(ctx context.Context, request *connect.Request[spec.ProcessRequest], stream *processStream) error {
	selector, err := selectorOf(request.Msg.GetProcess())
	if err != nil {
		return refusal(ctx, err)
	}
	return sendProcessEvents(ctx, request.Header(), stream, func(follower guest.Follower) (guest.Ending, error) {
		return callerOf(ctx).session.Follow(ctx, selector, follower)
	})
}

func listProcesses(ctx context.Context, who caller, _ *spec.Nothing) (*spec.ProcessList, error) {
	running, err := who.session.ListDetached(ctx)
	list := &spec.ProcessList{}
	for _, process := range running {
		list.Processes = append(list.Processes,
			&spec.ProcessList_Entry{Pid: uint32(process.PID), Tag: optionalText(process.Tag), Config: configOf(process.Command)})
	}
	return list, err
}

func configOf(command core.Command) *spec.ProcessConfig {
	config := &spec.ProcessConfig{Envs: command.Env, Cwd: optionalText(command.Dir)}
	if len(command.Argv) > 0 {
		config.Cmd = command.Argv[0]
		config.Args = command.Argv[1:]
	}
	return config
}

// optionalText leaves an empty text out of a message.
func optionalText(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func updateProcess(ctx context.Context, who caller, request *spec.UpdateRequest) (*spec.Nothing, error) {
	selector, err := selectorOf(request.GetProcess())
	if err != nil {
		return nil, err
	}
	if request.GetPty() == nil {
		return nil, core.Errorf(core.BadRequest, "give pty, since a terminal's size is all that can be changed")
	}
	window, err := windowOf(request.GetPty())
	if err != nil {
		return nil, err
	}
	return &spec.Nothing{}, who.session.ResizeDetached(ctx, selector, window)
}

func sendInput(ctx context.Context, who caller, request *spec.SendInputRequest) (*spec.Nothing, error) {
	selector, err := selectorOf(request.GetProcess())
	if err != nil {
		return nil, err
	}
	var data []byte
	switch input := request.GetInput().GetInput().(type) {
	case *spec.ProcessInput_Stdin:
		data = input.Stdin
	case *spec.ProcessInput_Pty:
		data = input.Pty
	default:
		return nil, core.Errorf(core.BadRequest, "give the input as stdin or as pty")
	}
	return &spec.Nothing{}, who.session.WriteDetached(ctx, selector, data)
}

func streamInput(ctx context.Context, stream *connect.ClientStream[spec.StreamInputRequest]) (*spec.Nothing, error) {
	var process *spec.ProcessSelector
	for stream.Receive() {
		var err error
		switch event := stream.Msg().GetEvent().(type) {
		case *spec.StreamInputRequest_Start:
			process = event.Start.GetProcess()
			// Empty input finds out whether there is such a process.
			nothing := &spec.ProcessInput{Input: &spec.ProcessInput_Stdin{}}
			_, err = sendInput(ctx, callerOf(ctx), &spec.SendInputRequest{Process: process, Input: nothing})
		case *spec.StreamInputRequest_Data:
			_, err = sendInput(ctx, callerOf(ctx), &spec.SendInputRequest{Process: process, Input: event.Data.GetInput()})
		case nil:
			err = core.Errorf(core.BadRequest, "each message of the stream must be a start, data or a keepalive")
		}
		if err != nil {
			return nil, refusal(ctx, err)
		}
	}
	return &spec.Nothing{}, stream.Err()
}

func sendSignal(ctx context.Context, who caller, request *spec.SendSignalRequest) (*spec.Nothing, error) {
	selector, err := selectorOf(request.GetProcess())
	if err != nil {
		return nil, err
	}
	signal := request.GetSignal()
	if signal != spec.Signal_SIGNAL_SIGKILL && signal != spec.Signal_SIGNAL_SIGTERM {
		return nil, core.Errorf(core.BadRequest, "signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL; for another, run kill")
	}
	return &spec.Nothing{}, who.session.SignalDetached(ctx, selector, syscall.Signal(signal))
}

func closeStdin(ctx context.Context, who caller, request *spec.ProcessRequest) (*spec.Nothing, error) {
	selector, err := selectorOf(request.GetProcess())
	if err != nil {
		return nil, err
	}
	return &spec.Nothing{}, who.session.CloseDetachedStdin(ctx, selector)
}
