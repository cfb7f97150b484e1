package sandboxcmd

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/agents"
	"emberbox/cmd/internal/cli/buildcontext"
	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/networkcmd"
	"emberbox/cmd/internal/cli/secretcmd"
	"emberbox/core"
	"emberbox/secrets"
	"emberbox/server/api"
)

func createCommand() *cobra.Command {
	var options CreateOptions
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a sandbox",
		Long: `Create a sandbox. By default it has no timers, so it runs until you pause or delete it.

It has the size of its template. For the base template or an image, that is 1 vCPU, 1 GiB of
memory and a 4 GiB disk. With an agent, it has 2 vCPUs and 2 GiB of memory.

The first sandbox of each image or agent waits for a build, and the first of each size waits for
a boot. Later sandboxes start faster, from a snapshot of that boot.`,
		Example: `  emberbox create demo
  emberbox create site --repo .
  emberbox create site --repo . --devcontainer
  emberbox create big --vcpu 2 --memory 4G --disk 20G -e NODE_ENV=test
  emberbox create coder --image ubuntu:22.04 --agent claude-code --credential ANTHROPIC_API_KEY
  emberbox create agent --allow api.openai.com --allow github:acme/site --secret OPENAI_API_KEY --credential GITHUB_TOKEN
  emberbox create --key user:123`,
		Args:              command.ArgCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              command.WithClient(options.create),
	}
	options.AddFlags(cmd)
	cmd.Flags().StringVar(&options.Agent.Model, "model", "", "the agent's `model`, for runs without their own --model")
	return cmd
}

// CreateOptions are the flags that describe a new sandbox.
type CreateOptions struct {
	Spec         core.SandboxSpec
	Agent        core.AgentSpec
	allow, deny  []string
	repo         *string
	devcontainer buildcontext.DevcontainerFlag
}

func (o *CreateOptions) create(in command.Invocation) error {
	if len(in.Args) > 0 {
		o.Spec.Name = &in.Args[0]
	}
	if o.Agent.Model != "" && !NamesAgent(o.Agent) {
		return errors.New("--model needs --agent or --agent-command")
	}
	sb, err := o.Begin(in)
	if err != nil {
		return err
	}
	if variable := KeyVariable(sb); variable != "" && o.givesNoKey(sb) {
		in.Note("%s has no key for its model yet. Before a run: emberbox secret set %s && emberbox secret bind %s %[2]s",
			sb.Name, variable, command.RefOf(in, sb))
	}
	sb, err = AwaitStart(in, sb)
	// Giving up leaves nothing behind, unless the sandbox has a key, for which others may be waiting too.
	abandoned := sb.Status == core.Starting && in.Ctx.Err() != nil && o.Spec.Key == nil
	if sb.Status == core.Failed || abandoned {
		_ = Discard(in, sb)
	}
	if err != nil {
		return err
	}
	return in.Show(sb, sandboxRows(sb))
}

// AddFlags adds the flags to a command. It returns the set of those that say nothing of the agent.
func (o *CreateOptions) AddFlags(cmd *cobra.Command) *pflag.FlagSet {
	o.Spec = core.SandboxSpec{
		Env: map[string]string{}, Metadata: map[string]string{},
		Secrets: map[string]string{}, Credentials: map[string]core.InlineCredential{},
	}
	spec := &o.Spec
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	SizeFlags(flags, &spec.SizeRequest)
	timerFlags(flags, &spec.TimersUpdate)
	flags.FuncP("env", "e", "set `NAME=VALUE` for every command; NAME alone copies it from your environment",
		command.AddVariable(cmd, spec.Env))
	labelFlags(flags, spec.Metadata, "a label, `NAME=VALUE`, to find the sandbox by")
	flags.StringArrayVar(&o.allow, "allow", nil, "allow a host, IP range or URL, and block whatever no `rule` allows")
	flags.StringArrayVar(&o.deny, "deny", nil, "block this IP `address` or range, or 'all' for the whole network")
	flags.Func("secret", "give it a placeholder token (stand-in) for the stored `[VARIABLE=]SECRET`", func(text string) error {
		bind := secretcmd.ParseBind(text)
		spec.Secrets[bind.EnvKey] = bind.SecretName
		return nil
	})
	flags.Func("credential", "give it a placeholder token for the provider key in your `VARIABLE`", func(name string) error {
		name, value, given := strings.Cut(name, "=")
		if !given {
			value = command.ConsoleOf(cmd).Env[name]
		}
		spec.Credentials[name] = core.Inline(value)
		return nil
	})
	flags.Func("key", "return the sandbox that has this `key`, and create it only if there is none",
		command.Into(&spec.Key, command.ParseText))
	flags.StringVar(&spec.Image, "image", "", "start from this OCI `image`, such as ubuntu:22.04")
	flags.StringVar(&spec.FromTemplate, "template", "", "start from this `template` (default "+core.BaseTemplate+")")
	flags.StringVar((*string)(&spec.Layout), "layout", "",
		"the directory `layout`: standard, or superserve, where root's home is /home/user (default: the template's)")
	flags.Func("repo", "copy in this local git `checkout`, with its uncommitted changes, or clone a URL[#BRANCH]",
		command.Into(&o.repo, command.ParseText))
	o.devcontainer.Add(flags, "start from the dev container of --repo")
	flags.StringVar(&spec.FromSnapshot, "snapshot", "", "start from this `snapshot`")
	flags.BoolVar(&spec.KeepRun, "keep-run", false, "with --snapshot, let the run that was in progress continue")
	AgentFlags(cmd, &o.Agent)
	cmd.Flags().AddFlagSet(flags)
	_ = cmd.RegisterFlagCompletionFunc("template", command.CompleteTemplates(-1))
	return flags
}

