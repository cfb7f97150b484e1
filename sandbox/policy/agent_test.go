package policy

import (
	"fmt"
	"path/filepath"
	"testing"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/secrets"
	"emberbox/testenv"
)

func define(t *testing.T, name string, endpoint *core.Endpoint) core.Secret {
	credential := core.Credential{SecretValue: core.SecretValue{Value: "key-1"}, Endpoint: endpoint}
	secret, _, err := secrets.Define(core.SecretSpec{Name: name, Credential: credential})
	testenv.Must(t, err)
	secret.ID = name
	return secret
}

func TestWhichKeyAndHostANewAgentGets(t *testing.T) {
	anthropic := define(t, "ANTHROPIC_API_KEY", nil)
	gateway := define(t, "gateway", &core.Endpoint{URL: "http://llm.test:4000"})
	azure := define(t, "azure", &core.Endpoint{URL: "https://a.openai.azure.com"})
	marked := func(secret core.Secret) core.Secret {
		secret.Default = true
		return secret
	}
	type list = []core.Secret
	type env = map[string]string
	const direct = "[ANTHROPIC_API_KEY] [https://api.anthropic.com]"
	const viaGateway = "[gateway] [http://llm.test:4000/v1/ http://llm.test:4000/api/hello]"
	second := anthropic
	second.ID, second.Name = "second", "second"
	forModels := &core.Ceiling{ModelSecrets: true}
	usualBase := env{"ANTHROPIC_BASE_URL": "https://api.anthropic.com"}
	for name, row := range map[string]struct {
		vault, bound list
		env          env
		provider     string
		allowed      []string
		ceiling      *core.Ceiling
		want         string
	}{
		"an endpoint that is given":    {vault: list{anthropic}, bound: list{gateway}, want: viaGateway},
		"one that it cannot use":       {vault: list{anthropic}, bound: list{azure}, want: "[azure] [https://api.anthropic.com]"},
		"the default endpoint":         {vault: list{marked(anthropic), marked(gateway)}, want: viaGateway},
		"a team with only an endpoint": {vault: list{gateway}, want: viaGateway},
		"an endpoint with no mark":     {vault: list{anthropic, gateway}, want: direct},
		"a default for other agents":   {vault: list{anthropic, marked(azure)}, want: direct},
		"a provider that is named":     {vault: list{anthropic, marked(gateway)}, provider: "anthropic", want: direct},
		"a base URL of its own":        {vault: list{anthropic}, env: env{"ANTHROPIC_BASE_URL": "https://x.test"}, want: "[] []"},
		"the usual base URL":           {vault: list{anthropic}, env: usualBase, want: direct},
		"a cloud of its own":           {vault: list{marked(gateway)}, env: env{"CLAUDE_CODE_USE_BEDROCK": "1"}, want: "[] []"},
		"a rule of its own":            {vault: list{gateway}, allowed: []string{"http://llm.test/v1"}, want: "[gateway] []"},
		"a ceiling without secrets":    {vault: list{gateway}, ceiling: &core.Ceiling{}, want: "[] []"},
		"a ceiling with models' keys":  {vault: list{gateway}, ceiling: forModels, want: "[gateway] []"},
		"a ceiling and no default":     {vault: list{anthropic, second, gateway}, ceiling: forModels, want: "[] []"},
		"a ceiling without the default": {
			vault: list{anthropic, gateway}, ceiling: &core.Ceiling{Secrets: []string{"gateway"}}, want: "[] []",
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			database, err := db.OpenSQLite(filepath.Join(t.TempDir(), "db"))
			testenv.Must(t, err)
			defer database.Close()
			sb := &core.Draft{}
			sb.By.TeamID, err = database.Teams.First(ctx)
			testenv.Must(t, err)
			for _, secret := range row.vault {
				secret.TeamID = sb.By.TeamID
				testenv.Must(t, database.Secrets.Add(ctx, secret, "sealed"), database.Secrets.SetDefault(ctx, secret))
			}
			if row.ceiling != nil {
				sb.By.Restricted, sb.By.Ceiling = true, *row.ceiling
			}
			sb.Env = row.env
			sb.Network.AllowOut = row.allowed
			sb.NetworkState.Bindings = bindAll(row.bound...)
			s := &Service{db: database, guard: confine.New(database)}
			testenv.Must(t, s.GiveAgent(ctx, sb, core.AgentSpec{Name: "claude-code", Provider: row.provider}))
			var names []string
			for _, b := range sb.NetworkState.Bindings {
				names = append(names, b.Secret.Name)
			}
			if got := fmt.Sprint(names, sb.Agent.AllowOut); got != row.want {
				t.Errorf("got %s, want %s", got, row.want)
			}
		})
	}
}

func bindAll(all ...core.Secret) (bindings []core.Binding) {
	for _, secret := range all {
		bindings = append(bindings, bindingOf(secret.Name, secret))
	}
	return bindings
}

func TestAnAgentsHostFollowsItsEndpoint(t *testing.T) {
	key := define(t, "ANTHROPIC_API_KEY", nil)
	without, with := bindAll(key), bindAll(key, define(t, "gateway", &core.Endpoint{URL: "https://llm.test"}))
	provider, endpoint := []string{"https://api.anthropic.com"}, []string{"https://llm.test/v1/", "https://llm.test/api/hello"}
	locked, shut := core.Network{AllowOut: []string{"a.test"}}, core.Network{DenyOut: []string{"0.0.0.0/0"}}
	for name, row := range map[string]struct {
		network       core.Network
		restricted    bool
		before, after []core.Binding
		open, want    []string
	}{
		"bound":                          {shut, false, without, with, provider, endpoint},
		"unbound":                        {shut, false, with, without, endpoint, provider},
		"unbound, with no other key":     {locked, false, with[1:], nil, endpoint, nil},
		"bound in an import":             {locked, false, nil, with, nil, endpoint},
		"bound after it was shut":        {shut, false, without, with, nil, nil},
		"unbound after a denial":         {locked, false, with, without, nil, nil},
		"unbound by a restricted key":    {locked, true, with, without, endpoint, endpoint},
		"another secret, after a denial": {locked, false, with[1:], with, nil, nil},
	} {
		sb := &core.Edit{}
		sb.By = core.Actor{Restricted: row.restricted, Ceiling: core.Ceiling{AllowOut: provider}}
		sb.Network = row.network
		sb.Agent = core.Agent{Spec: core.AgentSpec{Name: "claude-code"}, AllowOut: row.open}
		followEndpoint(sb, row.before, row.after)
		if fmt.Sprint(sb.Agent.AllowOut) != fmt.Sprint(row.want) {
			t.Errorf("%s: it may reach %s", name, sb.Agent.AllowOut)
		}
	}
}
