package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
	"emberbox/server/api"
)

func createCommand() *cobra.Command {
	var options createOptions
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a sandbox",
		Long: `Create a sandbox. Unless you say otherwise it has no timer, and its template's size: for the
base or an image, 1 vCPU, 1 GiB of memory and a 4 GiB disk, and with an agent, more.
The first of each image or agent waits for a build, and the first of each size for a boot.
The rest start from its snapshot.`,
		Example: `  emberbox create demo
  emberbox create big --vcpu 2 --memory 4G --disk 20G -e NODE_ENV=test
  emberbox create coder --image ubuntu:22.04 --agent claude-code --credential ANTHROPIC_API_KEY
  emberbox create agent --allow api.openai.com --allow github:acme/site --secret OPENAI_API_KEY --credential GITHUB_TOKEN
  emberbox create --key user:123`,
		Args:              argCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withClient(func(in invocation) error {
			if len(in.args) > 0 {
				options.spec.Name = &in.args[0]
			}
			if options.agent.Model != "" && !namesAgent(options.agent) {
				return errors.New("--model goes with --agent or --agent-command")
			}
			sb, err := options.begin(in)
			if err != nil {
				return err
			}
			if variable := keyVariable(sb); variable != "" && options.givesNoKey(sb) {
				note("%s has no key for its model yet. Before a run: emberbox secret set %s && emberbox secret bind %s %[2]s", sb.Name, variable, refOf(in, sb))
			}
			// Giving up leaves nothing behind, unless the key may have others waiting for the same sandbox.
			if sb, err = awaitStart(in, sb); sb.Status == core.Failed || sb.Status == core.Starting && in.ctx.Err() != nil && options.spec.Key == nil {
				_ = discard(in, sb)
			}
			if err != nil {
				return err
			}
			return in.show(sb, sandboxRows(sb))
		}),
	}
	options.addFlags(cmd)
	cmd.Flags().StringVar(&options.agent.Model, "model", "", "the agent's `model`, for runs that name none")
	return cmd
}

// createOptions are the flags that describe a new sandbox.
type createOptions struct {
	spec        core.SandboxSpec
	agent       core.AgentSpec
	allow, deny []string
}

// addFlags returns those that say nothing of the agent.
func (o *createOptions) addFlags(cmd *cobra.Command) *pflag.FlagSet {
	o.spec = core.SandboxSpec{Env: map[string]string{}, Metadata: map[string]string{}, Secrets: map[string]string{}, Credentials: map[string]core.InlineCredential{}}
	spec, flags := &o.spec, pflag.NewFlagSet("", pflag.ContinueOnError)
	sizeFlags(flags, &spec.SizeRequest)
	timerFlags(flags, &spec.TimersUpdate)
	flags.FuncP("env", "e", "`NAME=VALUE` for every command; a bare NAME takes yours", addVariable(spec.Env))
	flags.FuncP("metadata", "m", "`NAME=VALUE` to find the sandbox by", addPair(spec.Metadata))
	flags.StringArrayVar(&o.allow, "allow", nil, "reach only this `rule`'s host, address or URL, and those of the others")
	flags.StringArrayVar(&o.deny, "deny", nil, "keep it from this `address` or range, or from all")
	flags.Func("secret", "give it the stand-in of a `[VARIABLE=]SECRET` of the vault", func(text string) error {
		bind := parseBind(text)
		spec.Secrets[bind.EnvKey] = bind.SecretName
		return nil
	})
	flags.Func("credential", "give it a stand-in for the well-known key in this `VARIABLE` of yours", func(name string) error {
		name, value, given := strings.Cut(name, "=")
		if !given {
			value = os.Getenv(name)
		}
		spec.Credentials[name] = core.Inline(value)
		return nil
	})
	flags.Func("key", "return the sandbox that has this `key`, and create one only if none has", into(&spec.Key, parseText))
	flags.StringVar(&spec.Image, "image", "", "start from this OCI `image`, such as ubuntu:22.04")
	flags.StringVar(&spec.FromTemplate, "template", "", "start from this `template` (default "+core.BaseTemplate+")")
	flags.StringVar(&spec.FromSnapshot, "snapshot", "", "start from this `snapshot`")
	flags.BoolVar(&spec.KeepRun, "keep-run", false, "with --snapshot, let an agent that was in mid-run go on")
	agentFlags(cmd, &o.agent)
	cmd.Flags().AddFlagSet(flags)
	_ = cmd.RegisterFlagCompletionFunc("template", completeTemplates(-1))
	return flags
}

