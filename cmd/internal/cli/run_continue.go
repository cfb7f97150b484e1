package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

func (o *runOptions) takeUp(in invocation) (sb api.Sandbox, run api.Run, err error) {
	if len(in.args) == 0 {
		return sb, run, errors.New("name the sandbox: emberbox run SANDBOX --continue")
	}
	if givenFlag(o.forRun) != "" || len(o.spec.Args) > 0 {
		return sb, run, errors.New("--continue keeps the run's own model, budget and other options; to change them, send a new prompt")
	}
	if sb, err = o.existing(in); err != nil {
		return sb, run, err
	}
	if len(in.args) == 1 {
		run, err = lastUnfinished(in, sb)
	} else if run, err = in.FindRun(in.ctx, sb, in.args[1]); core.IsNotFound(err) {
		err = fmt.Errorf("%w. If that is a prompt, leave out --continue: every prompt goes on from the conversation so far", err)
	}
	if err != nil {
		return sb, run, err
	}
	var next api.Run
	if err = in.Call(context.WithoutCancel(in.ctx), http.MethodPost, client.RunPath(run)+"/continue", nil, &next); err == nil {
		note("Taking up run %s: %s", run.ID[:client.ShortID], clip(oneLine(run.Prompt), 200))
	}
	return sb, next, err
}

// lastUnfinished returns the newest run that ended without success, unless a later one has repeated its prompt, as a continuation does.
func lastUnfinished(in invocation, sb api.Sandbox) (api.Run, error) {
	runs, err := listRuns(in, sb)
	i := slices.IndexFunc(runs, func(r api.Run) bool { return r.Error != nil })
	if i < 0 || slices.ContainsFunc(runs[:i], func(later api.Run) bool { return strings.HasSuffix(later.Prompt, runs[i].Prompt) }) {
		return api.Run{}, cmp.Or(err, fmt.Errorf("%s has no unfinished run to take up; send a new prompt, or see: emberbox runs %s", sb.Name, refOf(in, sb)))
	}
	return runs[i], nil
}
