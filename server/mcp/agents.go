package mcp

import (
	"cmp"
	"slices"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/server/api/mcpapi"
	"emberbox/server/show"
)

// eventBytes is how much is shown of one event's text, and of its input.
const eventBytes = 8 << 10

var agentTools = []tool{
	define("sandbox_agent_run", "Give the sandbox's agent a task", destroys|reachesOut, toWake, call.startRun,
		"Give a prompt to the coding agent of a sandbox that was created with agent, and get its final message. It "+
			"works unattended, with every permission in that sandbox, and its model costs money. It remembers earlier "+
			"prompts, and takes one at a time. A run that outlasts wait_seconds goes on, and next says how to wait. "+
			"sandbox_changes shows what it changed."),
	define("sandbox_agent_result", "Wait for an agent's run", reads, anywhere, call.runResult,
		"Get a run's status, final message, error and cost, and perhaps first wait for it to end. It does not wake "+
			"the sandbox."),
	define("sandbox_agent_events", "Read what an agent did", reads, toTranscript, call.runEvents,
		"Read a page of a run's transcript so far: what the agent said, the tools that it called, and their results. "+
			"Long events are shortened. It does not wake the sandbox."),
	define("sandbox_agent_list", "List an agent's runs", reads, anywhere, call.listRuns,
		"List a sandbox's runs, newest first, with their statuses and the start of their prompts and messages."),
	define("sandbox_agent_cancel", "Cancel an agent's run", destroys|repeatable, toCancelRun, call.cancelRun,
		"End a queued or running run, and all that it started. What it has written to files stays."),
}

type runRef struct {
	sandboxRef
	RunID string `json:"run_id,omitempty" jsonschema:"The run's id. Default: the sandbox's latest."`
}

func (t runRef) ref() string { return cmp.Or(t.RunID, core.Latest) }

// outcome is one run, with a page of its message.
type outcome struct {
	api.Run
	Next *next `json:"next,omitempty"`
}

// tell answers with a run, and its message from an offset on, unless there is an error.
func (c call) tell(run core.Run, offset count, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	answer := outcome{Run: show.Run(run)}
	answer.Prompt = clip(answer.Prompt, glimpseBytes)
	answer.Message = answer.Message[min(int(offset), len(answer.Message)):]
	if !run.Ended() {
		const why = "The run has not ended. This waits for it; sandbox_agent_events shows what it has done so far."
		answer.Message = clip(answer.Message, glimpseBytes)
		answer.Next = c.waitOn(why, "sandbox_agent_result", object{"run_id": run.ID})
	} else if len(answer.Message) > pageBytes {
		answer.Message = whole([]byte(answer.Message[:pageBytes]))
		rest := object{"sandbox_id": c.id, "run_id": run.ID, "offset": int(offset) + len(answer.Message)}
		answer.Next = &next{"The message goes on.", "sandbox_agent_result", rest}
	}
	return answer, nil
}

func (c call) startRun(in struct {
	sandboxRef
	Prompt          string      `json:"prompt" jsonschema:"The task, with all that the agent needs to know: it cannot see this conversation, or ask."`
	Model           string      `json:"model,omitempty" jsonschema:"The model, as the agent names it. Default: the agent's own."`
	NewConversation bool        `json:"new_conversation,omitempty" jsonschema:"Forget the earlier prompts."`
	Budget          core.Budget `json:"budget,omitzero" jsonschema:"End the run once it goes past any of these."`
	PauseWhenDone   bool        `json:"pause_when_done,omitempty" jsonschema:"Pause the sandbox after the run."`
	starting
},
) (any, error) {
	run, err := c.Runs.Start(c.ctx, c.actor, c.id, core.RunSpec{
		Prompt:          in.Prompt,
		Model:           in.Model,
		NewConversation: in.NewConversation,
		Budget:          in.Budget,
		PauseWhenDone:   in.PauseWhenDone,
	})
	if err != nil {
		return nil, err
	}
	run, err = c.Runs.Wait(c.ctx, c.actor, c.id, run.ID, in.patience().duration())
	return c.tell(run, 0, err)
}

func (c call) runResult(in struct {
	runRef
	Wait   patience `json:"wait_seconds,omitempty" jsonschema:"How long to wait for it to end. Default 0."`
	Offset count    `json:"offset,omitempty" jsonschema:"The byte of the message to start from, for a later page."`
},
) (any, error) {
	run, err := c.Runs.Wait(c.ctx, c.actor, c.id, in.ref(), in.Wait.duration())
	return c.tell(run, in.Offset, err)
}

type cancelArguments struct {
	sandboxRef
	RunID string `json:"run_id" jsonschema:"The run's id, or latest."`
}

func (c call) cancelRun(in cancelArguments) (any, error) {
	run, err := c.Runs.Cancel(c.ctx, c.actor, c.id, in.RunID)
	return c.tell(run, 0, err)
}

func (c call) listRuns(in struct {
	sandboxRef
	paged
	BeforeFork bool `json:"before_fork,omitempty" jsonschema:"List the runs that a fork inherited, instead of its own."`
},
) (any, error) {
	read := c.Runs.List
	if in.BeforeFork {
		read = c.Runs.ListInherited
	}
	runs, total, err := read(c.ctx, c.actor, c.id, in.page())
	return list(c, "runs", in.paged, runs, total, func(run core.Run) api.Run {
		shown := show.Run(run)
		shown.Prompt = clip(shown.Prompt, glimpseBytes)
		shown.Message = clip(shown.Message, glimpseBytes)
		return shown
	}), err
}

func showEvent(entry core.Entry) core.RunEvent {
	event := entry.RunEvent
	event.Text = clip(event.Text, eventBytes)
	event.Raw = ""
	if len(event.Input) > eventBytes {
		event.Input = mcpapi.Encode(clip(string(event.Input), eventBytes))
	}
	return event
}

// isNoise reports whether an event tells a model nothing.
// The last event repeats the usage, and an event of the type other has only its raw form.
func isNoise(entry core.Entry) bool {
	return entry.Type == core.EventUsage || entry.Type == core.EventOther
}

type eventsArguments struct {
	runRef
	Offset int64 `json:"offset,omitempty" jsonschema:"Where to start: the last answer's next_offset, or a negative number of bytes back from the end, such as -20000. Default 0."`
}

func (c call) runEvents(in eventsArguments) (any, error) {
	transcript, err := c.Runs.OpenTranscript(c.ctx, c.actor, c.id, in.ref(), in.Offset)
	if err != nil {
		return nil, err
	}
	var entries []core.Entry
	for {
		read, err := transcript.Next(c.ctx, false)
		if err != nil {
			return nil, err
		}
		atEnd := len(read) == 0 || read[0].Type == core.EventEnd
		entries = append(entries, slices.DeleteFunc(read, isNoise)...)
		shown := fitting(entries, showEvent)
		run := transcript.Run
		answer := object{"run_id": run.ID, "status": run.Status, "events": shown, "next_offset": transcript.Offset}
		if len(shown) < len(entries) {
			offset := entries[len(shown)].Offset
			c.args["run_id"] = run.ID // by the next call, another run may be the latest
			answer["next_offset"] = offset
			answer["next"] = c.more("offset", offset)
			return answer, nil
		}
		if atEnd {
			return answer, nil
		}
	}
}
