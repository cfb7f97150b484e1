package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
)

var claudeCode = Kind{
	Name: "claude-code", Display: "Claude Code", Providers: []string{"anthropic"},
	glibc: Package{
		Spec: "@anthropic-ai/claude-code-linux-x64@2.1.358", Program: "claude", Command: "claude",
		Integrity: "sha512-hJzq7K+oWwLZAe6VlpCAvk2WE3ZQKybzSveBE3a+9VD5ICQHkoc+J5wu1aiabJuTafMImHES9i9CQYI6LfF1KA==",
	},
	musl: Package{
		Spec: "@anthropic-ai/claude-code-linux-x64-musl@2.1.358", Program: "claude", Command: "claude",
		Integrity: "sha512-4tCEWyxuCRkLzTjMtkGpLcbHZPBKBbZ0Wv/EgXGQEln1CGYOmo1Vv6lJ50dzXUAMryX0qF7YQp/BMDDna7eqxA==",
	},
	settings: map[string]string{
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"DISABLE_AUTOUPDATER":                      "1",
		// With this it stores the prompt before it asks the model, so that a killed run can be resumed.
		"CLAUDE_CODE_EAGER_FLUSH": "1",
	},
	command: claudeCommand, read: readClaude,
}

const claudeLost = "No conversation found with session ID"

