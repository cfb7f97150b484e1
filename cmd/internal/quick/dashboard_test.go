package quick

import (
	"encoding/json"
	"html"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"emberbox/testenv/apitest"
)

func TestTheTemplateFormKeepsWhatItDoesNotShow(t *testing.T) {
	s := start(t)
	member, viewer := s.person("member"), s.person("viewer")
	value := apitest.SecretValue()
	made := s.failedTemplate("form", object{
		"agent": object{"command": []string{"mine"}, "provider": "openai"},
		"steps": []object{{"env": object{"key": "KEY", "value": value}}, {"run": "make a-private-step"}},
	})
	page := "/templates/" + made.ID
	for _, seen := range []struct {
		apitest.Answer
		hidden string
	}{{member.Page(page), value}, {member.Page(page + "/settings"), value}, {viewer.Page(page), "a-private-step"}} {
		if seen.Is(200).Has(seen.hidden) {
			t.Errorf("%s shows %s", seen.What, seen.hidden)
		}
	}

	change := func(pairs ...string) apitest.Answer {
		pairs = append(pairs, "source", "image", "image", " "+absentImage+" ", "agent", "custom", "size", "unchanged")
		return member.Submit(page+"/settings", pairs...)
	}
	change("step_kind", "env", "step", "OTHER").Says(400, "write a variable as NAME=value")
	change("image", " ").Says(400, "Name an image")
	change(
		"step_kind", "run", "step", "a\r\nb",
		"step_kind", "run", "step", " ",
		"step_kind", "env", "step", "KEY",
		"step_kind", "env", "step", "A=b=c",
		"step_kind", "sudoer", "step", "dev",
	).Is(200)
	spec := apitest.Get[struct {
		Spec struct{ Steps, Agent any } `json:"build_spec"`
	}](s.Client, page).Spec
	want := `{"Steps":[{"run":"a || exit\nb"},{"env":{"key":"KEY","value":"` + value + `"}},{"env":{"key":"A","value":"b=c"}},` +
		`{"user":{"name":"dev","sudo":true}}],"Agent":{"command":["mine"],"name":"custom","provider":"openai"}}`
	if got, _ := json.Marshal(spec); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheSandboxFormsNameWhatIsWrong(t *testing.T) {
	s := start(t)
	member, b := s.person("member"), s.paused(nil)
	member.Submit("/sandboxes", "idle_timeout", "7").Says(400, "must be a time with its unit")
	member.Submit(b.Path("/settings"), "max_lifetime", "1s").Says(400, "would delete it at once")
	member.Submit(b.Path("/previews"), "port", "80", "access", "private").Says(400, "1024")
	member.Submit(b.Path("/network/allow"), "rule", "::1").Says(400, "IPv6")
	if all := apitest.Get[[]apitest.Sandbox](s.Client, "/sandboxes"); len(all) != 1 || all[0].Network.AllowOut != nil {
		t.Errorf("refused forms left %+v", all)
	}
}

func TestTheSettingsFormChangesOnlyWhatItSends(t *testing.T) {
	s := start(t)
	const hostile = `<img src=x onerror=alert(1)>`
	member, b := s.person("member"), s.paused(object{"timeout_seconds": 9999})
	member.Submit(b.Path("/settings"), "name", " "+hostile+" ").Is(200)
	now := apitest.Get[apitest.Sandbox](s.Client, b.Path(""))
	if now.Name != hostile || now.Timeout == nil || *now.Timeout != 9999 {
		t.Errorf("it is now %+v", now)
	}
	for _, path := range []string{"/sandboxes", b.Path(""), b.Path("/settings"), b.Path("/events"), "/team/audit"} {
		if page := member.Page(path).Is(200); page.Has(hostile) || !page.Has(html.EscapeString(hostile)) {
			t.Errorf("%s does not show the name as text", path)
		}
	}
}

func TestABulkActionTakesOnlyThePickedSandboxes(t *testing.T) {
	s := start(t)
	first, second, spared := s.paused(nil), s.paused(nil), s.paused(nil)
	s.person("member").Submit("/sandboxes/bulk", "action", "Deleted", "id", first.ID, "id", second.ID).Says(200, "Deleted 2 of 2")
	if left := apitest.Get[[]apitest.Sandbox](s.Client, "/sandboxes"); len(left) != 1 || left[0].ID != spared.ID {
		t.Errorf("there is left %+v", left)
	}
}

var copyButton = regexp.MustCompile(`data-copy="([^"]*)"`)

// samples are what a page's buttons copy.
func samples(p apitest.Person, path string) (texts []string) {
	p.T.Helper()
	for _, match := range copyButton.FindAllSubmatch(p.Page(path).Is(200).Body, -1) {
		texts = append(texts, html.UnescapeString(string(match[1])))
	}
	return texts
}

// quickstarts are the SDKs' examples, by the query of the page that shows each.
var quickstarts = map[string]string{
	"":             "../../../sdk/typescript/examples/quickstart.ts",
	"?with=python": "../../../sdk/python/examples/quickstart.py",
}

func TestTheConnectPageHasTheExamplesAndAnAddressForPrograms(t *testing.T) {
	s := start(t)
	plain, secure := s.person("viewer"), s.Stranger()
	secure.Origin = s.secureOrigin()
	secure.Root = plain.Root
	secure.Post("/login", "email", plain.Email, "password", apitest.Password).Is(200)

	for _, p := range []apitest.Person{plain, secure} {
		for query, file := range quickstarts {
			program, err := os.ReadFile(file)
			must(t, err)
			shown := samples(p, "/connect"+query)
			hasAddress := strings.HasPrefix(shown[len(shown)-1], "export EMBERBOX_URL="+s.BaseURL+"\n")
			if !slices.Contains(shown, strings.TrimSpace(string(program))) || !hasAddress {
				t.Errorf("%s shows for %s: %q", p.Origin, file, shown)
			}
		}
		var settings [2]struct {
			MCPServers struct {
				Emberbox struct {
					URL          string
					Env, Headers map[string]string
				}
			}
		}
		for i, text := range samples(p, "/connect?with=mcp") {
			must(t, json.Unmarshal([]byte(text), &settings[i]))
		}
		overHTTP, onStdio := settings[0].MCPServers.Emberbox, settings[1].MCPServers.Emberbox
		if overHTTP.URL != s.BaseURL+"/mcp" || onStdio.Env["EMBERBOX_URL"] != s.BaseURL {
			t.Fatalf("%s shows for MCP: %+v", p.Origin, settings)
		}
		s.Stranger().Send("POST", overHTTP.URL, strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`),
			"Authorization", strings.Replace(overHTTP.Headers["Authorization"], "ss_live_...", bootstrapKey, 1),
			"Content-Type", "application/json",
			"Accept", "application/json, text/event-stream",
		).Says(200, "sandbox_create")
	}
}
