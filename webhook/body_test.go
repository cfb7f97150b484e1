package webhook

import (
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/db"
)

func TestNoBodyQuotesABuildsCommand(t *testing.T) {
	const quoted = `Dockerfile:3: process "/bin/sh -c login --token hunter2" did not complete`
	build := core.Build{Error: &core.Error{Code: core.StepFailed, Message: quoted}}
	for _, row := range []struct {
		event core.Event
		want  string
	}{
		{core.Event{Action: core.DidEndBuild, Error: build.Failure()}, "step_failed"},
		{core.Event{Action: core.DidCreate, Error: quoted}, "failed to start"},
		{core.Event{Action: core.DidEndRun, Error: db.FailedToStart + ": " + quoted}, "failed to start"},
	} {
		for _, format := range []core.WebhookFormat{core.StandardFormat, core.SlackFormat} {
			body, err := render(format, row.event, "")
			want := row.want
			if format == core.SlackFormat {
				want = strings.ReplaceAll(want, "_", " ")
			}
			if err != nil || strings.Contains(string(body), "hunter2") || !strings.Contains(string(body), want) {
				t.Errorf("got %s: %v", body, err)
			}
		}
	}
}
