package runcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/agents"
	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/sandboxcmd"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

// runOptions are the flags of emberbox run.
type runOptions struct {
	spec         core.RunSpec
	sandbox      sandboxcmd.CreateOptions
	mcpConfig    string
	detach, goOn bool
	// sandboxFlags are the flags that only a new sandbox takes, and promptFlags those that only a new prompt takes.
	sandboxFlags, promptFlags *pflag.FlagSet
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   `run [SANDBOX] "PROMPT" [flags] [-- AGENT_ARG...]`,
		Short: "Give a coding agent a prompt, and watch it work",
		Long: `Give a coding agent a prompt, and watch it work. If PROMPT is -, it is read from stdin.

Without SANDBOX, run creates a sandbox, and takes the flags of emberbox create. With SANDBOX,
the prompt continues that agent's conversation. If the agent is busy, the prompt waits in a
queue.

The server does the work, so you can disconnect, even while the sandbox is being built. Ctrl-C
only detaches: come back with emberbox attach, or stop the run with emberbox cancel.

The agent's messages go to stdout. Its tool calls and the outcome go to stderr. With --json,
stdout has one event per line. The exit code is 0 only if the run succeeded.`,
		Example: `  emberbox run --name coder --agent claude-code --credential ANTHROPIC_API_KEY "Write a snake game"
  emberbox run --name port --agent claude-code --repo . "Port the parser to TypeScript"
  emberbox run coder "Now add tests" --max-cost 5 --pause-when-done --detach
  emberbox run --image python:3.13 --agent codex --allow packages.example.com - < task.md
  emberbox run coder "Review it" -- --max-turns 10
  emberbox run coder --continue`,
		ValidArgsFunction: command.CompleteSandboxes(1),
	}
	cmd.RunE = command.WithClient(func(in command.Invocation) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			o.spec.Args = in.Args[dash:]
			in.Args = in.Args[:dash]
		}
		return o.run(in)
	})
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&o.spec.Model, "model", "", "the `model` for this run; with a new sandbox, for its later runs too")
	flags.StringVar(&o.mcpConfig, "mcp-config", "", "give the agent the MCP servers of this `file`, such as .mcp.json")
	cmd.Flags().Func("max-cost", "stop it once it has cost this many `dollars`, if its agent reports costs",
		command.IntoBudget(&o.spec.Budget.CostUSD, core.ParseDollars))
	cmd.Flags().Func("max-tokens", "stop it once it has used this `number` of tokens, counting cached tokens",
		command.IntoBudget(&o.spec.Budget.Tokens, command.ParseCount))
	cmd.Flags().Func("max-time", "stop it after this `time`, not counting pauses",
		command.IntoBudget(&o.spec.Budget.Seconds, duration.Seconds))
	flags.BoolVar(&o.spec.PauseWhenDone, "pause-when-done", false,
		"pause the sandbox afterwards, unless another prompt is waiting")
	flags.BoolVar(&o.spec.NewConversation, "new-conversation", false, "begin a new conversation, with the same files")
	cmd.Flags().AddFlagSet(flags)
	cmd.Flags().BoolVarP(&o.detach, "detach", "d", false, "return as soon as the server has the prompt")
	cmd.Flags().BoolVar(&o.goOn, "continue", false,
		"continue the last run that did not succeed; to pick a run, give its id in place of PROMPT")
	o.promptFlags = flags
	o.sandboxFlags = o.sandbox.AddFlags(cmd)
	o.sandboxFlags.Func("name", "the new sandbox's `name`", command.Into(&o.sandbox.Spec.Name, command.ParseText))
	cmd.Flags().AddFlag(o.sandboxFlags.Lookup("name"))
	cmd.Flags().SortFlags = false
	return cmd
}

// givenFlag returns one of the flags that the user has set, or "".
func givenFlag(flags *pflag.FlagSet) (name string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = "--" + flag.Name
		}
	})
	return name
}

