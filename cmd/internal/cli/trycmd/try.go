package trycmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

// tryOptions are the flags of emberbox try.
type tryOptions struct {
	spec   core.TrySpec
	detach bool
}

func tryCommand() *cobra.Command {
	var o tryOptions
	cmd := &cobra.Command{
		Use:   `try SANDBOX ["PROMPT"...] [flags] [-- AGENT_ARG...]`,
		Short: "Run several prompts or models side by side, each in a fork",
		Long: `Fork a sandbox once for each prompt, and run all the prompts at the same time. Each fork is
called an attempt. When an attempt's run ends, the server runs the --check command in it and
pauses it. The results appear in one table, and the original sandbox is unchanged.

With --model or --count, each prompt is tried with each model, --count times.

The server does the work, so you can disconnect. Ctrl-C only detaches: emberbox try SANDBOX
shows the newest try again. The exit code is 0 if any attempt succeeded and passed the check.`,
		Example: `  emberbox try port --check 'npm test' "Use a PEG" "Use recursive descent"
  emberbox try port --count 3 "Make the parser faster"
  emberbox try port --model opus --model sonnet "Fix the flaky test"
  emberbox try port`,
		Args:              command.ArgCount(1, -1),
		ValidArgsFunction: command.CompleteSandboxes(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 1 {
			o.spec.Args = args[dash:]
			args = args[:dash]
		}
		o.spec.Prompts = args[1:]
		if len(args) == 1 && (len(o.spec.Args) > 0 || givesFlags(cmd)) {
			return errors.New(`give one prompt or more, before any --: emberbox try SANDBOX "PROMPT" "ANOTHER"`)
		}
		return command.WithSandbox(o.run)(cmd, args)
	}
	checkFlags(cmd, &o.spec.CheckSpec)
	flags := cmd.Flags()
	o.spec.Count = flags.IntP("count", "n", 1, "how many attempts for each prompt and model")
	flags.StringArrayVar(&o.spec.Models, "model", nil, "try each prompt with this `model`; repeat it for several")
	flags.Func("name", "call the forks `NAME`-1, NAME-2 and so on (default: the sandbox's name)",
		command.Into(&o.spec.Name, command.ParseText))
	flags.Func("max-cost", "stop an attempt once it has cost this many `dollars`",
		command.IntoBudget(&o.spec.Budget.CostUSD, core.ParseDollars))
	flags.Func("max-tokens", "stop an attempt once it has used this `number` of tokens",
		command.IntoBudget(&o.spec.Budget.Tokens, command.ParseCount))
	flags.Func("max-time", "stop an attempt's agent after this `time`",
		command.IntoBudget(&o.spec.Budget.Seconds, duration.Seconds))
	flags.BoolVar(&o.spec.NewConversation, "new-conversation", false, "begin a new conversation in each, with the same files")
	flags.BoolVarP(&o.detach, "detach", "d", false, "return as soon as the attempts have started")
	flags.SortFlags = false
	return cmd
}

// givesFlags reports whether the user has set a flag that only a new try takes.
func givesFlags(cmd *cobra.Command) bool {
	ofNewTry := []string{
		"check", "check-timeout", "count", "model", "name", "max-cost", "max-tokens", "max-time", "new-conversation",
	}
	return slices.ContainsFunc(ofNewTry, cmd.Flags().Changed)
}

func (o *tryOptions) run(in command.Invocation, sb api.Sandbox, path string) error {
	begin := o.start
	if len(o.spec.Prompts) == 0 {
		begin = newestTry
	}
	try, err := begin(in, sb, path)
	if err != nil {
		return err
	}
	comeBack := fmt.Sprintf("The try goes on. To see it: emberbox try %s", command.RefOf(in, sb))
	if o.detach {
		if !try.Done {
			defer in.Note("%s", comeBack)
		}
		return in.Show(try, resultRows(try.Attempts))
	}
	if try, err = watch(in, try); in.Ctx.Err() != nil {
		in.Note("\nDetached. %s", comeBack)
	}
	if err != nil {
		return err
	}
	return report(in, try)
}

func (o *tryOptions) start(in command.Invocation, sb api.Sandbox, path string) (try api.Try, err error) {
	if err := command.CheckText(slices.Concat(o.spec.Prompts, o.spec.Args, []string{o.spec.Check})...); err != nil {
		return try, err
	}
	if _, err := o.spec.Clean(); err != nil {
		return try, err
	}
	if err := in.Call(in.Ctx, http.MethodPost, path+"/tries", o.spec, &try); err != nil {
		return try, err
	}
	for _, attempt := range try.Attempts {
		in.Note("%s: %s", attempt.Name, describeTask(attempt, 100))
	}
	if sb.Repo == nil {
		in.Note("%s has no repository, so take an attempt's work with emberbox diff or emberbox cp.", sb.Name)
	}
	return try, nil
}

func newestTry(in command.Invocation, sb api.Sandbox, path string) (api.Try, error) {
	var tries []api.Try
	if err := in.Call(in.Ctx, http.MethodGet, path+"/tries?limit=1", nil, &tries); err != nil {
		return api.Try{}, err
	}
	if len(tries) == 0 {
		return api.Try{}, fmt.Errorf(`%s has no try; begin one with: emberbox try %s "PROMPT"`, sb.Name, command.RefOf(in, sb))
	}
	return tries[0], nil
}

// watch tells of each attempt's progress until all are done.
func watch(in command.Invocation, try api.Try) (api.Try, error) {
	said := map[string]string{}
	for _, attempt := range try.Attempts {
		if attempt.SandboxStatus != core.Paused || attempt.Stage == core.StageDone {
			said[attempt.SandboxID] = describeProgress(attempt)
		}
	}
	return in.FollowTry(in.Ctx, try, func(now api.Try) {
		for _, attempt := range now.Attempts {
			if progress := describeProgress(attempt); progress != said[attempt.SandboxID] {
				said[attempt.SandboxID] = progress
				in.Note("%s: %s", attempt.Name, progress)
			}
		}
	}, in.NoteWaiting)
}

func describeProgress(attempt api.Result) string {
	switch {
	case attempt.Stage == core.StageDone && attempt.Check != nil:
		return "done; its check " + describeCheck(attempt.Check)
	case attempt.Stage == core.StageDone:
		return "done"
	case attempt.SandboxStatus == core.Paused:
		return "paused; it goes on once you resume it"
	case attempt.Stage == core.StageRunning:
		return "working"
	}
	return "its run " + string(cmp.Or(attempt.Outcome, "ended")) + "; measuring"
}

// report shows a finished try, and what to do next.
func report(in command.Invocation, try api.Try) error {
	if err := showResults(in, try, try.Attempts); err != nil {
		return err
	}
	good := slices.IndexFunc(try.Attempts, func(attempt api.Result) bool {
		return attempt.Outcome == core.RunSucceeded && (attempt.Check == nil || attempt.Check.Status == core.CheckPassed)
	})
	if good < 0 {
		return errors.New("no attempt both succeeded and passed its check; to see what one did: emberbox attach FORK")
	}
	ref := refOf(in, try.Attempts[good])
	if try.Attempts[good].Pullable {
		in.Note("To fetch an attempt's work: emberbox pull %s", ref)
	}
	if len(try.Attempts) > 1 {
		in.Note("To delete the others: emberbox keep %s", ref)
	}
	return nil
}
