package agents

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"emberbox/core"
)

var opencodeProviders = []string{"anthropic", "openai", "openrouter", "gemini", "xai"}

// opencodeModels has each provider's default, from the list that is built into this version.
var opencodeModels = map[string]struct{ prefix, model string }{
	"anthropic":  {"anthropic", "claude-sonnet-5-5"},
	"openai":     {"openai", "gpt-6.1-sol"},
	"openrouter": {"openrouter", "anthropic/claude-sonnet-5.5"},
	"gemini":     {"google", "gemini-pro-latest"},
	"xai":        {"xai", "grok-4.7"},
}

var opencode = Kind{
	Name: "opencode", Display: "opencode", Providers: opencodeProviders,
	Tools: []string{"ripgrep"}, // or it would ask GitHub for one
	glibc: Package{ // the build that needs no AVX2
		Spec: "opencode-linux-x64-baseline@1.19.5", Program: "bin/opencode", Command: "opencode",
		Integrity: "sha512-9kA+st3XXtCXMPx5f3Ld1u19uoHTO2u2Btt8a2cqhJ4GIqVbD1mXLevj3LHFEmtuQoFGk+UstGnl38sCqXj5sQ==",
	},
	musl: Package{
		Spec: "opencode-linux-x64-musl@1.19.5", Program: "bin/opencode", Command: "opencode",
		Integrity: "sha512-y6nUbH3ViajN37KaVVy0/KnWv/i48Bx5QPv9Ul9ONJya1ossV7CHVb+ZNFc61M5GqlVtjCvZV7T0eBMqhJG7mg==",
	},
	settings: map[string]string{
		"OPENCODE_DISABLE_MODELS_FETCH": "1",
		"OPENCODE_DISABLE_AUTOUPDATE":   "1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
	},
	keys:    map[string]string{"gemini": "GOOGLE_GENERATIVE_AI_API_KEY"},
	lost:    "Session not found",
	command: opencodeCommand, read: readOpencode,
}

// splitModel takes a known provider's prefix off a model, be it our name for it or opencode's.
func splitModel(model string) (provider, rest string) {
	if prefix, rest, ok := strings.Cut(model, "/"); ok {
		for _, provider := range opencodeProviders {
			if prefix == provider || prefix == opencodeModels[provider].prefix {
				return provider, rest
			}
		}
	}
	return "", model
}

func opencodeModel(r request) (string, error) {
	named, model := splitModel(r.Model)
	choices := opencodeProviders
	if chosen := cmp.Or(named, r.agent.Provider); chosen != "" {
		choices = []string{chosen}
	}
	provider, err := firstWithKey(r.env, r.kind.Display, choices...)
	// Only OpenRouter's models have a slash. Any other is of a provider that the user has configured.
	if named == "" && strings.Contains(model, "/") && cmp.Or(provider, r.agent.Provider) != "openrouter" {
		return model, nil
	}
	return opencodeModels[provider].prefix + "/" + cmp.Or(model, opencodeModels[provider].model), err
}

func opencodeCommand(r request) (core.Command, error) {
	model, env, err := opencodeSetUp(r)
	if err != nil {
		return core.Command{}, err
	}
	argv := []string{r.program(), "run", "--format", "json", "--auto", "--thinking", "--model=" + model}
	// Without a title, opencode asks a model for one, and does not report the cost.
	hasTitle := slices.ContainsFunc(r.Args, func(arg string) bool { return strings.HasPrefix(arg, "--title") })
	if r.resume == "" && !hasTitle {
		argv = append(argv, "--title=Emberbox")
	}
	argv = slices.Concat(argv, option("--session", r.resume), r.Args, opencodeMessage(r.Prompt))
	return core.Command{Argv: argv, Env: env}, nil
}

// opencodeMessage gives a prompt word by word, because opencode puts quotes around
// an argument that holds a space. After "--", it would crash on a number.
func opencodeMessage(prompt string) []string {
	argv := []string{"--message"}
	for word := range strings.SplitSeq(prompt, " ") {
		if strings.HasPrefix(word, "-") {
			word = "--message=" + word // not for every word: this form loses a pair of quotes
		}
		argv = append(argv, word)
	}
	return argv
}

// opencodeSetUp returns a run's model, and the variables that give it its endpoint and its servers.
// Those are added to the configuration that the sandbox may have in a variable.
func opencodeSetUp(r request) (model string, env map[string]string, err error) {
	if r.endpoint == nil {
		model, err = opencodeModel(r)
		if err != nil || len(r.MCPServers) == 0 {
			return model, nil, err
		}
	}
	const variable = "OPENCODE_CONFIG_CONTENT"
	var config object
	if json.Unmarshal([]byte(cmp.Or(r.env[variable], "{}")), &config) != nil || config == nil {
		return "", nil, core.Errorf(core.BadRequest,
			"mcp_servers and an endpoint are added to %s, so that must be a JSON object, without comments", variable)
	}
	env = map[string]string{}
	if r.endpoint != nil {
		model, err = opencodeEndpoint(r, config, env)
	}
	for name, s := range r.MCPServers {
		section(config, "mcp")[name] = opencodeServer(s)
	}
	env[variable] = encode(config)
	return model, env, err
}

func opencodeServer(s core.MCPServer) object {
	if s.URL != "" {
		remote := object{"type": "remote", "url": s.URL, "oauth": false}
		if len(s.Headers) > 0 {
			remote["headers"] = s.Headers
		}
		return remote
	}
	local := object{"type": "local", "command": append([]string{s.Command}, s.Args...)}
	if len(s.Env) > 0 {
		local["environment"] = s.Env
	}
	return local
}

type opencodeLine struct {
	Type, SessionID string
	Error           struct {
		Name string
		Data struct{ Message string }
	}
	Part struct {
		Text, Tool, CallID string
		State              struct {
			Status, Output, Error string
			Input                 json.RawMessage
			Metadata              struct{ Exit int }
		}
		// These are one step's.
		Cost   *float64
		Tokens struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
	}
}

func readOpencode(text []byte, tally *core.Tally) []core.RunEvent {
	var line opencodeLine
	if !decode(text, &line) {
		return nil
	}
	part := line.Part
	switch line.Type {
	case "step_start": // opencode prints only what it has stored.
		resumable(tally, line.SessionID)
	case "text":
		return []core.RunEvent{say(tally, part.Text)}
	case "reasoning":
		return []core.RunEvent{{Type: core.EventThinking, Text: part.Text}}
	case "tool_use": // A call is reported only once it has ended.
		state := part.State
		failed := state.Status == "error" || state.Metadata.Exit != 0
		return []core.RunEvent{
			toolCall(part.Tool, part.CallID, state.Input),
			toolResult(part.CallID, cmp.Or(state.Error, state.Output), failed),
		}
	case "step_finish":
		tally.Failure = nil // The agent has got over any earlier error, such as a full context.
		t := part.Tokens
		step := core.Spending{
			InputTokens:      t.Input,
			OutputTokens:     sane(t.Output) + sane(t.Reasoning),
			CacheReadTokens:  t.Cache.Read,
			CacheWriteTokens: t.Cache.Write,
		}
		// opencode reports no cost as zero, for a model whose prices it does not know.
		if part.Cost != nil && *part.Cost != 0 {
			step.CostUSD = part.Cost
		}
		return []core.RunEvent{spend(tally, plus(tally.Spending, step))}
	case "error":
		return []core.RunEvent{fail(tally, core.AgentFailed, cmp.Or(line.Error.Data.Message, line.Error.Name))}
	}
	return nil
}
