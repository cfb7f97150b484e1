package agents

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/secrets"
)

// CanUse reports whether an agent speaks one of an endpoint's APIs.
func CanUse(agent core.AgentSpec, e core.Endpoint) bool {
	hasAnthropic, hasOpenAI := secrets.AnthropicURL(e) != "", secrets.OpenAIURL(e) != ""
	switch agent.Name {
	case claudeCode.Name:
		return hasAnthropic || e.Type == core.BedrockEndpoint
	case codex.Name:
		return hasOpenAI || e.Type == core.BedrockEndpoint
	case opencode.Name:
		return true
	case custom.Name:
		return agent.Provider == "" || agent.Provider == "anthropic" && hasAnthropic || agent.Provider == "openai" && hasOpenAI
	}
	return false
}

// EndpointOf returns the binding of the endpoint that an agent uses, which comes before any provider's key. Of several
// it is the first by variable. A revoked one is returned if there is no other, so that no prompt goes elsewhere unasked.
func EndpointOf(agent core.AgentSpec, bindings []core.Binding) (chosen core.Binding, ok bool) {
	byVariable := func(a, b core.Binding) int { return cmp.Compare(a.EnvKey, b.EnvKey) }
	for _, b := range slices.SortedFunc(slices.Values(bindings), byVariable) {
		usable := b.Secret.Endpoint != nil && CanUse(agent, *b.Secret.Endpoint)
		if usable && (!ok || chosen.Secret.Revoked && !b.Secret.Revoked) {
			chosen, ok = b, true
		}
	}
	return chosen, ok
}

// claudeClouds have Claude Code call a cloud, with that cloud's credentials.
var claudeClouds = []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"}

// claudeHasOwnAccess reports whether a user's variables let Claude Code do without Anthropic's key.
func claudeHasOwnAccess(env map[string]string) bool {
	isOn := func(name string) bool {
		return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(env[name])))
	}
	return env["ANTHROPIC_AUTH_TOKEN"] != "" || slices.ContainsFunc(claudeClouds, isOn)
}

