package agents_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/internal/property"
)

var keys = env{"ANTHROPIC_API_KEY": "a", "CODEX_API_KEY": "o"}

func TestCommand(t *testing.T) {
	run := core.RunSpec{Prompt: "-x 1", Args: []string{"--more"}, MCPServers: map[string]core.MCPServer{
		"l": {Command: "srv", Args: []string{"a\x7f"}, Env: env{"A": "1"}},
		"r": {URL: "https://mcp.test", Headers: env{"H": "2"}},
	}}
	const servers = `{"l":{"command":"srv","args":["a` + "\x7f" + `"],"env":{"A":"1"}},` +
		`"r":{"url":"https://mcp.test","headers":{"H":"2"}}}`
	addTypes := strings.NewReplacer(`{"command"`, `{"type":"stdio","command"`, `{"url"`, `{"type":"http","url"`)
	for _, row := range []struct {
		agent spec
		argv  string
		env   env
	}{
		{
			agent: spec{Name: "claude-code"},
			argv: `/usr/local/bin/claude -p --output-format stream-json --verbose --dangerously-skip-permissions ` +
				`--model=m --resume=id --mcp-config={"mcpServers":` + addTypes.Replace(servers) + `} --more -- -x 1`,
		},
		{
			agent: spec{Name: "codex"},
			argv: `/usr/local/bin/codex exec -c features.plugins=false -c features.api_key_model_discovery=false ` +
				`-c analytics.enabled=false -c check_for_update_on_startup=false ` +
				`-c mcp_servers.l={command="srv",args=["a\u007f"],env={"A"="1"},` +
				`env_vars=["ANTHROPIC_API_KEY","CODEX_API_KEY","NODE_EXTRA_CA_CERTS","SSL_CERT_FILE"]} ` +
				`-c mcp_servers.r={url="https://mcp.test",http_headers={"H"="2"}} --more --model=m ` +
				`--json --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check resume -- id -x 1`,
		},
		{
			agent: spec{Name: "opencode"},
			argv: `/usr/local/bin/opencode run --format json --auto --thinking --model=anthropic/m --session=id ` +
				`--more --message --message=-x 1`,
			env: env{"OPENCODE_CONFIG_CONTENT": `{"mcp":{` +
				`"l":{"command":["srv","a` + "\x7f" + `"],"environment":{"A":"1"},"type":"local"},` +
				`"r":{"headers":{"H":"2"},"oauth":false,"type":"remote","url":"https://mcp.test"}}}`},
		},
		{
			spec{Name: "custom", Command: []string{"mine", "x{prompt}"}}, "mine x{prompt} --more -x 1",
			env{"EMBERBOX_MODEL": "m", "EMBERBOX_MCP_SERVERS": servers},
		},
		{
			spec{Name: "custom", Command: []string{"mine", "{prompt}", "y"}}, "mine -x 1 y --more",
			env{"EMBERBOX_MODEL": "m", "EMBERBOX_MCP_SERVERS": servers},
		},
	} {
		row.agent.Model = "m"
		got, err := kind(row.agent.Name).Command(row.agent, run, `id {"input_tokens":1}`, keys)
		if argv := strings.Join(got.Argv, " "); err != nil || argv != row.argv || !reflect.DeepEqual(got.Env, row.env) {
			t.Errorf("got %v\n%s\n%v\nwant\n%s\n%v", err, argv, got.Env, row.argv, row.env)
		}
	}
}

