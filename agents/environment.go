package agents

import (
	"cmp"
	"maps"

	"emberbox/core"
	"emberbox/secrets"
)

// Hosts returns the egress rules that open a provider's models.
func Hosts(provider string) []string {
	var rules []string
	for _, host := range secrets.ProviderNamed(provider).Hosts {
		rules = append(rules, "https://"+host)
	}
	return rules
}

// keyIn returns what env has under the first of a provider's variables, or "".
func keyIn(env map[string]string, provider string) string {
	for _, variable := range secrets.ProviderNamed(provider).Variables {
		if env[variable] != "" {
			return env[variable]
		}
	}
	return ""
}

// Variables returns what to add to a sandbox's environment: its keys under the
// names that the agent reads, and settings. It returns none that env has.
func (k Kind) Variables(env map[string]string) map[string]string {
	added := map[string]string{}
	maps.Copy(added, k.settings)
	for _, provider := range k.Providers {
		if key := keyIn(env, provider); key != "" {
			added[cmp.Or(k.keys[provider], secrets.UsualVariable(provider))] = key
		}
	}
	for variable := range env {
		delete(added, variable)
	}
	return added
}

// firstWithKey returns the first of some providers whose key env has, or else a MissingCredential.
func firstWithKey(env map[string]string, agent string, providers ...string) (string, error) {
	var wanted []string
	for _, provider := range providers {
		if keyIn(env, provider) != "" {
			return provider, nil
		}
		wanted = append(wanted, secrets.UsualVariable(provider))
	}
	return "", core.Errorf(core.MissingCredential, "%s needs a key in %s", agent, either(wanted))
}
