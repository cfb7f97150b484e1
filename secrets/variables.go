package secrets

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
)

const (
	awsSecretVariable = "AWS_SECRET_ACCESS_KEY"
	awsIDVariable     = "AWS_ACCESS_KEY_ID"
)

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// CheckVariable returns a core.BadRequest for a name that a secret cannot be bound to.
func CheckVariable(name string) error {
	if !variablePattern.MatchString(name) {
		return core.Errorf(core.BadRequest, "%.24q is not a variable's name; use up to 128 letters, digits or _, and begin with a letter or _", name)
	}
	return nil
}

// Gather turns variables into secrets that are named after them, in order. An AWS key's id
// and session token become parts of its secret; if there is none, the error comes with all the other secrets.
func Gather(variables map[string]core.InlineCredential) (specs []core.SecretSpec, err error) {
	parts := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		credential := variables[name].Credential
		switch upper := strings.ToUpper(name); upper {
		case awsIDVariable, "AWS_ACCESS_KEY", "AWS_SESSION_TOKEN":
			if strings.TrimSpace(credential.Value) == "" {
				return nil, core.Errorf(core.BadRequest, "%s: the value is empty; set it, or leave it out", name)
			}
			parts[strings.TrimSuffix(upper, "_ID")] = credential.Value
		default:
			specs = append(specs, core.SecretSpec{Name: name, Credential: credential})
		}
	}
	used := len(parts) == 0
	for i := range specs {
		if c := &specs[i].Credential; ProviderOf(specs[i].Name) == aws && c.Auth == nil && c.AccessKeyID == "" && len(parts) > 0 {
			c.AccessKeyID, c.SessionToken, used = parts["AWS_ACCESS_KEY"], parts["AWS_SESSION_TOKEN"], true
		}
	}
	if !used {
		return specs, core.Errorf(core.BadRequest, "%s and AWS_SESSION_TOKEN are only parts of a key; give %s with them", awsIDVariable, awsSecretVariable)
	}
	return specs, nil
}

// Env returns a sandbox's variables with its stand-ins, and with what makes the usual tools find those.
func Env(own map[string]string, bindings []core.Binding) map[string]string {
	env, gitSettings := map[string]string{}, 0
	for _, b := range bindings {
		if auth := b.Secret.Auth.AWS; auth != nil {
			// PROD_AWS_SECRET_ACCESS_KEY has its id in PROD_AWS_ACCESS_KEY_ID.
			prefix := awsSuffix.ReplaceAllString(b.EnvKey, "")
			if prefix == b.EnvKey {
				prefix += "_"
			} else if ProviderOf(b.EnvKey) == aws {
				prefix, env[awsSecretVariable] = "AWS_", b.StandIn
			}
			if auth.HasKeyID {
				env[prefix+"ACCESS_KEY_ID"] = standInKeyID(b.StandIn)
			}
		}
		for _, host := range b.Secret.Hosts {
			// Settings of the sandbox's own are numbered from zero too.
			if rule, _ := ruleFor(b.Secret, host); rule.Type == Basic && !b.Secret.Revoked && own["GIT_CONFIG_COUNT"] == "" {
				n := strconv.Itoa(gitSettings)
				gitSettings++
				env["GIT_CONFIG_COUNT"], env["GIT_CONFIG_KEY_"+n] = strconv.Itoa(gitSettings), "credential.https://"+host+".helper"
				env["GIT_CONFIG_VALUE_"+n] = fmt.Sprintf(`!printf 'username=x\npassword=%s\n' #`, b.StandIn)
			}
		}
	}
	maps.Copy(env, own)
	for _, b := range bindings {
		env[b.EnvKey] = b.StandIn
	}
	return env
}

var awsSuffix = regexp.MustCompile(`(?i)SECRET(_ACCESS)?_KEY$`)