func TestCommandChoosesOrRefuses(t *testing.T) {
	router, servers := env{"OPENROUTER_API_KEY": "r"}, map[string]core.MCPServer{"new": {Command: "c"}}
	for _, row := range []struct {
		agent spec
		run   core.RunSpec
		env   env
		code  core.Code
		want  string // in the command, or the error
	}{
		{spec{Name: "claude-code", Model: "a"}, core.RunSpec{Model: "b"}, keys, "", "--model=b"},
		{spec{Name: "claude-code"}, core.RunSpec{Budget: core.Budget{CostUSD: 0.00001}}, keys, "", "--max-budget-usd=0.00001"},
		{spec{Name: "claude-code"}, core.RunSpec{}, router, core.MissingCredential, "ANTHROPIC_API_KEY"},
		{spec{Name: "claude-code"}, core.RunSpec{Args: []string{"\x00"}}, keys, core.BadRequest, "NUL"},
		{spec{Name: "codex"}, core.RunSpec{}, env{"OPENAI_API_KEY": ""}, core.MissingCredential, "OPENAI_API_KEY"},
		{spec{Name: "codex"}, core.RunSpec{Prompt: "-"}, keys, "", "-- -\n"},
		{spec{Name: "codex"}, core.RunSpec{Budget: core.Budget{Tokens: 1}}, keys, core.BadRequest, "time limit"},
		{spec{Name: "codex"}, core.RunSpec{Budget: core.Budget{CostUSD: 1}}, keys, core.BadRequest, "time limit"},
		{spec{Name: "opencode"}, core.RunSpec{}, keys, "", "--model=anthropic/claude-"},
		{spec{Name: "opencode", Provider: "openai"}, core.RunSpec{}, keys, "", "--model=openai/gpt-"},
		{spec{Name: "opencode", Provider: "anthropic"}, core.RunSpec{Model: "openai/o3"}, keys, "", "--model=openai/o3"},
		{spec{Name: "opencode"}, core.RunSpec{Model: "gemini/g"}, env{"GEMINI_API_KEY": "g"}, "", "--model=google/g"},
		{spec{Name: "opencode"}, core.RunSpec{Model: "qwen/q"}, router, "", "--model=openrouter/qwen/q"},
		{spec{Name: "opencode"}, core.RunSpec{Model: "local/q"}, nil, "", "--model=local/q"},
		{spec{Name: "opencode"}, core.RunSpec{Model: "xai/g"}, keys, core.MissingCredential, "in XAI_API_KEY"},
		{spec{Name: "opencode"}, core.RunSpec{}, nil, core.MissingCredential, "ANTHROPIC_API_KEY, OPENAI_API_KEY,"},
		{
			spec{Name: "opencode"}, core.RunSpec{MCPServers: servers},
			env{"XAI_API_KEY": "x", "OPENCODE_CONFIG_CONTENT": `{"mcp":{"old":{}},"x":1}`}, "", `"old":{}},"x":1}`,
		},
		{
			spec{Name: "opencode"}, core.RunSpec{MCPServers: servers},
			env{"XAI_API_KEY": "x", "OPENCODE_CONFIG_CONTENT": "null"}, core.BadRequest, "JSON object",
		},
		{spec{Name: "custom", Command: []string{"mine"}}, core.RunSpec{}, nil, "", "mine"},
		{
			spec{Name: "custom", Command: []string{"mine"}, Provider: "xai"}, core.RunSpec{}, keys,
			core.MissingCredential, "XAI_API_KEY",
		},
	} {
		command, err := kind(row.agent.Name).Command(row.agent, row.run, "", row.env)
		got := strings.Join(command.Argv, " ") + command.Env["OPENCODE_CONFIG_CONTENT"]
		if err != nil {
			got = err.Error()
		}
		if core.CodeOf(err) != row.code || !strings.Contains(got, row.want) {
			t.Errorf("%+v, %+v: got %q, want %s with %q", row.agent, row.run, got, row.code, row.want)
		}
	}
}

func TestNeitherPromptNorConversationBecomesAnOption(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"-", "--", " ", "\n", `"`, "1.0", "resume", "--message=", "é"}), 2, 12)
	property.Check(t, func(t *rapid.T) {
		name, prompt := rapid.SampledFrom(agents.Names).Draw(t, "agent"), strings.Join(pieces.Draw(t, "prompt"), "")
		command, err := kind(name).Command(spec{}, core.RunSpec{Prompt: prompt}, "-hostile"+prompt, keys)
		if err != nil || strings.Contains(strings.Join(command.Argv, " "), "hostile") {
			t.Fatalf("got %q, %v", command.Argv, err)
		}
		got := command.Argv[slices.Index(command.Argv, "--")+1:]
		if name == "opencode" {
			var words []string
			for _, arg := range command.Argv[slices.Index(command.Argv, "--message")+1:] {
				word, wrapped := strings.CutPrefix(arg, "--message=")
				if wrapped != strings.HasPrefix(word, "-") || strings.Contains(word, " ") {
					t.Fatalf("opencode would change %q", arg)
				}
				words = append(words, word)
			}
			got = []string{strings.Join(words, " ")}
		}
		if !slices.Equal(got, []string{prompt}) {
			t.Fatalf("the prompt became %q", got)
		}
	})
}
