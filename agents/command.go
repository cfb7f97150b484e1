package agents

import (
	"cmp"
	"encoding/json"

	"emberbox/core"
)

// request is all that goes into a run's command.
type request struct {
	core.RunSpec // with the agent's model, if it names none
	kind         Kind
	agent        core.AgentSpec
	resume       string // the id of the conversation to continue, or ""
	env          map[string]string
	// endpoint is the binding of the model endpoint that the run uses, or nil.
	endpoint *core.Binding
}

// Command returns the Argv and Env of a run. env is the sandbox's environment with Variables in it.
// bindings are the sandbox's, the revoked ones too. conversation comes from an earlier run's tally, or is "".
//
// It gives a MissingCredential if there is neither an endpoint nor a key, and a BadRequest for what this agent cannot do.
// The caller enforces the budget, as far as Read reports the spending.
func (k Kind) Command(
	agent core.AgentSpec, run core.RunSpec, conversation string, env map[string]string, bindings ...core.Binding,
) (core.Command, error) {
	r := request{RunSpec: run, kind: k, agent: agent, resume: parseConversation(conversation).ID, env: env}
	r.Model = cmp.Or(run.Model, agent.Model)
	if b, ok := EndpointOf(agent, bindings); ok {
		if b.Secret.Revoked {
			return core.Command{}, core.Errorf(core.MissingCredential,
				"the model endpoint %s, in %s, has been revoked, and is still bound", b.Secret.Name, b.EnvKey)
		}
		r.endpoint = &b
		r.Model = cmp.Or(r.Model, b.Secret.Endpoint.Model)
	}
	command, err := k.command(r)
	if err != nil {
		return core.Command{}, err
	}
	return command, command.Check()
}

func (r request) program() string { return "/usr/local/bin/" + r.kind.glibc.Command }

// needKey gives a MissingCredential unless the environment has a key for one of the agent's providers.
func (r request) needKey() error {
	_, err := firstWithKey(r.env, r.kind.Display, r.kind.Providers...)
	return err
}

// option returns nothing for no value. The one-word form keeps a value from being read as an option.
func option(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name + "=" + value}
}

type object = map[string]any

func encode(value any) string {
	text, _ := json.Marshal(value) // Strings and finite numbers cannot fail.
	return string(text)
}
