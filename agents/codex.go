package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"emberbox/core"
)

// Codex is linked statically, and finds its other programs beside itself.
var codexPackage = Package{
	Spec: "@openai/codex@0.177.3-linux-x64", Program: "vendor/x86_64-unknown-linux-musl/bin/codex", Command: "codex",
	Integrity: "sha512-l6avzBA53njl5CfebGNa2PN/sYb7QrNMgb598P9SRgpGmemNGVrt3IeW8Ov4ZCsZdMzkoZvl897mBzR+RjzRmg==",
}

var codex = Kind{
	Name: "codex", Display: "Codex", Providers: []string{"openai"},
	glibc: codexPackage, musl: codexPackage,
	keys:    map[string]string{"openai": "CODEX_API_KEY"},
	lost:    "no rollout found for thread id",
	command: codexCommand, read: readCodex,
}

// codexSettings cannot be given as variables. Without them Codex waits for hosts that it cannot reach.
var codexSettings = []string{
	"features.plugins=false",
	"features.api_key_model_discovery=false",
	"analytics.enabled=false",
	"check_for_update_on_startup=false",
}

func codexCommand(r request) (core.Command, error) {
	if r.Budget.CostUSD > 0 || r.Budget.Tokens > 0 {
		return core.Command{}, core.Errorf(core.BadRequest,
			"Codex reports no cost, and tokens only once it has finished; give it only a time limit")
	}
	settings, env, err := codexAccess(r)
	if err != nil {
		return core.Command{}, err
	}
	argv := []string{r.program(), "exec"}
	for _, setting := range slices.Concat(codexSettings, settings) {
		argv = append(argv, "-c", setting)
	}
	for _, name := range slices.Sorted(maps.Keys(r.MCPServers)) {
		argv = append(argv, "-c", "mcp_servers."+name+"="+codexServer(r.MCPServers[name], r.env))
	}
	// Our options follow the user's, because the last of those might take "resume" for one more value.
	argv = slices.Concat(argv, r.Args, option("--model", r.Model))
	argv = append(argv, "--json", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check")
	if r.Prompt == "-" {
		r.Prompt += "\n" // A dash alone would mean stdin.
	}
	if r.resume != "" {
		return core.Command{Argv: append(argv, "resume", "--", r.resume, r.Prompt), Env: env}, nil
	}
	return core.Command{Argv: append(argv, "--", r.Prompt), Env: env}, nil
}

// codexServer writes a server in TOML.
func codexServer(server core.MCPServer, env map[string]string) string {
	if server.URL != "" {
		return fmt.Sprintf("{url=%s,http_headers=%s}", tomlString(server.URL), tomlTable(server.Headers))
	}
	// Unlike the other agents, Codex passes on only the variables that it is told to.
	inherited := slices.Concat(slices.Collect(maps.Keys(env)), []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"})
	slices.Sort(inherited)
	return fmt.Sprintf("{command=%s,args=%s,env=%s,env_vars=%s}",
		tomlString(server.Command), tomlList(server.Args), tomlTable(server.Env), tomlList(slices.Compact(inherited)))
}

// tomlString is a JSON string, but for the one character that only TOML wants escaped.
func tomlString(text string) string { return strings.ReplaceAll(encode(text), "\x7f", `\u007f`) }

func tomlList(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, tomlString(text))
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

func tomlTable(table map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(table)) {
		pairs = append(pairs, tomlString(key)+"="+tomlString(table[key]))
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

type codexLine struct {
	Type, Message string
	Thread        string `json:"thread_id"`
	Error         struct{ Message string }
	Item          codexItem
	// Usage is the whole conversation's. Input includes both cached kinds.
	Usage struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cached_input_tokens"`
		CacheWrite int64 `json:"cache_write_input_tokens"`
	}
}

type codexItem struct {
	ID, Type, Status, Text, Message string
	Command, Query, Prompt          string
	Output                          string `json:"aggregated_output"`
	Server, Tool                    string
	Arguments, Changes              json.RawMessage
	Result                          struct{ Content json.RawMessage }
	Error                           struct{ Message string }
}

func readCodex(text []byte, tally *core.Tally) (events []core.RunEvent) {
	var line codexLine
	if !decode(text, &line) {
		return nil
	}
	withMemo(tally, func(m *memo) {
		switch line.Type {
		case "thread.started":
			if conversationID.MatchString(line.Thread) {
				m.Thread = line.Thread
			}
			// A run's args can lead it to another thread than the last run's.
			if line.Thread != parseConversation(tally.Conversation).ID {
				m.Before = core.Spending{}
				tally.Conversation = ""
			}
		case "item.started", "item.completed":
			if line.Item.Type != "error" { // the model has answered, so the prompt is stored
				resumable(tally, m.Thread)
			}
			events = line.Item.events(tally, line.Type == "item.completed")
		case "turn.completed":
			u := line.Usage
			totals := bounded(core.Spending{
				InputTokens:      sane(u.Input) - sane(u.CacheRead) - sane(u.CacheWrite),
				OutputTokens:     u.Output,
				CacheReadTokens:  u.CacheRead,
				CacheWriteTokens: u.CacheWrite,
			})
			conversation{m.Thread, totals}.save(tally)
			tally.Failure = nil
			events = []core.RunEvent{spend(tally, minus(totals, m.Before))}
		case "turn.failed":
			events = []core.RunEvent{fail(tally, core.AgentFailed, line.Error.Message)}
		case "error": // mostly of a retry
			events = []core.RunEvent{{Type: core.EventError, Text: line.Message}}
		}
	})
	return events
}

func (item codexItem) events(tally *core.Tally, completed bool) []core.RunEvent {
	call, isTool := item.call()
	switch {
	case isTool && !completed:
		return []core.RunEvent{call}
	case isTool:
		output := cmp.Or(item.Output, item.Error.Message, textOf(item.Result.Content), item.Query)
		return []core.RunEvent{toolResult(item.ID, output, item.Status == "failed" || item.Status == "declined")}
	case !completed:
	case item.Type == "agent_message":
		return []core.RunEvent{say(tally, item.Text)}
	case item.Type == "reasoning":
		return []core.RunEvent{{Type: core.EventThinking, Text: item.Text}}
	case item.Type == "error":
		return []core.RunEvent{{Type: core.EventError, Text: item.Message}}
	}
	return nil
}

func (item codexItem) call() (core.RunEvent, bool) {
	with := func(tool string, input object) core.RunEvent {
		return toolCall(tool, item.ID, []byte(encode(input)))
	}
	switch item.Type {
	case "command_execution":
		return with("shell", object{"command": item.Command}), true
	case "web_search":
		return with("web_search", object{"query": item.Query}), true
	case "collab_tool_call":
		return with(item.Tool, object{"description": item.Prompt}), true
	case "mcp_tool_call":
		return toolCall("mcp__"+item.Server+"__"+item.Tool, item.ID, item.Arguments), true
	case "file_change":
		var paths []string
		for _, change := range firstBlocks[struct{ Path string }](item.Changes) {
			paths = append(paths, change.Path)
		}
		call := with("apply_patch", object{"changes": item.Changes})
		call.Text = oneLine(strings.Join(paths, " "))
		return call, true
	}
	return core.RunEvent{}, false
}
