package quick

import (
	"strings"
	"testing"

	"emberbox/testenv/apitest"
)

func (s *server) callTool(name string, args object) apitest.Answer {
	s.t.Helper()
	message := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": name, "arguments": args}}
	return s.ForMCP().Call("POST", "/mcp", message)
}

func TestTheDashboardAndMCPRefuseSearchesAsTheAPIDoes(t *testing.T) {
	s := start(t)
	b := s.paused(object{"name": "findable", "metadata": object{"a": "b"}})
	owner := s.person("owner")
	long := strings.Repeat("x", 60_000)
	for _, page := range []string{"/sandboxes", "/team/audit"} {
		owner.Page(page+"?q="+long).Says(400, "1000 characters")
		owner.Page(page+"?q=%00").Says(400, "NUL")
		owner.Page(page+"?"+strings.Repeat("status=paused&", 40_000)).Says(400, "1000 parameters")
	}
	for _, labels := range []string{"a=" + long, "a=b%00", "a%00=b"} {
		if owner.Page("/sandboxes?q=" + labels).Is(400).Has(b.Name) {
			t.Errorf("the labels %.20s match", labels)
		}
	}

	for _, refusal := range []struct {
		tool  string
		args  object
		cause string
	}{
		{"sandbox_list", object{"name": long}, "1000 characters"},
		{"sandbox_list", object{"name": "\x00"}, "NUL"},
		{"sandbox_list", object{"metadata": object{"a": long}}, "2048 bytes"},
		{"sandbox_template_list", object{"name_prefix": long}, "1000 characters"},
	} {
		s.callTool(refusal.tool, refusal.args).Says(200, refusal.cause)
	}
}
