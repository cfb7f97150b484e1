package show

import (
	"cmp"
	"time"

	"emberbox/core"
	"emberbox/server/api"
)

// Try renders a try, with a row for each attempt.
func Try(t core.Try) api.Try {
	return api.Try{
		ID:         t.ID,
		SandboxID:  t.SandboxID,
		SnapshotID: t.SnapshotID,
		CheckSpec:  t.Check,
		Done:       t.Done(),
		CreatedAt:  api.Time{Time: t.CreatedAt},
		Attempts:   All(t.Attempts, Result),
	}
}

// Result renders one sandbox's row.
func Result(r core.Result) api.Result {
	run := Run(r.Run)
	return api.Result{
		SandboxID:     r.Sandbox.ID,
		Name:          r.Sandbox.Name,
		SandboxStatus: r.Sandbox.Status,
		Stage:         r.Stage,
		RunID:         run.ID,
		Prompt:        run.Prompt,
		Model:         cmp.Or(run.Model, r.Sandbox.Agent.Spec.Model),
		Outcome:       run.Status,
		Undone:        run.Undone,
		Error:         run.Error,
		Message:       run.Message,
		Seconds:       r.Time.Round(time.Millisecond).Seconds(),
		CostUSD:       r.CostUSD,
		Changes:       r.Changes,
		ChangesError:  r.ChangesError,
		Check:         r.Check,
		Pullable:      r.Sandbox.Origin.Repo.Dir != "",
	}
}
