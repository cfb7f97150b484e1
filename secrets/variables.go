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

// systemVariables tell shells, loaders and clients how to work. With a stand-in in one, commands would fail.
// There is no rule by prefix, since LD_API_KEY is a real key's variable.
var systemVariables = strings.Fields(`
	PATH HOME USER LOGNAME SHELL PWD OLDPWD TERM TMPDIR TZ LANG LANGUAGE LC_ALL LC_CTYPE HOSTNAME
	IFS ENV BASH_ENV CDPATH PS1 PS2 PS4 PROMPT_COMMAND LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT
	PYTHONPATH PYTHONHOME NODE_PATH NODE_OPTIONS GOPATH GOROOT JAVA_HOME JAVA_TOOL_OPTIONS CLASSPATH
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO AWS_CA_BUNDLE
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy`)

// CheckBindable returns a core.BadRequest for a variable that a secret cannot be bound to.
func CheckBindable(name string) error {
	if slices.Contains(systemVariables, name) {
		return core.Errorf(core.BadRequest,
			"%s tells the sandbox's programs how to work, and a secret in it would break them; choose another variable", name)
	}
	return CheckVariable(name)
}

// CheckVariable returns a core.BadRequest for a name that no variable can have.
func CheckVariable(name string) error {
	if !variablePattern.MatchString(name) {
		return core.Errorf(core.BadRequest,
			"%.24q is not a variable's name; use up to 128 letters, digits or _, and begin with a letter or _", name)
	}
	return nil
}

// Gather turns variables into secrets that are named after them, in order. An AWS key's id and session token
// become parts of its secret. If they come without that secret, Gather returns an error and all the other secrets.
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
		c := &specs[i].Credential
		if ProviderOf(specs[i].Name) == aws && c.Auth == nil && c.AccessKeyID == "" && len(parts) > 0 {
			c.AccessKeyID = parts["AWS_ACCESS_KEY"]
			c.SessionToken = parts["AWS_SESSION_TOKEN"]
			used = true
		}
	}
	if !used {
		return specs, core.Errorf(core.BadRequest,
			"%s and AWS_SESSION_TOKEN are only parts of a key; give %s with them", awsIDVariable, awsSecretVariable)
	}
	return specs, nil
}

// Env returns a sandbox's variables with its stand-ins, and with what makes the usual tools find those.
func Env(own map[string]string, bindings []core.Binding) map[string]string {
	env := map[string]string{}
	for _, b := range bindings {
		if b.Secret.Auth.AWS != nil && b.Secret.Endpoint == nil {
			addAWSVariables(env, b)
		}
	}
	// The sandbox's own settings for git are numbered from zero too, so there cannot be both.
	if own["GIT_CONFIG_COUNT"] == "" {
		addGitHelpers(env, bindings)
	}
	maps.Copy(env, own)
	for _, b := range bindings {
		env[b.EnvKey] = b.StandIn
	}
	for _, b := range bindings {
		if b.Secret.Endpoint != nil && !b.Secret.Revoked {
			addEndpointVariables(env, b)
		}
	}
	return env
}

var awsSuffix = regexp.MustCompile(`(?i)SECRET(_ACCESS)?_KEY$`)

// addAWSVariables puts a key's id beside it: PROD_AWS_SECRET_ACCESS_KEY has its id in PROD_AWS_ACCESS_KEY_ID.
func addAWSVariables(env map[string]string, b core.Binding) {
	prefix := awsSuffix.ReplaceAllString(b.EnvKey, "")
	if prefix == b.EnvKey {
		prefix += "_"
	} else if ProviderOf(b.EnvKey) == aws {
		prefix = "AWS_"
		env[awsSecretVariable] = b.StandIn
	}
	if b.Secret.Auth.AWS.HasKeyID {
		env[prefix+"ACCESS_KEY_ID"] = standInKeyID(b.StandIn)
	}
}

// addGitHelpers has git give a stand-in as the password to each host that takes its key in Basic authentication.
func addGitHelpers(env map[string]string, bindings []core.Binding) {
	count := 0
	for _, b := range bindings {
		for _, host := range b.Secret.Hosts {
			if rule, _ := ruleFor(b.Secret, host); rule.Type != Basic || b.Secret.Revoked {
				continue
			}
			n := strconv.Itoa(count)
			env["GIT_CONFIG_KEY_"+n] = "credential.https://" + host + ".helper"
			env["GIT_CONFIG_VALUE_"+n] = fmt.Sprintf(`!printf 'username=x\npassword=%s\n' #`, b.StandIn)
			count++
			env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
		}
	}
}
