package quick

import (
	"fmt"
	"testing"

	"emberbox/testenv/apitest"
	"emberbox/testenv/checks"
)

func TestTemplateRequestsThatAreRefused(t *testing.T) {
	s := start(t)
	for cause, spec := range map[string]object{
		"needs exactly one":     {},
		"one of from":           {"from": "a", "from_template": "base"},
		"step 2: give exa":      {"from": "a", "steps": []object{{"run": "a"}, {"run": "a", "workdir": "b"}}},
		"user's name":           {"from": "a", "steps": []object{{"user": object{"name": "a b"}}}},
		"claude-code":           {"from": "a", "agent": "clippy"},
		"not a whole host name": {"from": "a", "network": apitest.Rules{AllowOut: []string{"npm"}}},
	} {
		checks.BadRequest("POST /templates", object{"name": "bad", "build_spec": spec}, cause).Check(s.Client)
	}
	reserved := object{"name": "superserve/mine", "build_spec": object{"from": "a"}}
	s.Call("POST", "/templates", reserved).Fails(400, "bad_request", "system's")
	s.Call("DELETE", "/templates/emberbox%2Fcodex", nil).Fails(409, "conflict", "system's")

	failed := s.failedTemplate("failed", object{})
	again := object{"name": " Failed ", "build_spec": object{"from": "a"}}
	s.Call("POST", "/templates", again).Fails(409, "conflict", "already")
	s.Call("POST", "/sandboxes", object{"from_template": failed.ID}).Fails(409, "conflict", "image_pull_failed")
}

func TestImageRequestsThatAreRefused(t *testing.T) {
	s := start(t)
	s.Call("POST", "/sandboxes", object{"image": "a b"}).Fails(400, "bad_request", "image")
	s.Call("POST", "/sandboxes", object{"image": "a", "from_template": "b"}).Fails(400, "bad_request", "only one")
	restricted, _ := s.NewKey(object{"restricted": true})
	restricted.Call("POST", "/sandboxes", object{"image": "a"}).Fails(403, "forbidden", "restricted")
	request := object{"name": "a", "build_spec": object{"from": "a"}}
	restricted.Call("POST", "/templates", request).Fails(403, "forbidden", "restricted")
}

func TestListingTemplates(t *testing.T) {
	s := start(t)
	base := apitest.Get[apitest.Template](s.Client, "/templates/superserve%2Fbase")
	if base.Name != "emberbox/base" || base.Status != "ready" {
		t.Errorf("got %+v", base)
	}
	if system := apitest.Get[[]apitest.Template](s.Client, "/templates?owner=system"); len(system) != 8 {
		t.Errorf("got %+v", system)
	}
	for _, name := range []string{" Team/Site ", "team/child", "other"} {
		s.failedTemplate(name, object{})
	}
	for query, want := range map[string]string{
		"name_prefix=Team/&sort=name&order=asc": "[team/child team/site]",
		"owner=team":                            "[other team/child team/site]",
		"owner=team&limit=1&offset=1":           "[team/child]",
	} {
		var names []string
		for _, listed := range apitest.Get[[]apitest.Template](s.Client, "/templates?"+query) {
			names = append(names, listed.Name)
		}
		if got := fmt.Sprint(names); got != want {
			t.Errorf("?%s gave %s, want %s", query, got, want)
		}
	}
}
