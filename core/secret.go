package core

import (
	"encoding/json"
	"slices"
	"time"
)

// Limits on secrets.
const (
	MaxSecretBytes = 8192
	MaxBindings    = 32
)

// Secret is a key that sandboxes use without holding it. Its value is never in here.
type Secret struct {
	ID       string
	TeamID   string
	Name     string
	Provider string
	Auth     Auth
	Hosts    []string
	// Endpoint is set if it is the key to a model endpoint. It then has no provider.
	Endpoint *Endpoint
	// Prefix is how its stand-ins begin. It is one of a few public texts, such as sk_live_, and tells the key's kind and mode.
	Prefix string
	// Inline marks a secret that came with a create. It is in no list, and lasts while anything is bound to it.
	Inline  bool
	Revoked bool
	// Default marks the secret that agents get, if the team has several for one provider, or several endpoints.
	Default bool

	CreatedAt, UpdatedAt, LastUsedAt time.Time
}

// Endpoint is where agents find their models, in place of a provider's own API.
type Endpoint struct {
	Type EndpointType `json:"type,omitempty"`
	URL  string       `json:"url,omitempty"`
	// Region is Amazon Bedrock's.
	Region string `json:"region,omitempty"`
	// Model is for runs and agents that name none.
	Model string `json:"model,omitempty"`
	// NoKey marks a server that wants no key. Its secret has no value.
	NoKey bool `json:"no_key,omitempty"`
}

// EndpointType says which APIs an endpoint has.
type EndpointType string

// The types of endpoints. A gateway has both Anthropic's API and OpenAI's.
const (
	GatewayEndpoint   EndpointType = "gateway"
	AnthropicEndpoint EndpointType = "anthropic"
	OpenAIEndpoint    EndpointType = "openai"
	AzureEndpoint     EndpointType = "azure"
	BedrockEndpoint   EndpointType = "bedrock"
)

// EndpointTypes lists them all.
var EndpointTypes = []EndpointType{GatewayEndpoint, AnthropicEndpoint, OpenAIEndpoint, AzureEndpoint, BedrockEndpoint}

// Mode says whether a key acts on real accounts or on test data. It is empty for a key that does not say.
type Mode string

// The modes of keys.
const (
	LiveMode Mode = "live"
	TestMode Mode = "test"
)

// Auth says how a key is sent: by one rule, or by one for each host.
type Auth struct {
	AuthRule
	PerHost []HostAuth `json:"per_host,omitempty"`
	// AWS, which only the server sets, means that requests are signed with the key instead.
	AWS *AWSAuth `json:"aws,omitempty"`
}

// AuthRule is one way to put a key in a request's headers.
type AuthRule struct {
	Type     string            `json:"type,omitempty"`
	Username string            `json:"username,omitempty"`
	Header   string            `json:"header,omitempty"`
	Prefix   string            `json:"prefix,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
}

// HostAuth is the rule for some of a secret's hosts.
type HostAuth struct {
	Hosts []string `json:"hosts"`
	AuthRule
}

// AWSAuth is what may be known of an AWS key.
type AWSAuth struct {
	HasKeyID            bool `json:"has_access_key_id"`
	AllowNewCredentials bool `json:"allow_new_credentials"`
}

// SecretValue is what the vault keeps of a secret. AccessKeyID and SessionToken are only for AWS.
type SecretValue struct {
	Value        string `json:"value"`
	AccessKeyID  string `json:"access_key_id,omitempty"`
	SessionToken string `json:"session_token,omitempty"`
}

// Credential is a key, and where and how to send it: a provider, a model endpoint, or else auth and hosts.
type Credential struct {
	SecretValue
	Provider            string    `json:"provider,omitempty"`
	Auth                *Auth     `json:"auth,omitempty"`
	Hosts               []string  `json:"hosts,omitempty"`
	Endpoint            *Endpoint `json:"endpoint,omitempty"`
	AllowNewCredentials bool      `json:"allow_new_credentials,omitempty"`
}

// SecretSpec describes a secret to add to the vault.
type SecretSpec struct {
	Name string `json:"name"`
	Credential
	Default bool `json:"default,omitempty"`
}

// SecretUpdate changes what is given: a secret's value, whether it is its provider's default, and how it is sent.
type SecretUpdate struct {
	SecretValue
	Default *bool `json:"default,omitempty"`
	Auth    *Auth `json:"auth,omitempty"`
}

// SecretImport is what became of the variables of a .env file, by their names.
type SecretImport struct {
	Added, Replaced []string
	// Kept are in the vault already, and would have been replaced.
	Kept []string
	// Notes say which were left out, and why.
	Notes []string
}

// InlineCredential is a Credential that may be written as its value alone.
type InlineCredential struct{ Credential }

// Inline returns a credential that is a value alone.
func Inline(value string) (c InlineCredential) {
	c.Value = value
	return c
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *InlineCredential) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return unmarshalStrictly(text, &c.Credential)
	}
	return json.Unmarshal(text, &c.Value)
}

// Binding puts a stand-in for a secret in a variable. The stand-in only selects
// the secret, and only for a sandbox that has the binding.
type Binding struct {
	EnvKey  string
	StandIn string
	Secret  Secret
	// Sealed is the encrypted value of an inline secret that is yet to be stored.
	Sealed string
}

// NetworkState is what a guest's memory refers to outside its VM. Snapshots and forks get it with that memory.
type NetworkState struct {
	Bindings []Binding
	// PastModes has, by variable, the mode of a key that was unbound from it.
	PastModes map[string]Mode
	Book      AddressBook
}

// SecretUser is a sandbox that a secret is bound to.
type SecretUser struct {
	SandboxID   string `json:"sandbox_id"`
	SandboxName string `json:"sandbox_name"`
	EnvKey      string `json:"env_key"`
	Status      Status `json:"status"`
}

// DefaultSecret returns a vault's only secret for a provider, or else its default. It may return the zero Secret.
func DefaultSecret(vault []Secret, provider string) Secret {
	return defaultAmong(vault, func(secret Secret) bool { return secret.Provider == provider })
}

// DefaultEndpoint is DefaultSecret for the secrets that name a model endpoint.
func DefaultEndpoint(vault []Secret) Secret {
	return defaultAmong(vault, func(secret Secret) bool { return secret.Endpoint != nil })
}

func defaultAmong(vault []Secret, counts func(Secret) bool) Secret {
	own := slices.DeleteFunc(slices.Clone(vault), func(secret Secret) bool { return !counts(secret) })
	for _, secret := range own {
		if secret.Default || len(own) == 1 {
			return secret
		}
	}
	return Secret{}
}