// baseVariables point a provider's clients at another host.
var baseVariables = map[string]string{"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}

// Bypasses reports whether a user's own variables send an agent elsewhere than to a secret's hosts.
func Bypasses(agent core.AgentSpec, env map[string]string, secret core.Secret) bool {
	if agent.Name == claudeCode.Name && claudeHasOwnAccess(env) {
		return true
	}
	// An endpoint takes the place of the agent's usual provider.
	provider := cmp.Or(secret.Provider, preferredProvider(agent))
	base := strings.TrimSpace(env[baseVariables[provider]])
	// Codex takes its base from its own settings only.
	if base == "" || agent.Name == codex.Name {
		return false
	}
	address, err := url.Parse(base)
	return err != nil || !secrets.IsFor(secret, strings.ToLower(address.Hostname()))
}

func preferredProvider(agent core.AgentSpec) string {
	if kind, _ := Find(agent.Name); agent.Provider == "" && len(kind.Providers) > 0 {
		return kind.Providers[0]
	}
	return agent.Provider
}

// claudeEndpoint returns a run's variables. The empty ones undo any of the sandbox's that would lead elsewhere.
func claudeEndpoint(r request) map[string]string {
	e := *r.endpoint.Secret.Endpoint
	env := map[string]string{"ANTHROPIC_API_KEY": ""}
	for _, name := range claudeClouds {
		env[name] = ""
	}
	if e.Type == core.BedrockEndpoint {
		maps.Copy(env, map[string]string{
			"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": e.Region,
			"ANTHROPIC_BEDROCK_BASE_URL": e.URL, "AWS_BEARER_TOKEN_BEDROCK": r.endpoint.StandIn,
		})
		// Bedrock's client reads no key of Anthropic's, so the agent's commands can keep the sandbox's.
		delete(env, "ANTHROPIC_API_KEY")
	} else {
		env["ANTHROPIC_BASE_URL"] = secrets.AnthropicURL(e)
		env["ANTHROPIC_AUTH_TOKEN"] = r.endpoint.StandIn
	}
	// Subagents and background work ask for models by these families, which the endpoint may not have.
	families := []string{"HAIKU"}
	if !strings.Contains(strings.ToLower(e.Model), "claude") {
		families = append(families, "SONNET", "OPUS")
	}
	for _, family := range families {
		if name := "ANTHROPIC_DEFAULT_" + family + "_MODEL"; e.Model != "" && r.env[name] == "" {
			env[name] = e.Model
		}
	}
	return env
}

// codexAccess returns the settings and the variables that lead a run to its model.
func codexAccess(r request) (settings []string, env map[string]string, err error) {
	if r.endpoint == nil {
		return nil, nil, r.needKey()
	}
	e := *r.endpoint.Secret.Endpoint
	// Azure and Bedrock do not know Codex's default model by its name.
	if e.Type == core.AzureEndpoint || e.Type == core.BedrockEndpoint {
		err = r.needModel()
	}
	if e.Type == core.BedrockEndpoint {
		return []string{
			`model_provider="amazon-bedrock-runtime"`,
			"model_providers.amazon-bedrock-runtime.base_url=" + tomlString(e.URL+"/openai/v1"),
			"model_providers.amazon-bedrock-runtime.aws.region=" + tomlString(e.Region),
		}, map[string]string{"AWS_BEARER_TOKEN_BEDROCK": r.endpoint.StandIn}, err
	}
	provider := map[string]string{
		"name": "Emberbox", "base_url": secrets.OpenAIURL(e), "env_key": r.endpoint.EnvKey, "wire_api": "responses",
	}
	// Codex changes what it sends by this name.
	if e.Type == core.AzureEndpoint {
		provider["name"] = "Azure"
	}
	return []string{`model_provider="emberbox"`, "model_providers.emberbox=" + tomlTable(provider)}, nil, err
}

// opencodeEndpoint adds a run's endpoint to opencode's configuration, and returns the model to ask for.
// What the user has configured for that model, such as its limits, stays.
func opencodeEndpoint(r request, config object, env map[string]string) (model string, err error) {
	if r.Budget.CostUSD > 0 {
		return "", core.Errorf(core.BadRequest,
			"opencode does not know the prices at an endpoint; give it a token limit or a time limit instead")
	}
	e := *r.endpoint.Secret.Endpoint
	id, client, base := "emberbox", "@ai-sdk/openai-compatible", secrets.OpenAIURL(e)
	switch e.Type {
	case core.AnthropicEndpoint:
		client, base = "@ai-sdk/anthropic", secrets.AnthropicURL(e)+"/v1"
	case core.AzureEndpoint:
		client = "@ai-sdk/openai"
	case core.BedrockEndpoint:
		id, client, base = "amazon-bedrock", "@ai-sdk/amazon-bedrock", e.URL
		env["AWS_BEARER_TOKEN_BEDROCK"] = r.endpoint.StandIn
	}
	provider := section(section(config, "provider"), id)
	provider["npm"] = client
	section(section(provider, "models"), r.Model)
	options := section(provider, "options")
	options["baseURL"] = base
	options["apiKey"] = r.endpoint.StandIn
	if e.Region != "" {
		options["region"] = e.Region
	}
	return id + "/" + r.Model, r.needModel()
}

// section returns the object under a name, which it adds if need be.
func section(parent object, name string) object {
	child, ok := parent[name].(object)
	if !ok {
		child = object{}
		parent[name] = child
	}
	return child
}

func (r request) needModel() error {
	if r.Model != "" {
		return nil
	}
	return core.Errorf(core.BadRequest, "%s must be told which model to ask %s for; name a model with the prompt",
		r.kind.Display, r.endpoint.Secret.Name)
}
