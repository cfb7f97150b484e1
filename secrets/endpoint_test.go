package secrets

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/property"
	"emberbox/testenv/models"
)

const endpointsKey = "sk-real-0123456789"

func endpointCredential(e core.Endpoint) core.Credential {
	return core.Credential{SecretValue: core.SecretValue{Value: endpointsKey}, Endpoint: &e}
}

func boundEndpoint(t *testing.T, c core.Credential) Key {
	t.Helper()
	secret, value, err := Define(core.SecretSpec{Name: "models", Credential: c})
	if err != nil {
		t.Fatal(err)
	}
	return Key{core.Binding{EnvKey: "MODELS", StandIn: NewStandIn(secret), Secret: secret}, value}
}

func TestEndpointsAreTakenAsPeoplePasteThem(t *testing.T) {
	const azure, bedrock = "https://acme.openai.azure.com", "https://bedrock-runtime.eu-west-1.amazonaws.com"
	const private = "https://vpce-1.bedrock-runtime.eu-west-1.vpce.amazonaws.com"
	const foundry = "https://acme.services.ai.azure.com/anthropic"
	for given, want := range map[core.Endpoint]core.Endpoint{
		{URL: " HTTPS://LLM.test:443/v1/\r\n"}:            {Type: "gateway", URL: "https://llm.test"},
		{URL: "https://llm.test/api/v1/chat/completions"}: {Type: "gateway", URL: "https://llm.test/api"},
		{URL: "http://gpu:8000", Type: " OpenAI"}:         {Type: "openai", URL: "http://gpu:8000/v1"},
		{URL: "https://llm.test/v4", Type: "openai"}:      {Type: "openai", URL: "https://llm.test/v4"},
		{URL: foundry + "/v1/messages"}:                   {Type: "anthropic", URL: foundry},
		{URL: azure + "/"}:                                {Type: "azure", URL: azure + "/openai/v1"},
		{URL: azure + "/openai/responses?api-version=1"}:  {Type: "azure", URL: azure + "/openai/v1"},
		{Region: " EU-west-1", Model: " m "}:              {Type: "bedrock", URL: bedrock, Region: "eu-west-1", Model: "m"},
		{URL: private}:                                    {Type: "bedrock", URL: private, Region: "eu-west-1"},
	} {
		if got, err := cleanEndpoint(given); got != want || err != nil {
			t.Errorf("%+v became %+v (%v)", given, got, err)
		}
	}
}

func TestAnEndpointsKeyIsForItsOwnHostAlone(t *testing.T) {
	pieces := []string{
		"llm", ".test", "llm.test/", "/", "v1", ":", "80", "@", "?", "#", "%2f", "%25", "*", ".", "..", ";",
		"/openai", "198.51.100.7", " ", "É",
	}
	property.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"https://", "http://"}).Draw(t, "scheme") +
			strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "pieces"), "")
		given := core.Endpoint{URL: text, Type: rapid.SampledFrom(core.EndpointTypes[:4]).Draw(t, "type")}
		secret, _, err := Define(core.SecretSpec{Name: "models", Credential: endpointCredential(given)})
		if err != nil {
			return
		}
		e, host := *secret.Endpoint, secret.Hosts[0]
		if !strings.Contains(e.URL, "://"+host) || host == "" || strings.ContainsAny(host, "*@?#% ") || IsFor(secret, "a."+host) {
			t.Fatalf("%q became %+v, for %q", text, e, host)
		}
		set, err := rules.Parse(core.Network{AllowOut: EndpointRules(e)})
		if err != nil || len(set.About(host)) != len(EndpointRules(e)) {
			t.Fatalf("%q has the rules %q (%v)", text, EndpointRules(e), err)
		}
	})
}

func TestAnEndpointsRulesOpenWhatAgentsAskForAndNoMore(t *testing.T) {
	for e, row := range map[core.Endpoint]struct{ open, closed string }{
		{URL: "https://llm.test"}: {
			"/v1/messages /v1/messages/count_tokens /v1/models /api/hello /v1/responses /v1/chat/completions",
			"/ /key/generate /api/push /v1beta",
		},
		{URL: "https://llm.test/ours", Type: "anthropic"}: {"/ours/v1/messages /ours/api/hello", "/v1/messages /ours/key"},
		{URL: "https://llm.test/api/v4", Type: "openai"}:  {"/api/v4/responses /api/v4/chat/completions", "/api/push"},
		{URL: "https://llm.test", Type: "azure"}:          {"/openai/v1/responses", "/openai/files"},
		{URL: "https://llm.test", Region: "us-east-1"}: {
			"/model/a.b-v1%3A0/invoke /model/arn%3Aaws%3Aprofile%2Fa/invoke-with-response-stream /model/a/converse-stream " +
				"/openai/v1/responses /inference-profiles",
			"/async-invoke /key/generate",
		},
	} {
		set, err := rules.Parse(core.Network{AllowOut: EndpointRules(*boundEndpoint(t, keyless(e)).Secret.Endpoint)})
		if err != nil {
			t.Fatal(err)
		}
		to := rules.Endpoint{Host: "llm.test", Port: 443, Protocol: rules.TLS}
		for want, paths := range map[bool]string{true: row.open, false: row.closed} {
			for path := range strings.FieldsSeq(paths) {
				if set.Request(to, http.MethodPost, path).Allowed != want {
					t.Errorf("%+v: %s is allowed: %v", e, path, !want)
				}
			}
		}
	}
}

func keyless(e core.Endpoint) core.Credential {
	e.NoKey = true
	return core.Credential{Endpoint: &e}
}