func claudeCommand(r request) (core.Command, error) {
	argv := slices.Concat(
		[]string{r.program(), "-p", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"},
		option("--model", r.Model), option("--resume", r.resume),
	)
	// Claude Code reports its cost only at the end, so it must enforce this budget itself. Earlier runs do not count.
	if r.Budget.CostUSD > 0 {
		argv = append(argv, "--max-budget-usd="+strconv.FormatFloat(r.Budget.CostUSD, 'f', -1, 64))
	}
	if len(r.MCPServers) > 0 {
		type typed struct {
			Type string `json:"type"`
			core.MCPServer
		}
		servers := map[string]typed{}
		for name, server := range r.MCPServers {
			transport := "stdio"
			if server.URL != "" {
				transport = "http"
			}
			servers[name] = typed{transport, server}
		}
		argv = append(argv, "--mcp-config="+encode(object{"mcpServers": servers}))
	}
	command := core.Command{Argv: slices.Concat(argv, r.Args, []string{"--", r.Prompt})}
	if r.endpoint != nil {
		command.Env = claudeEndpoint(r)
	} else if !claudeHasOwnAccess(r.env) {
		return command, r.needKey()
	}
	return command, nil
}

type claudeLine struct {
	Type, Subtype string
	Session       string `json:"session_id"`
	Parent        string `json:"parent_tool_use_id"` // set in a subagent's lines
	Error         string
	Message       struct {
		ID      string
		Content json.RawMessage
		Usage   claudeUsage
	}

	// These are set in a retry's line.
	Attempt int
	Retries int `json:"max_retries"`
	Status  int `json:"error_status"`

	// These are set in a result's line. Usage is the run's, but leaves out subagents and a turn that
	// was cut short. Cost and Models leave out nothing, not even earlier runs.
	IsError bool `json:"is_error"`
	Result  string
	Errors  json.RawMessage
	Usage   claudeUsage
	Cost    *float64 `json:"total_cost_usd"`
	Models  map[string]struct {
		InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64
	} `json:"modelUsage"`
}

type claudeUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

func (u claudeUsage) spending() core.Spending {
	return bounded(core.Spending{
		InputTokens:      u.Input,
		OutputTokens:     u.Output,
		CacheReadTokens:  u.CacheRead,
		CacheWriteTokens: u.CacheWrite,
	})
}

func readClaude(text []byte, tally *core.Tally) (events []core.RunEvent) {
	var line claudeLine
	if !decode(text, &line) {
		return nil
	}
	switch {
	case line.Type == "system" && line.Subtype == "api_retry":
		cause := line.Error
		if line.Status != 0 {
			cause += fmt.Sprintf(" (status %d)", line.Status)
		}
		message := fmt.Sprintf("%s; retry %d of %d", cause, line.Attempt, line.Retries)
		return []core.RunEvent{{Type: core.EventError, Text: message}}
	case line.Type == "assistant" && line.Error != "": // Claude Code's own words, in place of the model's
		return []core.RunEvent{{Type: core.EventError, Text: textOf(line.Message.Content)}}
	case line.Type == "assistant":
		// The first line has the id too, but comes before anything is stored.
		resumable(tally, line.Session)
		events = line.blocks(tally)
		withMemo(tally, func(m *memo) {
			more := m.count(line.Message.ID, line.Message.Usage.spending())
			if more.Tokens() > 0 {
				events = append(events, spend(tally, plus(tally.Spending, more)))
			}
		})
	case line.Type == "user":
		return line.blocks(tally)
	case line.Type == "result":
		withMemo(tally, func(m *memo) { events = line.result(tally, m.Before) })
	}
	return events
}

func (line claudeLine) blocks(tally *core.Tally) (events []core.RunEvent) {
	type block struct {
		Type, Text, Thinking, ID, Name string
		Input, Content                 json.RawMessage
		CallID                         string `json:"tool_use_id"`
		IsError                        bool   `json:"is_error"`
	}
	for _, b := range firstBlocks[block](line.Message.Content) {
		switch {
		case b.Type == "tool_result":
			events = append(events, toolResult(b.CallID, textOf(b.Content), b.IsError))
		case line.Type == "user": // the rest is said to the model, not by it
		case b.Type == "tool_use":
			events = append(events, toolCall(b.Name, b.ID, b.Input))
		case b.Type == "thinking" && b.Thinking != "":
			events = append(events, core.RunEvent{Type: core.EventThinking, Text: b.Thinking})
		case b.Type == "text" && line.Parent != "":
			events = append(events, core.RunEvent{Type: core.EventText, Text: b.Text})
		case b.Type == "text":
			events = append(events, say(tally, b.Text))
		}
	}
	return events
}

// maxCounted is how many messages may be under way at once: subagents' lines are interleaved.
const maxCounted = 16

// count returns what is new in a message's usage, which comes again with each of its blocks.
func (m *memo) count(id string, usage core.Spending) core.Spending {
	var known core.Spending
	id = clip(id, 64)
	if i := slices.IndexFunc(m.Counted, func(c counted) bool { return c.ID == id }); i >= 0 {
		known = m.Counted[i].Usage
		m.Counted = slices.Delete(m.Counted, i, i+1)
	}
	m.Counted = append(m.Counted[max(len(m.Counted)-maxCounted+1, 0):], counted{id, larger(known, usage)})
	return minus(usage, known)
}

func (line claudeLine) result(tally *core.Tally, before core.Spending) []core.RunEvent {
	totals := bounded(core.Spending{CostUSD: line.Cost})
	for _, m := range line.Models {
		usage := claudeUsage{m.InputTokens, m.OutputTokens, m.CacheReadInputTokens, m.CacheCreationInputTokens}
		totals = plus(totals, usage.spending())
	}
	spent := minus(totals, before)
	seen := larger(tally.Spending, line.Usage.spending())
	if spent.Tokens() < seen.Tokens() && totals.Tokens() > 0 {
		// Claude Code went on from lower totals than we have. It stores them as it exits, and the last run was
		// killed before that. This run's share of the tokens is the best guess at its share of the cost.
		share := min(float64(seen.Tokens())/float64(totals.Tokens()), 1)
		spent = core.Spending{CostUSD: dollars(costOf(totals) * share)}
	}
	events := []core.RunEvent{spend(tally, larger(spent, seen))}
	if totals.Tokens() > 0 {
		conversation{line.Session, totals}.save(tally)
	}

	problem := cmp.Or(strings.Join(firstBlocks[string](line.Errors), "; "), line.Result, line.Subtype)
	switch {
	case line.Subtype == "error_max_budget_usd":
		return append(events, fail(tally, core.OverBudget, problem))
	case line.IsError:
		if strings.HasPrefix(problem, claudeLost) {
			tally.Conversation = "" // or every later run would fail too
		}
		return append(events, fail(tally, core.AgentFailed, problem))
	}
	tally.Failure = nil
	say(tally, line.Result) // The result repeats the last text, so it needs no event.
	return events
}
