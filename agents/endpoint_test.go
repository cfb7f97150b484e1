package agents_test

import (
	"fmt"
	"strings"
	"testing"

	"emberbox/core"
)

func endpoint(kind core.EndpointType, model string) core.Binding {
	e := &core.Endpoint{Type: kind, URL: "https://llm.test", Model: model}
	if kind == core.BedrockEndpoint {
		e.Region = "eu-west-1"
	}
	return core.Binding{EnvKey: "MODELS", StandIn: "stand-in", Secret: core.Secret{Name: "models", Endpoint: e}}
}

func TestAnEndpointComesBeforeAProvidersKey(t *testing.T) {
	for _, row := range []struct {
		agent   string
		binding core.Binding
		want    []string
	}{
		{"claude-code", endpoint("gateway", "qwen"), []string{
			"--model=qwen", "ANTHROPIC_API_KEY: ", "ANTHROPIC_AUTH_TOKEN:stand-in", "ANTHROPIC_BASE_URL:https://llm.test ",
			"ANTHROPIC_DEFAULT_HAIKU_MODEL:qwen", "ANTHROPIC_DEFAULT_OPUS_MODEL:qwen",
		}},
		{"claude-code", endpoint("bedrock", ""), []string{
			"CLAUDE_CODE_USE_BEDROCK:1", "AWS_REGION:eu-west-1", "AWS_BEARER_TOKEN_BEDROCK:stand-in",
		}},
		{"codex", endpoint("gateway", ""), []string{
			`model_provider="emberbox"`, `"base_url"="https://llm.test/v1"`, `"env_key"="MODELS"`,
		}},
		{"codex", endpoint("bedrock", "m"), []string{`base_url="https://llm.test/openai/v1"`, `region="eu-west-1"`}},
		{"opencode", endpoint("gateway", "anthropic/m"), []string{
			"--model=emberbox/anthropic/m", `"npm":"@ai-sdk/openai-compatible"`, `"apiKey":"stand-in"`,
		}},
		{"opencode", endpoint("anthropic", "m"), []string{`"npm":"@ai-sdk/anthropic"`, `"baseURL":"https://llm.test/v1"`}},
		{"custom", endpoint("openai", "m"), []string{"OPENAI_API_KEY:stand-in", "EMBERBOX_MODEL:m"}},
	} {
		command, err := kind(row.agent).Command(spec{Name: row.agent}, core.RunSpec{Prompt: "p"}, "", keys, row.binding)
		for _, want := range row.want {
			if got := fmt.Sprint(command.Argv, command.Env); err != nil || !strings.Contains(got, want) {
				t.Errorf("%s lacks %s (%v)", got, want, err)
			}
		}
	}
}

func TestRunsThatAnEndpointCannotServeAreRefused(t *testing.T) {
	revoked := endpoint("gateway", "m")
	revoked.Secret.Revoked = true
	for _, row := range []struct {
		agent   string
		binding core.Binding
		env     env
		cost    float64
		want    string
	}{
		{"claude-code", revoked, keys, 0, "has been revoked"},
		{"claude-code", endpoint("azure", "m"), nil, 0, "needs a key"},
		{"codex", endpoint("anthropic", "m"), nil, 0, "needs a key"},
		{"codex", endpoint("azure", ""), nil, 0, "which model"},
		{"opencode", endpoint("gateway", ""), nil, 0, "which model"},
		{"opencode", endpoint("gateway", "m"), nil, 1, "does not know the prices"},
	} {
		run := core.RunSpec{Prompt: "p", Budget: core.Budget{CostUSD: row.cost}}
		_, err := kind(row.agent).Command(spec{Name: row.agent}, run, "", row.env, row.binding)
		if err == nil || !strings.Contains(err.Error(), row.want) {
			t.Errorf("%s: got %v, want %q", row.agent, err, row.want)
		}
	}
}

func TestClaudeCodeNeedsNoKeyBesideItsOwnVariables(t *testing.T) {
	for name, accepted := range map[string]bool{"ANTHROPIC_AUTH_TOKEN": true, "CLAUDE_CODE_USE_VERTEX": true, "OTHER": false} {
		_, err := kind("claude-code").Command(spec{Name: "claude-code"}, core.RunSpec{Prompt: "p"}, "", env{name: "1"})
		if (err == nil) != accepted {
			t.Errorf("with %s: %v", name, err)
		}
	}
}

func TestOpencodeKeepsTheUsersSettingsForAnEndpointsModel(t *testing.T) {
	own := env{"OPENCODE_CONFIG_CONTENT": `{"provider":{"emberbox":{"models":{"m":{"limit":{"context":9}}}}}}`}
	command, err := kind("opencode").Command(spec{Name: "opencode"}, core.RunSpec{Prompt: "p"}, "", own, endpoint("openai", "m"))
	if got := command.Env["OPENCODE_CONFIG_CONTENT"]; err != nil || !strings.Contains(got, `"m":{"limit":{"context":9}}`) {
		t.Errorf("got %s (%v)", got, err)
	}
}