func TestMistakesInAnEndpointNameTheirCure(t *testing.T) {
	at := func(address string) core.Credential { return endpointCredential(core.Endpoint{URL: address}) }
	with := func(change func(*core.Credential)) core.Credential {
		c := at("https://llm.test")
		change(&c)
		return c
	}
	for want, c := range map[string]core.Credential{
		"needs a URL":            at(""),
		"must be like https://":  at("llm.test:4000"),
		"the secret's value":     at("https://llm.test/?key=" + endpointsKey),
		"--egress-allow-private": at("http://localhost:11434"),
		"IPv4":                   at("http://[2001:db8::1]"),
		"begin with a dot":       at("https://llm.test/team/../v1"),
		"letters, digits":        at("https://llm.test/*/v1"),
		"bytes at most":          at("https://llm.test/" + strings.Repeat("É", 400)),
		"65535":                  at("https://llm.test:0"),
		"must be one of":         with(func(c *core.Credential) { c.Endpoint.Type = "vertex" }),
		"needs a region":         with(func(c *core.Credential) { c.Endpoint.Type = "bedrock" }),
		"such as us-east-1":      with(func(c *core.Credential) { c.Endpoint.Region = "evil.test/" }),
		"give its access_key_id": with(func(c *core.Credential) { c.Endpoint.Region = "us-east-1" }),
		"takes no value":         with(func(c *core.Credential) { c.Endpoint.NoKey = true }),
		"no_key":                 with(func(c *core.Credential) { c.Value = "ollama" }),
		"the value is empty":     with(func(c *core.Credential) { c.Value = "" }),
		"leave out provider":     with(func(c *core.Credential) { c.Provider = "openai" }),
		"Bedrock endpoints":      with(func(c *core.Credential) { c.AccessKeyID = "AKIA1" }),
	} {
		_, _, err := Define(core.SecretSpec{Name: "models", Credential: c})
		if core.CodeOf(err) != core.BadRequest || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), endpointsKey) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnEndpointGetsItsKeyInItsOwnHeaderOnly(t *testing.T) {
	gateway := endpointCredential(core.Endpoint{URL: "https://llm.test"})
	custom := gateway
	custom.Auth = &core.Auth{AuthRule: InHeader("X-Token")}
	apiKey := endpointCredential(core.Endpoint{Region: "us-east-1"})
	apiKey.Value = "ABSK0123"
	for _, row := range []struct {
		credential core.Credential
		want       http.Header
	}{
		{gateway, http.Header{"Authorization": {"Bearer " + endpointsKey}}},
		{custom, http.Header{"X-Token": {endpointsKey}}},
		{apiKey, http.Header{"Authorization": {"Bearer ABSK0123"}}},
		{endpointCredential(core.Endpoint{URL: "https://a.openai.azure.com"}), http.Header{"Api-Key": {endpointsKey}}},
		{core.Credential{Endpoint: &core.Endpoint{URL: "http://gpu", NoKey: true}}, http.Header{}},
	} {
		key := boundEndpoint(t, row.credential)
		for name, value := range map[string]string{"Authorization": "Bearer " + key.StandIn, "X-Api-Key": key.StandIn} {
			r := httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set(name, value)
			if _, err := NewBroker([]Key{key}).Prepare(r.Clone(t.Context()), "other.test", NewBudget()); err == nil {
				t.Error("another host was not refused")
			}
			_, err := NewBroker([]Key{key}).Prepare(r, key.Secret.Hosts[0], NewBudget())
			if err != nil || !reflect.DeepEqual(r.Header, row.want) {
				t.Errorf("%s to %s became %v (%v)", name, key.Secret.Endpoint.URL, r.Header, err)
			}
		}
	}
}

func TestRequestsToBedrockAreSigned(t *testing.T) {
	c := endpointCredential(core.Endpoint{Region: "eu-west-1"})
	c.AccessKeyID, c.SessionToken = "AKIAREAL", "a-session-token"
	key := boundEndpoint(t, c)
	// Another AWS key, which would take any signature for its own, must leave this one alone.
	other := boundEndpoint(t, core.Credential{SecretValue: core.SecretValue{Value: "another-key"}, Provider: "aws"})
	for secretKey, want := range map[string]int{endpointsKey: http.StatusOK, "wrong": http.StatusUnauthorized} {
		r := httptest.NewRequest(http.MethodPost, key.Secret.Endpoint.URL+"/model/a.b-v1%3A0/invoke", strings.NewReader("{}"))
		r.Header.Set("Authorization", "Bearer "+key.StandIn)
		r.Header.Set("X-Amz-User-Agent", "test")
		_, err := NewBroker([]Key{other, key}).Prepare(r, r.Host, NewBudget())
		answer := httptest.NewRecorder()
		models.Bedrock("eu-west-1", "AKIAREAL", secretKey).ServeHTTP(answer, r)
		if err != nil || answer.Code != want || r.Header.Get(amzToken) != c.SessionToken {
			t.Errorf("got %d (%v), want %d, for %v", answer.Code, err, want, r.Header)
		}
	}
	if IsFor(key.Secret, "s3.eu-west-1.amazonaws.com") {
		t.Error("the key is for S3 too")
	}
}

func TestAnEndpointRedirectsOnlyClientsWithoutAKeyOfTheirOwn(t *testing.T) {
	b := boundEndpoint(t, endpointCredential(core.Endpoint{URL: "https://llm.test"})).Binding
	want := map[string]string{
		"MODELS": b.StandIn, "OPENAI_API_KEY": b.StandIn, "OPENAI_BASE_URL": "https://llm.test/v1", "ANTHROPIC_API_KEY": "own",
	}
	if got := Env(map[string]string{"ANTHROPIC_API_KEY": "own"}, []core.Binding{b}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
