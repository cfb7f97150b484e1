package mcp

import (
	"cmp"
	"slices"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/show"
)

const usualTimeoutMS = 60_000

var commandTools = []tool{
	define("sandbox_exec", "Run a command", destroys|reachesOut, toWake, call.exec,
		"Run a shell command in a sandbox, and get its stdout, stderr and exit_code. Each call is a new /bin/sh with "+
			"no stdin, so cd and export do not carry over. It is killed after timeout_ms, so raise that for builds and "+
			"tests. One that outlasts wait_seconds runs on, and one that prints over 32 KiB keeps the rest: next says "+
			"how to go on. For a server, use sandbox_process_start."),
	define("sandbox_process_start", "Start a background process", destroys|reachesOut, toWake, call.startProcess,
		"Start a shell command that runs until it ends or is stopped, such as a dev server or a watcher. It has no "+
			"timeout, lasts through pauses, and its output is kept. Run it in the foreground, without &: its children "+
			"end with it."),
	define("sandbox_process_list", "List processes", reads, anywhere, call.listProcesses,
		"List what sandbox_process_start began, and commands that outlasted their call or their page, newest first, "+
			"with statuses and exit codes. It does not wake the sandbox."),
	define("sandbox_process_logs", "Read a process's output", reads, toProcessLog, call.processLogs,
		"Read 32 KiB of a process's output, with its status and exit_code, and perhaps first wait for it to end. It "+
			"does not wake the sandbox."),
	define("sandbox_process_input", "Write to a process", destroys|reachesOut, toRunningProcess, call.processInput,
		"Write text to the stdin of a process from sandbox_process_start, or close that. No newline is added."),
	define("sandbox_process_stop", "Stop a process", destroys|repeatable, toStopProcess, call.stopProcess,
		"Kill a process and all that it started. It is not restarted, and its output can still be read."),
}

type script struct {
	sandboxRef
	Command string            `json:"command" jsonschema:"A script for /bin/sh."`
	Dir     string            `json:"cwd,omitempty" jsonschema:"Where to run it. Default: the sandbox's working_dir: its repo, or usually /workspace."`
	Env     map[string]string `json:"env,omitempty" jsonschema:"More variables. Never keys: use sandbox_attach_secret."`
	User    string            `json:"user,omitempty" jsonschema:"Who to run it as, such as root. Default: the sandbox's user."`
}

func (c call) command(s script, timeoutMS count) (core.Command, error) {
	dir, err := c.locate(s.Dir)
	if err != nil {
		return core.Command{}, err
	}
	request := api.Exec{Command: s.Command, Env: s.Env, User: s.User, TimeoutS: float64(timeoutMS) / 1000}
	if s.Dir != "" {
		request.WorkingDir = dir
	}
	return edge.CommandOf(request)
}

// exec runs a command as a durable process, so that it can outlast the call, and the server.
func (c call) exec(in struct {
	script
	TimeoutMS count `json:"timeout_ms,omitempty" jsonschema:"Kill it after this many milliseconds, with exit_code 124. Default 60000."`
	starting
},
) (any, error) {
	command, err := c.command(in.script, cmp.Or(in.TimeoutMS, usualTimeoutMS))
	if err != nil {
		return nil, err
	}
	command.Linger = true
	p, err := c.Processes.Start(c.ctx, c.actor, c.id, core.Process{Command: command, Restart: core.RestartNever})
	if err != nil {
		return nil, err
	}
	page, err := c.readOutput(p.ID, 0, in.patience())
	if c.hasMoved(err) {
		why := "The sandbox has moved to another machine. Do not run the command again: this reads its output."
		then := c.waitOn(why, "sandbox_process_logs", object{"process": p.ID})
		return output{Process: p.ID, Status: p.Status, Next: then}, nil
	}
	if err != nil || page.Next != nil {
		return page, err
	}
	// The answer has all of the output, so keeping the process would only crowd out those that somebody wants.
	if err := c.Processes.Remove(c.ctx, c.actor, c.id, p.ID); err == nil {
		page.Process = ""
		page.NextOffset = 0
	}
	return page, nil
}

// hasMoved reports whether a call has failed because its sandbox left this node while the call waited.
func (c call) hasMoved(err error) bool {
	code := core.CodeOf(err)
	return c.ctx.Err() == nil && (code == core.Interrupted || code == core.NodeUnavailable)
}

// output is a page of what a process has printed.
type output struct {
	Process string             `json:"process,omitempty"`
	Status  core.ProcessStatus `json:"status"`
	*core.Exit
	Reason     string `json:"reason,omitempty"`
	StoppedBy  string `json:"stopped_by,omitempty"`
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
	Dropped    int64  `json:"dropped_bytes,omitempty"`
	NextOffset int64  `json:"next_offset,omitempty"`
	Next       *next  `json:"next,omitempty"`
}