// AgentFlags adds the flags that choose a coding agent.
func AgentFlags(cmd *cobra.Command, agent *core.AgentSpec) {
	cmd.Flags().StringVar(&agent.Name, "agent", "", "the coding agent's `name`: "+strings.Join(agents.Names, ", "))
	const usage = "your own agent's `command`; the prompt replaces {prompt}, or else is the last argument"
	cmd.Flags().Func("agent-command", usage, func(text string) error {
		words, err := shellquote.Split(text)
		if err != nil {
			return err
		}
		if len(words) == 0 {
			return errors.New("give a command, such as 'my-agent --task {prompt}'")
		}
		agent.Command = words
		return command.CheckText(text)
	})
	_ = cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(agents.Names, cobra.ShellCompDirectiveNoFileComp))
}

// NamesAgent reports whether the user has chosen an agent.
func NamesAgent(agent core.AgentSpec) bool { return agent.Name != "" || agent.Command != nil }

// Begin asks for the sandbox, which may still be starting when it returns. One with a repository has started.
func (o *CreateOptions) Begin(in command.Invocation) (sb api.Sandbox, err error) {
	spec := o.Spec
	if NamesAgent(o.Agent) {
		spec.Agent = &o.Agent
	}
	if o.allow != nil || o.deny != nil {
		network, err := networkcmd.FromFlags(o.allow, o.deny)
		if err != nil {
			return sb, err
		}
		spec.Network = &network
	}
	if err := o.checkDevcontainer(); err != nil {
		return sb, err
	}
	packed, err := o.prepareRepo(in, &spec)
	if err != nil {
		return sb, err
	}
	if packed != nil {
		defer packed.Close()
	}
	plan, err := o.prepareDevcontainer(in, &spec, packed)
	if err != nil {
		return sb, err
	}
	if err := in.Call(in.Ctx, http.MethodPost, "/sandboxes", spec, &sb); err != nil || o.repo == nil {
		return sb, err
	}
	return o.bringRepo(in, sb, packed, plan)
}

// givesNoKey reports whether the sandbox surely has no key for a model. The variables of a reused sandbox or of a
// snapshot are not known here.
func (o *CreateOptions) givesNoKey(sb api.Sandbox) bool {
	if o.Spec.Key != nil || o.Spec.FromSnapshot != "" || len(sb.Secrets) > 0 {
		return false
	}
	for variable := range o.Spec.Env {
		if secrets.ProviderOf(variable) != "" {
			return false
		}
	}
	return true
}

// KeyVariable is the variable in which a sandbox's agent usually finds its key, or "" if it needs none.
func KeyVariable(sb api.Sandbox) string {
	if sb.Agent == nil {
		return ""
	}
	provider := sb.Agent.Provider
	if kind, _ := agents.Find(sb.Agent.Name); provider == "" && len(kind.Providers) > 0 {
		provider = kind.Providers[0]
	}
	return secrets.UsualVariable(provider)
}

// AwaitStart shows a sandbox's progress while it is starting. It returns an error if the sandbox fails to start.
func AwaitStart(in command.Invocation, sb api.Sandbox) (api.Sandbox, error) {
	sb, err := in.AwaitStart(in.Ctx, sb, func(progress string) { in.Note("%s: %s", sb.Name, progress) }, in.NoteWaiting)
	if sb.Status == core.Failed {
		err = errors.New(strings.TrimPrefix(sb.LastError, core.CloneFailedPrefix))
	}
	return sb, err
}

// Discard deletes a sandbox, even after Ctrl-C.
func Discard(in command.Invocation, sb api.Sandbox) error {
	return in.Call(context.WithoutCancel(in.Ctx), http.MethodDelete, "/sandboxes/"+sb.ID, nil, nil)
}
