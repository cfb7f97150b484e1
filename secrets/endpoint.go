package secrets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"emberbox/core"
	"emberbox/internal/hostname"
)

// VariableFor returns where a secret is bound unless somebody says otherwise, or "" if it has no usual variable.
func VariableFor(secret core.Secret) string {
	if secret.Endpoint != nil {
		return "EMBERBOX_MODEL_KEY"
	}
	return UsualVariable(secret.Provider)
}

const (
	maxEndpointURL   = 1024
	maxEndpointModel = 256
)

var (
	azureHost   = regexp.MustCompile(`\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$`)
	bedrockHost = regexp.MustCompile(`(?:^|\.)bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?amazonaws\.com$`)
	awsRegion   = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+$`)
	// callPath ends the address of one call, which is often what a service's own pages show.
	callPath = regexp.MustCompile(`/(chat/completions|responses|messages)$`)
	// plainPath has no wildcard, no dot segment and nothing that a server could decode into one, so a rule can hold it.
	plainPath = regexp.MustCompile(`^(/[\pL\pN_~@:+=,-][\pL\pN_~@:+=,.-]*)*/*$`)
	// bedrockAPIKey begins Bedrock's long-term and short-term keys.
	bedrockAPIKey = regexp.MustCompile(`^(ABSK|bedrock-api-key-)`)
	// plainWord is what people give a server that wants no key, such as "ollama" or "not-needed".
	plainWord = regexp.MustCompile(`^[A-Za-z_-]{1,15}$`)
)

var errEndpointURL = fmt.Errorf("the endpoint's URL must be like https://llm.example.com, in %d bytes at most", maxEndpointURL)

// defineEndpoint is define for a secret that names a model endpoint, which says where and how its key is sent.
func defineEndpoint(secret *core.Secret, c core.Credential) error {
	if strings.TrimSpace(c.Provider) != "" || len(c.Hosts) > 0 || c.AllowNewCredentials {
		return core.Errorf(core.BadRequest, "an endpoint says where the key goes, so leave out provider, hosts and %s",
			core.Field("allow_new_credentials"))
	}
	endpoint, err := cleanEndpoint(*c.Endpoint)
	if err != nil {
		return err
	}
	secret.Endpoint = &endpoint
	secret.Hosts = []string{addressOf(endpoint).Hostname()}
	signs := endpoint.Type == core.BedrockEndpoint && strings.TrimSpace(c.AccessKeyID) != ""
	switch {
	case c.Auth != nil && (signs || endpoint.NoKey):
		return core.Errorf(core.BadRequest, "no header has the key with %s or %s; leave %s out",
			core.Field("access_key_id"), core.Field("no_key"), core.Phrase{API: "auth", CLI: "--header", Page: "the header"})
	case c.Auth != nil:
		secret.Auth, err = cleanAuth(*c.Auth, secret.Hosts)
	case signs:
		secret.Auth = awsAuth
	case endpoint.Type == core.AzureEndpoint:
		secret.Auth = inHeader("api-key")
	default:
		secret.Auth = asBearer
	}
	return err
}

// cleanEndpoint gives an endpoint its one spelling, and fills in what its other fields imply.
func cleanEndpoint(e core.Endpoint) (core.Endpoint, error) {
	e.Type = core.EndpointType(strings.ToLower(strings.TrimSpace(string(e.Type))))
	e.Region = strings.ToLower(strings.TrimSpace(e.Region))
	e.Model = strings.TrimSpace(e.Model)
	e.URL = strings.TrimSpace(e.URL)
	switch {
	case e.Type != "" && !slices.Contains(core.EndpointTypes, e.Type):
		return e, fmt.Errorf("the endpoint's type must be one of %v, not %.40q", core.EndpointTypes, e.Type)
	case e.Region != "" && !awsRegion.MatchString(e.Region):
		return e, errors.New("the endpoint's region must be one of AWS's, such as us-east-1")
	case len(e.Model) > maxEndpointModel || strings.ContainsFunc(e.Model, unicode.IsControl):
		return e, fmt.Errorf("the endpoint's model must be one line of %d bytes at most", maxEndpointModel)
	case e.URL == "" && e.Region == "":
		return e, errors.New("the endpoint needs a URL, or for Amazon Bedrock, a region")
	case e.URL == "":
		e.URL = "https://bedrock-runtime." + e.Region + ".amazonaws.com"
	}
	address, err := parseEndpointURL(e.URL)
	if err != nil {
		return e, err
	}
	mayBeBedrock := e.Type == "" || e.Type == core.BedrockEndpoint
	if found := bedrockHost.FindStringSubmatch(address.Hostname()); found != nil && mayBeBedrock {
		e.Region = cmp.Or(e.Region, found[1])
	}
	e.Type = cmp.Or(e.Type, impliedType(e, address))
	if (e.Type == core.BedrockEndpoint) != (e.Region != "") {
		return e, errors.New("an endpoint of the type bedrock needs a region, and no other takes one")
	}
	address.Path, address.RawPath = basePath(e.Type, address.Path), ""
	e.URL = address.String()
	// Escaping can make it longer than it was given.
	if len(e.URL) > maxEndpointURL {
		return e, errEndpointURL
	}
	return e, nil
}

func impliedType(e core.Endpoint, address *url.URL) core.EndpointType {
	switch {
	case e.Region != "":
		return core.BedrockEndpoint
	case azureHost.MatchString(address.Hostname()) && strings.HasPrefix(address.Path, "/anthropic"):
		return core.AnthropicEndpoint
	case azureHost.MatchString(address.Hostname()):
		return core.AzureEndpoint
	}
	return core.GatewayEndpoint
}

// parseEndpointURL never quotes the text, which may hold a key.
func parseEndpointURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || len(text) > maxEndpointURL || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errEndpointURL
	}
	// Azure's pages show addresses with a version, which the API that agents use does without.
	if query := address.Query(); len(query) == 1 && query.Has("api-version") {
		address.RawQuery = ""
	}
	if address.User != nil || address.RawQuery+address.Fragment != "" {
		return nil, errors.New("the endpoint's URL cannot have a user, a query or a fragment; the key is the secret's value")
	}
	if !plainPath.MatchString(address.Path) {
		return nil, errors.New("each part of the endpoint's path must be letters, digits or _~@:+=,.- " +
			"and cannot begin with a dot; give the base of its API, such as https://llm.example.com/team/v1")
	}
	host := hostname.Clean(address.Hostname())
	addr, _ := netip.ParseAddr(address.Hostname())
	switch {
	case addr.IsLoopback() || addr.IsUnspecified() || strings.HasSuffix("."+host, ".localhost"):
		return nil, errors.New("in a sandbox, the endpoint's host is the sandbox itself; " +
			"give an address that the server has on its network, and have the operator open it with --egress-allow-private")
	case addr.Is4():
		host = addr.String()
	case host == "":
		return nil, errors.New("the endpoint's host must be a name or an IPv4 address")
	}
	port, err := strconv.ParseUint(portOf(address), 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("the endpoint's port must be from 1 to 65535")
	}
	clean := &url.URL{Scheme: address.Scheme, Host: host, Path: address.Path}
	if given := strconv.FormatUint(port, 10); given != portOf(clean) {
		clean.Host = net.JoinHostPort(host, given)
	}
	return clean, nil
}

func portOf(address *url.URL) string {
	if address.Scheme == "http" {
		return cmp.Or(address.Port(), "80")
	}
	return cmp.Or(address.Port(), "443")
}

// basePath returns the part of a path that is stored. OpenAI's clients take a base with its version, and Anthropic's without.
func basePath(kind core.EndpointType, path string) string {
	path = callPath.ReplaceAllString(strings.TrimRight(path, "/"), "")
	switch kind {
	case core.OpenAIEndpoint:
		return cmp.Or(path, "/v1")
	case core.AzureEndpoint:
		before, _, _ := strings.Cut(path+"/", "/openai/")
		return strings.TrimRight(before, "/") + "/openai/v1"
	}
	return strings.TrimSuffix(path, "/v1")
}

// addressOf parses an endpoint's URL, which has been cleaned.
func addressOf(e core.Endpoint) *url.URL {
	address, err := url.Parse(e.URL)
	if err != nil {
		return &url.URL{}
	}
	return address
}

// EndpointRules returns the egress rules for an endpoint's model API, which is the only place where its key may go.
// The rest of its host may be another tenant's, or have routes that make keys or send data on.
func EndpointRules(e core.Endpoint) []string {
	switch e.Type {
	case core.OpenAIEndpoint, core.AzureEndpoint:
		return []string{e.URL + "/"}
	case core.BedrockEndpoint:
		// Claude Code looks its models up among the inference profiles.
		return []string{e.URL + "/model/", e.URL + "/openai/v1/", e.URL + "/inference-profiles"}
	}
	// Claude Code warms its connection with a request for /api/hello.
	return []string{e.URL + "/v1/", e.URL + "/api/hello"}
}

// AnthropicURL returns the base that Anthropic's clients take for an endpoint, or "" if it lacks that API.
func AnthropicURL(e core.Endpoint) string {
	if e.Type == core.GatewayEndpoint || e.Type == core.AnthropicEndpoint {
		return e.URL
	}
	return ""
}

// OpenAIURL returns the base that OpenAI's clients take for an endpoint, or "" if it lacks that API.
func OpenAIURL(e core.Endpoint) string {
	switch e.Type {
	case core.GatewayEndpoint:
		return e.URL + "/v1"
	case core.OpenAIEndpoint, core.AzureEndpoint:
		return e.URL
	}
	return ""
}

// checkEndpointKey refuses a value that is surely not the key that a secret's endpoint wants.
func checkEndpointKey(secret core.Secret, value core.SecretValue) error {
	e := secret.Endpoint
	wantsBedrockAPIKey := e.Type == core.BedrockEndpoint && secret.Auth.Type == Bearer
	switch {
	case e.NoKey && value != core.SecretValue{}:
		return core.Errorf(core.BadRequest, "its endpoint has %s, so it takes no value", core.Field("no_key"))
	case plainWord.MatchString(value.Value):
		return core.Errorf(core.BadRequest,
			"the value is a plain word, which would be redacted from the model's answers wherever it appears; "+
				"for a server that wants no key, give the endpoint %s instead", core.Field("no_key"))
	case wantsBedrockAPIKey && value.Value != "" && !bedrockAPIKey.MatchString(value.Value):
		return core.Errorf(core.BadRequest, "the value is not a Bedrock API key; with an AWS secret access key, give its %s too",
			core.Field("access_key_id"))
	}
	return nil
}

// addEndpointVariables points the usual clients at a binding's endpoint. A client is left alone
// if env has any of its variables for another purpose, since its own key would not work at the endpoint.
func addEndpointVariables(env map[string]string, b core.Binding) {
	e := *b.Secret.Endpoint
	if base := AnthropicURL(e); base != "" {
		addTogether(env, map[string]string{"ANTHROPIC_BASE_URL": base, "ANTHROPIC_API_KEY": b.StandIn})
	}
	if base := OpenAIURL(e); base != "" {
		addTogether(env, map[string]string{"OPENAI_BASE_URL": base, "OPENAI_API_KEY": b.StandIn})
	}
	if e.Type == core.BedrockEndpoint {
		addTogether(env, map[string]string{"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": e.URL, "AWS_BEARER_TOKEN_BEDROCK": b.StandIn})
		addTogether(env, map[string]string{"AWS_REGION": e.Region})
	}
}

// addTogether adds all of some variables, or none if env has another value for any.
func addTogether(env, variables map[string]string) {
	for name, value := range variables {
		if own, isSet := env[name]; isSet && own != value {
			return
		}
	}
	maps.Copy(env, variables)
}
