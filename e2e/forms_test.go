package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/uuid"
)

func TestTheTemplateFormKeepsWhatItDoesNotShow(t *testing.T) {
	s := alongside(t)
	c := s.client(t).otherTeam()
	member, viewer := s.person(t, c.invite("member"), uuid.NewString()), s.person(t, c.invite("viewer"), uuid.NewString())
	value := newKey()
	made := c.template("form", object{
		"from": registryHost + "/none", "agent": object{"command": []string{"mine"}, "provider": "openai"},
		"steps": []object{{"env": object{"key": "KEY", "value": value}}, {"run": "make a-private-step"}},
	})
	made.followLog("")
	page := "/templates/" + made.ID
	for _, seen := range []struct {
		answer
		hidden string
	}{{member.page(page), value}, {member.page(page + "/settings"), value}, {viewer.page(page), "a-private-step"}} {
		if strings.Contains(string(seen.is(200).body), seen.hidden) {
			t.Errorf("%s shows %s", seen.what, seen.hidden)
		}
	}

	change := func(pairs ...string) answer {
		return member.post(member.root+page+"/settings", append(pairs, "source", "image", "image", " "+registryHost+"/none ", "agent", "custom", "size", "unchanged")...)
	}
	change("step_kind", "env", "step", "OTHER").says(400, "write a variable as NAME=value")
	change("image", " ").says(400, "Name an image")
	change("step_kind", "run", "step", "a\r\nb", "step_kind", "run", "step", " ", "step_kind", "env", "step", "KEY", "step_kind", "env", "step", "A=b=c", "step_kind", "sudoer", "step", "dev").is(200)
	spec := as[struct {
		Spec struct{ Steps, Agent any } `json:"build_spec"`
	}](c.call("GET", page, nil).is(200)).Spec
	want := `{"Steps":[{"run":"a\nb"},{"env":{"key":"KEY","value":"` + value + `"}},{"env":{"key":"A","value":"b=c"}},{"user":{"name":"dev","sudo":true}}],` +
		`"Agent":{"command":["mine"],"name":"custom","provider":"openai"}}`
	if got, _ := json.Marshal(spec); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