func agentFlags(cmd *cobra.Command, agent *core.AgentSpec) {
	cmd.Flags().StringVar(&agent.Name, "agent", "", "the coding agent's `name`: "+strings.Join(agents.Names, ", "))
	cmd.Flags().Func("agent-command", "an agent of your own: a `command` that gets the prompt last, or for an argument {prompt}", func(text string) (err error) {
		if agent.Command, err = shellquote.Split(text); err == nil && len(agent.Command) == 0 {
			err = errors.New("give a command, such as 'my-agent --task {prompt}'")
		}
		return cmp.Or(err, checkText(text))
	})
	_ = cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(agents.Names, cobra.ShellCompDirectiveNoFileComp))
}

func namesAgent(agent core.AgentSpec) bool { return agent.Name != "" || agent.Command != nil }

// begin asks for the sandbox, which may still be starting when it returns.
func (o *createOptions) begin(in invocation) (sb api.Sandbox, err error) {
	spec := o.spec
	if namesAgent(o.agent) {
		spec.Agent = &o.agent
	}
	if o.allow != nil || o.deny != nil {
		network, err := networkOf(o.allow, o.deny)
		if spec.Network = &network; err != nil {
			return sb, err
		}
	}
	if spec.FromSnapshot != "" {
		snapshot, err := in.FindSnapshot(in.ctx, spec.FromSnapshot)
		if err != nil {
			return sb, err
		}
		spec.FromSnapshot = snapshot.ID
	}
	err = in.Call(in.ctx, http.MethodPost, "/sandboxes", spec, &sb)
	return sb, err
}

// givesNoKey is true only where it is certain: the variables of a reused sandbox or a snapshot are not known here.
func (o *createOptions) givesNoKey(sb api.Sandbox) bool {
	isKey := func(variable string) bool { return secrets.ProviderOf(variable) != "" }
	return o.spec.Key == nil && o.spec.FromSnapshot == "" && len(sb.Secrets) == 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(o.spec.Env)), isKey)
}

// keyVariable is where a sandbox's agent likes best to find its key, or "" if it needs none.
func keyVariable(sb api.Sandbox) string {
	if sb.Agent == nil {
		return ""
	}
	provider := sb.Agent.Provider
	if kind, _ := agents.Find(sb.Agent.Name); provider == "" && len(kind.Providers) > 0 {
		provider = kind.Providers[0]
	}
	return secrets.UsualVariable(provider)
}

// networkOf refuses a denial that an allowed rule would undo. To deny all is to deny all else.
func networkOf(allow, deny []string) (core.Network, error) {
	network, err := rules.Allow(core.Network{}, allow)
	for _, rule := range deny {
		if strings.EqualFold(strings.TrimSpace(rule), "all") {
			network.DenyOut = append(network.DenyOut, "0.0.0.0/0")
		} else if err == nil {
			network, err = rules.Deny(network, []string{rule})
		}
	}
	return network, err
}

// awaitStart shows a sandbox's progress while it is starting. Its failure is an error.
func awaitStart(in invocation, sb api.Sandbox) (api.Sandbox, error) {
	sb, err := in.AwaitStart(in.ctx, sb, func(progress string) { note("%s: %s", sb.Name, progress) }, noteWaiting)
	if sb.Status == core.Failed {
		err = errors.New(sb.LastError)
	}
	return sb, err
}

// discard deletes a sandbox, even after Ctrl-C.
func discard(in invocation, sb api.Sandbox) error {
	return in.Call(context.WithoutCancel(in.ctx), http.MethodDelete, "/sandboxes/"+sb.ID, nil, nil)
}
