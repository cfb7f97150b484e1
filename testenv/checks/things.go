package checks

import (
	"strings"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

// Things are the ids of what a team has, by the word that stands for each in a Route.
type Things map[string]string

// Belongings gives the client's team one of each thing that a route can name, beside those that the caller has made.
func Belongings(
	c apitest.Client, b apitest.Sandbox, snapshot apitest.Snapshot, template apitest.Template, run string, try apitest.Try,
) Things {
	c.T.Helper()
	_, key := c.NewKey(object{})
	_, agent := c.NewKey(object{"restricted": true})
	member := c.Person(c.Invite("viewer"), uuid.NewString())
	invitation := c.Call("POST", apitest.OurTeam+"/invitations", nil).Is(201)
	hook := c.Call("POST", "/webhooks", object{"name": uuid.NewString(), "url": absentReceiver}).Is(201)
	return Things{
		"{sandbox}":    b.ID,
		"{snapshot}":   snapshot.ID,
		"{template}":   template.ID,
		"{build}":      template.BuildID,
		"{run}":        run,
		"{try}":        try.ID,
		"{attempt}":    try.Attempts[0].SandboxID,
		"{name}":       c.Secret(object{"name": "OPENAI_API_KEY", "value": apitest.SecretValue()}).ID,
		"{custom}":     c.Secret(object{"name": "custom", "value": apitest.SecretValue(), "hosts": []string{"api.test"}}).ID,
		"{team}":       c.Team().ID,
		"{key}":        key.ID,
		"{agent}":      agent.ID,
		"{member}":     c.UserID(member.Email),
		"{invitation}": apitest.As[struct{ ID string }](invitation).ID,
		"{webhook}":    apitest.As[struct{ ID string }](hook).ID,
	}
}

// missing names things that nobody has, in the same team.
func (ours Things) missing() Things {
	none := Things{}
	for name := range ours {
		none[name] = uuid.NewString()
	}
	none["{team}"] = ours["{team}"]
	return none
}

// whatIDMeans gives the thing that {id} stands for after the name of each list.
var whatIDMeans = map[string]string{
	"sandboxes": "{sandbox}", "snapshots": "{snapshot}", "secrets": "{name}", "templates": "{template}", "builds": "{build}",
	"members": "{member}", "invitations": "{invitation}", "keys": "{key}", "teams": "{team}", "tries": "{try}",
	"webhooks": "{webhook}",
}

// fill puts ids and a role's name in a row's text, and reports whether the text named anything of the team's.
func (ours Things) fill(text string, role core.Role) (filled string, named bool) {
	text = strings.NewReplacer(
		":id", "{id}", "{role}", string(role), "{process}", "p", "{env_key}", "KEY", "{port}", "3000",
		"{node}", "none", "{digest}", LayerDigest, "shares/{key}", "shares/{agent}", "{delivery}", core.Latest,
	).Replace(text)
	for _, ofAttempt := range []string{"/keep", "/result"} {
		text = strings.Replace(text, "{id}"+ofAttempt, "{attempt}"+ofAttempt, 1)
	}
	text = strings.Replace(text, "{id}/header", "{custom}/header", 1)
	for list, name := range whatIDMeans {
		text = strings.ReplaceAll(text, list+"/{id}", list+"/"+name)
	}
	filled = text
	for name, id := range ours {
		filled = strings.ReplaceAll(filled, name, id)
	}
	return filled, filled != text
}

func (ours Things) areNotIn(a apitest.Answer) {
	a.T.Helper()
	for name, id := range ours {
		if a.Has(id) {
			a.T.Errorf("%s shows a %s that is not the caller's", a.What, name)
		}
	}
}
