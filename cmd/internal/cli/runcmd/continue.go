package runcmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

// takeUp continues the run that the second argument names, or else the last that did not succeed.
func (o *runOptions) takeUp(in command.Invocation) (sb api.Sandbox, run api.Run, err error) {
	if len(in.Args) == 0 {
		return sb, run, errors.New("name the sandbox: emberbox run SANDBOX --continue")
	}
	if givenFlag(o.promptFlags) != "" || len(o.spec.Args) > 0 {
		return sb, run, errors.New("--continue keeps the run's own model and other options, and takes only " +
			"--max-cost, --max-tokens and --max-time; to change the others, send a new prompt")
	}
	if sb, err = o.existing(in); err != nil {
		return sb, run, err
	}
	if len(in.Args) == 1 {
		run, err = lastUnfinished(in, sb)
	} else if run, err = in.FindRun(in.Ctx, sb, in.Args[1]); core.IsNotFound(err) {
		err = fmt.Errorf("%w. If that is a prompt, leave out --continue: every prompt goes on from the conversation so far", err)
	}
	if err != nil {
		return sb, run, err
	}
	var next api.Run
	// A limit that no flag has set is left out of the JSON, and so stays as it was.
	change := map[string]core.Budget{"budget": o.spec.Budget}
	err = in.Call(context.WithoutCancel(in.Ctx), http.MethodPost, client.RunPath(run)+"/continue", change, &next)
	if err != nil {
		return sb, next, err
	}
	in.Note("Taking up run %s: %s", run.ID[:client.ShortID], command.Clip(command.OneLine(run.Prompt), 200))
	return sb, next, nil
}

// lastUnfinished returns the newest run that ended without success. A run does not count once a later one has repeated
// its prompt, as a continuation does.
func lastUnfinished(in command.Invocation, sb api.Sandbox) (api.Run, error) {
	runs, err := listRuns(in, sb)
	if err != nil {
		return api.Run{}, err
	}
	at := slices.IndexFunc(runs, func(r api.Run) bool { return r.Error != nil })
	repeats := func(later api.Run) bool { return strings.HasSuffix(later.Prompt, runs[at].Prompt) }
	if at < 0 || slices.ContainsFunc(runs[:at], repeats) {
		return api.Run{}, fmt.Errorf("%s has no unfinished run to take up; send a new prompt, or see: emberbox runs %s",
			sb.Name, command.RefOf(in, sb))
	}
	return runs[at], nil
}