func (c call) readOutput(ref string, offset int64, wait patience) (page output, err error) {
	p, err := c.Processes.Wait(c.ctx, c.actor, c.id, ref, wait.duration())
	if err != nil {
		return page, err
	}
	log, err := c.Processes.OpenLog(c.ctx, c.actor, c.id, p.ID, offset)
	if err != nil {
		return page, err
	}
	streams := streams{end: log.Offset}
	for !streams.full {
		outputs, err := log.Next(c.ctx, false)
		if err != nil {
			return page, err
		}
		if len(outputs) == 0 {
			break
		}
		streams.take(outputs)
	}
	p = log.Process
	if streams.full || !p.Ended() {
		streams.holdBack()
	}
	page = output{
		Process:    p.ID,
		Status:     p.Status,
		Exit:       p.Exit,
		Reason:     p.Reason,
		StoppedBy:  show.Process(p).StoppedBy,
		Stdout:     string(streams.text[core.Stdout]),
		Stderr:     string(streams.text[core.Stderr]),
		Dropped:    streams.dropped,
		NextOffset: streams.end,
	}
	if streams.full {
		const why = "There is more output. For only its end, give an offset such as -4000."
		page.Next = &next{why, "sandbox_process_logs", object{"sandbox_id": c.id, "process": p.ID, "offset": streams.end}}
	} else if !p.Ended() {
		const why = "It is still running. This waits for its end; sandbox_process_stop kills it."
		page.Next = c.waitOn(why, "sandbox_process_logs", object{"process": p.ID, "offset": streams.end})
	}
	return page, nil
}

// streams gathers a page of a log.
type streams struct {
	text         [core.Stderr + 1][]byte
	last         core.Stream
	end, dropped int64
	full         bool // some output did not fit
}

func (s *streams) take(outputs []core.Output) {
	for _, output := range outputs {
		room := pageBytes - len(s.text[core.Stdout]) - len(s.text[core.Stderr])
		s.full = len(output.Data) > room
		if room > 0 {
			data := output.Data[:min(len(output.Data), room)]
			s.text[output.Stream] = append(s.text[output.Stream], data...)
			s.last = output.Stream
			s.dropped += output.Offset - s.end
			s.end = output.Offset + int64(len(data))
		}
		if s.full {
			return
		}
	}
}

// holdBack leaves the start of a last character to the next page.
func (s *streams) holdBack() {
	text := s.text[s.last]
	kept := len(whole(text))
	s.text[s.last] = text[:kept]
	s.end -= int64(len(text) - kept)
}

func showProcess(p core.Process) api.Process {
	shown := show.Process(p)
	shown.Argv = show.All(shown.Argv, func(arg string) string { return clip(arg, glimpseBytes) })
	return shown
}

func (c call) startProcess(in struct {
	script
	Name    string             `json:"name,omitempty" jsonschema:"A name to call it by, such as web. No two running processes share one."`
	Restart core.RestartPolicy `json:"restart,omitempty" jsonschema:"When to start it again after it ends. Default never."`
	Port    *int               `json:"port,omitempty" jsonschema:"Answer only once something listens on this TCP port, or fail after wait_seconds."`
	starting
},
) (any, error) {
	command, commandErr := c.command(in.script, 0)
	restart, restartErr := edge.RestartPolicyOf(string(in.Restart))
	if err := cmp.Or(commandErr, restartErr, core.CheckPort(*cmp.Or(in.Port, new(1)), 1)); err != nil {
		return nil, err
	}
	command.Stdin = true
	p, err := c.Processes.Start(c.ctx, c.actor, c.id, core.Process{Name: in.Name, Command: command, Restart: restart})
	if err != nil {
		return nil, err
	}
	if in.Port != nil {
		err = c.Processes.AwaitPort(c.ctx, p, *in.Port, in.patience().duration())
	}
	return showProcess(p), err
}

func (c call) listProcesses(in struct {
	sandboxRef
	paged
},
) (any, error) {
	processes, err := c.Processes.List(c.ctx, c.actor, c.id)
	slices.Reverse(processes)
	return listAll(c, "processes", in.paged, processes, showProcess), err
}

type processRef struct {
	sandboxRef
	Process string `json:"process" jsonschema:"The process's id or name."`
}

type logsArguments struct {
	processRef
	Offset int64    `json:"offset,omitempty" jsonschema:"The byte to start from: the last answer's next_offset, or a negative number to count back from the end. Default 0."`
	Wait   patience `json:"wait_seconds,omitempty" jsonschema:"How long to wait first for the process to end. Default 0."`
}

func (c call) processLogs(in logsArguments) (any, error) {
	page, err := c.readOutput(in.Process, in.Offset, in.Wait)
	if !c.hasMoved(err) {
		return page, err
	}
	p, err := c.Processes.Get(c.ctx, c.actor, c.id, in.Process)
	if err != nil {
		return nil, err
	}
	const why = "The sandbox has moved to another machine. This reads the output there."
	then := &next{why, "sandbox_process_logs", object{"sandbox_id": c.id, "process": p.ID, "offset": in.Offset}}
	return output{Process: p.ID, Status: p.Status, Next: then}, nil
}

type inputArguments struct {
	processRef
	Text  string `json:"text,omitempty" jsonschema:"What to write."`
	Close bool   `json:"close,omitempty" jsonschema:"Close stdin after it."`
}

func (c call) processInput(in inputArguments) (any, error) {
	err := c.Processes.WriteStdin(c.ctx, c.actor, c.id, in.Process, []byte(in.Text), in.Close)
	return object{"written": len(in.Text), "closed": in.Close}, err
}

func (c call) stopProcess(in processRef) (any, error) {
	p, err := c.Processes.Stop(c.ctx, c.actor, c.id, in.Process)
	return showProcess(p), err
}