func (o *runOptions) run(in command.Invocation) error {
	start := o.inNewSandbox
	switch {
	case len(in.Args) > 2:
		return errors.New(`put the prompt in quotes, as one argument: emberbox run [SANDBOX] "PROMPT"`)
	case o.goOn:
		start = o.takeUp
	case len(in.Args) == 0:
		return errors.New(`give a prompt, before any --, or - to read it from stdin: emberbox run [SANDBOX] "PROMPT"`)
	case len(in.Args) == 2:
		start = o.inSandbox
	}
	sb, run, err := start(in)
	if err != nil {
		return err
	}
	if o.detach {
		defer in.Note("%s", waysBack(command.RefOf(in, sb), run))
		return in.Show(run, runRows(run))
	}
	if sb.Status == core.Starting {
		in.Note("The server has the prompt, and will run it even if you leave.")
	} else {
		sb.Status = core.Active // A prompt resumes it.
	}
	return watchRun(in, sb, run)
}

// complete reads the prompt and the MCP servers, and checks all that needs no server.
func (o *runOptions) complete(in command.Invocation) (err error) {
	o.spec.Prompt = in.Args[len(in.Args)-1]
	if o.spec.Prompt == "-" {
		if o.mcpConfig == "-" {
			return errors.New("only one of the prompt and --mcp-config can come from stdin")
		}
		text, err := in.ReadInput(in.Ctx, "-")
		if err != nil {
			return err
		}
		o.spec.Prompt = strings.TrimSpace(strings.ReplaceAll(string(text), "\r\n", "\n"))
	}
	if o.mcpConfig != "" {
		if o.spec.MCPServers, err = readMCPConfig(in, o.mcpConfig); err != nil {
			return err
		}
	}
	if err := cmp.Or(command.CheckText(o.spec.Prompt), command.CheckText(o.spec.Args...)); err != nil {
		return err
	}
	return o.spec.Clean()
}

func (o *runOptions) inNewSandbox(in command.Invocation) (sb api.Sandbox, run api.Run, err error) {
	if sb, found := sandboxNamed(in, strings.TrimSpace(in.Args[0])); found {
		return sb, run, fmt.Errorf(`%s is a sandbox, and the prompt is missing. Give one, or - for stdin, before any --: `+
			`emberbox run %s "PROMPT"; or watch it: emberbox attach %[2]s`, sb.Name, command.RefOf(in, sb))
	}
	spec := o.sandbox.Spec
	if !sandboxcmd.NamesAgent(o.sandbox.Agent) && spec.FromTemplate+spec.FromSnapshot == "" && spec.Key == nil {
		return sb, run, fmt.Errorf(`choose an agent for a new sandbox, with --agent (%s), or name one that you have: `+
			`emberbox run SANDBOX "PROMPT"`, strings.Join(agents.Names, ", "))
	}
	if err := o.complete(in); err != nil {
		return sb, run, err
	}
	o.sandbox.Agent.Model = o.spec.Model
	if sb, err = o.sandbox.Begin(in); err != nil {
		return sb, run, err
	}
	if spec.Key != nil {
		// The key may have led to an old sandbox, which is not ours to delete.
		in.Note("Sandbox %s", sb.Name)
		if err := o.checkAgent(sb); err != nil {
			return sb, run, err
		}
		run, err = o.ask(in, sb)
		return sb, run, err
	}
	if run, err = o.ask(in, sb); err != nil {
		return sb, run, o.discardRefused(in, sb, err)
	}
	in.Note("Created sandbox %s", sb.Name)
	return sb, run, nil
}

// sandboxNamed finds the sandbox that a prompt may have been meant to name. A path goes into the server's log,
// so only a prompt that looks like an id is put in one.
func sandboxNamed(in command.Invocation, prompt string) (api.Sandbox, bool) {
	if _, err := core.CleanName(prompt); err != nil || prompt == "-" {
		return api.Sandbox{}, false
	}
	var similar []api.Sandbox
	// If this fails, so will the create, which reports it.
	_ = in.Call(in.Ctx, http.MethodGet, "/sandboxes?q="+url.QueryEscape(prompt), nil, &similar)
	if at := slices.IndexFunc(similar, func(sb api.Sandbox) bool { return strings.EqualFold(sb.Name, prompt) }); at >= 0 {
		return similar[at], true
	}
	if strings.Trim(core.CleanID(prompt), "0123456789abcdef-") != "" {
		return api.Sandbox{}, false
	}
	sb, err := in.FindSandbox(in.Ctx, prompt)
	return sb, err == nil
}

