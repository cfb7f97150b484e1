package quick

import (
	"strings"
	"testing"

	"emberbox/core"
	"emberbox/testenv/apitest"
)

func endpointOf(s *server, name string) core.Endpoint {
	return apitest.Get[struct{ Endpoint core.Endpoint }](s.Client, "/secrets/"+name).Endpoint
}

func TestEndpointsInTheCLI(t *testing.T) {
	s := start(t)
	c, value := s.cli(), apitest.SecretValue()
	set := func(more ...string) []string { return append([]string{"secret", "set"}, more...) }
	piped(value, c).Prints("gateway endpoint (default)", set("team-llm", "--endpoint", "https://LLM.test/v1/", "--default")...)
	piped(value+"2", c).Prints("https://llm.test", set("team-llm", "--endpoint", "https://llm.test")...)
	piped(value+"3", c).Prints("https://llm.test", set("team-llm")...)
	piped(value, c).Fails(1, "only its value can change", set("team-llm", "--endpoint", "https://llm.test/other")...)
	piped(value, c).Fails(1, "needs a URL", set("bare", "--model", "m")...)
	for range 2 {
		piped(value, c).Prints("bedrock endpoint", set("aws", "--region", "eu-west-1", "--access-key-id", "AKIA1")...)
		c.Prints("(default)", set("gpu", "--endpoint", "http://gpu.test:8000", "--no-key", "--model", "qwen", "--default")...)
	}
	if list := c.Run("secret", "ls"); strings.Count(list, "(default)") != 1 {
		t.Errorf("the secrets are:\n%s", list)
	}
	want := core.Endpoint{Type: core.GatewayEndpoint, URL: "http://gpu.test:8000", Model: "qwen", NoKey: true}
	if got := endpointOf(s, "gpu"); got != want {
		t.Errorf("got %+v", got)
	}
	c.Prints("team_llm=team-llm", "secret", "bind", s.paused(nil).ID, "team-llm")
}

func TestEndpointsInTheDashboard(t *testing.T) {
	s := start(t)
	admin, value := s.person("admin"), apitest.SecretValue()
	// Fields that are hidden for the chosen type may hold anything.
	admin.Submit("/secrets?endpoint=1", "name", "azure", "url", "https://a.openai.azure.com", "model", "deployed",
		"value", value, "region", "left over", "access_key_id", "left over", "default", "on")
	admin.Submit("/secrets?endpoint=1", "name", "aws", "type", "bedrock", "region", "eu-west-1", "access_key_id", "AKIA1",
		"value", value, "header", "left over", "no_key", "on")
	if azure, aws := endpointOf(s, "azure"), endpointOf(s, "aws"); azure.Type != core.AzureEndpoint || aws.Region != "eu-west-1" {
		t.Errorf("got %+v and %+v", azure, aws)
	}
	if page := admin.Page("/secrets"); !page.Has("https://a.openai.azure.com/openai/v1") || page.Has(value) {
		t.Errorf("the page is %s", page.Body)
	}
	admin.Page("/sandboxes/new").Says(200, "model endpoint, azure")
}
