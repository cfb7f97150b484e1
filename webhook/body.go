package webhook

import (
	"encoding/json"
	"strings"

	"emberbox/core"
	"emberbox/db"
)

// timeLayout is the API's.
const timeLayout = "2006-01-02T15:04:05.000000Z"

// payload is a body in the standard format. Its data has the names of the API's events.
type payload struct {
	Type      string      `json:"type"`
	Timestamp string      `json:"timestamp"`
	Data      payloadData `json:"data"`
}

type payloadData struct {
	ID           int64             `json:"id,omitempty"`
	TeamID       string            `json:"team_id"`
	Action       core.Action       `json:"action"`
	Cause        core.Cause        `json:"cause"`
	SandboxID    string            `json:"sandbox_id,omitempty"`
	SandboxName  string            `json:"sandbox_name,omitempty"`
	ActorID      string            `json:"actor_id,omitempty"`
	ActorName    string            `json:"actor_name,omitempty"`
	Metadata     map[string]string `json:"metadata"`
	Error        string            `json:"error,omitempty"`
	DashboardURL string            `json:"dashboard_url,omitempty"`
}

// render returns the body that tells of an event. Dashboard is the origin of the dashboard, if that is known.
func render(format core.WebhookFormat, e core.Event, dashboard string) ([]byte, error) {
	e.Error = errorToSend(e)
	link := ""
	if dashboard != "" {
		link = dashboard + pageAbout(e)
	}
	if format == core.SlackFormat {
		return json.Marshal(slackMessageOf(e, link))
	}
	return json.Marshal(payload{
		Type:      e.Action.Type(),
		Timestamp: e.CreatedAt.UTC().Format(timeLayout),
		Data: payloadData{
			ID: e.ID, TeamID: e.TeamID, Action: e.Action, Cause: e.Cause, SandboxID: e.SandboxID, SandboxName: e.SandboxName,
			ActorID: e.ActorID, ActorName: e.ActorName, Metadata: e.Details, Error: e.Error, DashboardURL: link,
		},
	})
}

// errorToSend leaves out why a build failed, or a start that may have needed one.
// That can quote a Dockerfile's command with its arguments filled in, and its output.
func errorToSend(e core.Event) string {
	switch {
	case e.Error == "":
		return ""
	case e.Action == core.DidEndBuild:
		code, _, _ := strings.Cut(e.Error, ":")
		return code
	case e.Action == core.DidCreate, strings.HasPrefix(e.Error, db.FailedToStart):
		return db.FailedToStart
	}
	return e.Error
}

// pageAbout returns the path of the dashboard's page where a person would go on from an event.
func pageAbout(e core.Event) string {
	team := "/app/" + e.TeamID[:min(len(e.TeamID), 8)]
	sandbox := team + "/sandboxes/" + e.SandboxID
	switch {
	case e.Action.Category() == core.AccessCategory:
		return team + "/team/audit?category=" + core.AccessCategory
	case e.Details["try_id"] != "":
		return team + "/tries/" + e.Details["try_id"]
	case e.Details["run_id"] != "":
		return sandbox + "/agent"
	case e.Action.Category() == "network":
		return sandbox + "/network"
	case e.SandboxID != "" && e.Action != core.DidDelete:
		return sandbox
	case e.Details["template_id"] != "" && e.Action != core.DidDeleteTemplate:
		return team + "/templates/" + e.Details["template_id"]
	}
	return team + "/team/audit"
}