// discardRefused deletes a new sandbox whose first prompt was refused, and returns the error to report.
func (o *runOptions) discardRefused(in command.Invocation, sb api.Sandbox, refusal error) error {
	if err := sandboxcmd.Discard(in, sb); err != nil {
		return fmt.Errorf("%w. The new sandbox is still there; delete it with: emberbox rm %s", refusal, sb.ID[:client.ShortID])
	}
	// The cures that the server names are for a sandbox that is still there.
	if core.CodeOf(refusal) == core.MissingCredential {
		refusal = fmt.Errorf("%s has no API key for its model. Store one with: emberbox secret set %s; "+
			"choose among several with: emberbox secret default NAME; pass yours with --credential %[2]s; "+
			"or give it an endpoint that it can use, with --secret NAME",
			sb.Agent.Name, sandboxcmd.KeyVariable(sb))
	} else if sb.Agent == nil {
		refusal = fmt.Errorf("%s has no agent; add --agent", cmp.Or(o.sandbox.Spec.FromSnapshot, sb.Template))
	}
	return fmt.Errorf("%w. No sandbox was kept", refusal)
}

// ask sends the prompt. It outlasts Ctrl-C, so that the user always learns whether the server has the prompt.
func (o *runOptions) ask(in command.Invocation, sb api.Sandbox) (run api.Run, err error) {
	err = in.Call(context.WithoutCancel(in.Ctx), http.MethodPost, "/sandboxes/"+sb.ID+"/runs", o.spec, &run)
	return run, err
}

func (o *runOptions) inSandbox(in command.Invocation) (sb api.Sandbox, run api.Run, err error) {
	sb, err = o.existing(in)
	if core.IsNotFound(err) {
		err = fmt.Errorf("%w. If that word begins the prompt, put the prompt in quotes; to name a new sandbox, use --name", err)
	}
	if err != nil {
		return sb, run, err
	}
	if err := o.complete(in); err != nil {
		return sb, run, err
	}
	run, err = o.ask(in, sb)
	return sb, run, err
}

// existing returns the sandbox that the first argument names, if the flags fit it.
func (o *runOptions) existing(in command.Invocation) (api.Sandbox, error) {
	sb, err := in.FindSandbox(in.Ctx, in.Args[0])
	if err != nil {
		return sb, err
	}
	if flag := givenFlag(o.sandboxFlags); flag != "" {
		return sb, fmt.Errorf("%s is for a new sandbox, and %s exists; leave out one or the other", flag, sb.Name)
	}
	return sb, o.checkAgent(sb)
}

// checkAgent makes sure that a sandbox has an agent, and that it is the one that the flags name, if they name any.
func (o *runOptions) checkAgent(sb api.Sandbox) error {
	wanted := o.sandbox.Agent
	if sb.Agent == nil {
		return fmt.Errorf(`%s has no agent, and only a new sandbox can be given one: emberbox run --agent %s "PROMPT"`,
			sb.Name, cmp.Or(wanted.Name, agents.Names[0]))
	}
	if !sandboxcmd.NamesAgent(wanted) {
		return nil
	}
	if err := agents.Clean(&wanted); err != nil {
		return err
	}
	if wanted.Name == sb.Agent.Name && slices.Equal(wanted.Command, sb.Agent.Command) {
		return nil
	}
	return fmt.Errorf("the agent of %s is %s; leave out --agent and --agent-command, or omit SANDBOX to create a new one",
		sb.Name, cmp.Or(shellquote.Join(sb.Agent.Command...), sb.Agent.Name))
}
