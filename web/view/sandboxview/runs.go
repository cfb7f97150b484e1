package sandboxview

import (
	"fmt"
	"slices"
	"strings"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/sandbox/policy"
	"emberbox/web/view"
)

const (
	// ShownRuns is how many ended runs a page has.
	ShownRuns = 10
	// excerptBytes is how much of a prompt or a message is shown beside others.
	excerptBytes = 1500
)

// Conversation is some of a sandbox's runs, oldest first.
type Conversation struct {
	Runs []core.Run
	// Own and Inherited count all of the sandbox's runs of each kind, and Next is the offset of the runs before these.
	Own, Inherited, Next int
	// Sources has, by id, the sandboxes that the inherited runs ran in.
	Sources map[string]core.Sandbox
	// Cost is that of the sandbox's own runs.
	Cost *float64
	// Keyless is set while the agent has no key.
	Keyless *core.Error
}

func (c Conversation) total() int { return c.Own + c.Inherited }

func (c Conversation) counts() string {
	return view.Joined(view.Plural(c.Own, "run", "runs"), view.Either(c.Inherited == 0, "", view.Count(c.Inherited)+" inherited"))
}

// endsInheritance reports whether the run at an index is the newest that the sandbox inherited.
func (c Conversation) endsInheritance(i int) bool { return c.Inherited > 0 && c.Next-1-i == c.Own }

// hasTranscript reports whether a run's events can be read from the node that has the sandbox.
func (c Conversation) hasTranscript(sb core.Sandbox, run core.Run) bool {
	if run.SandboxID == sb.ID {
		return !run.StartedAt.IsZero()
	}
	return c.sourceExists(run) && sb.Node != "" && c.Sources[run.SandboxID].Node == sb.Node
}

// sourceExists reports whether the sandbox that an inherited run ran in is still there.
func (c Conversation) sourceExists(run core.Run) bool {
	source, found := c.Sources[run.SandboxID]
	return found && source.Status != core.Deleted
}

// HasAgent reports whether a sandbox has a coding agent.
func HasAgent(sb core.Sandbox) bool { return sb.Agent.Spec.Name != "" }

// Excerpt cuts a prompt or a message to the length that is shown beside others.
func Excerpt(text string) string {
	if len(text) <= excerptBytes {
		return text
	}
	return strings.ToValidUTF8(text[:excerptBytes], "") + "…"
}

// Dollars writes a cost. It is empty if the cost is unknown.
func Dollars(usd *float64) string {
	if usd == nil {
		return ""
	}
	return core.FormatDollars(*usd)
}

func inAll(usd *float64) string { return view.Either(usd == nil, "", Dollars(usd)+" in all") }

// spent sums a run up.
func spent(run core.Run) string {
	s := run.Tally.Spending
	tokens := view.Either(s.Tokens() == 0, "", view.Plural(int(s.Tokens()), "token", "tokens"))
	return view.Joined(view.Took(run.StartedAt, run.EndedAt), tokens, Dollars(s.CostUSD))
}

func tokenKinds(s core.Spending) string {
	return fmt.Sprintf("Tokens: %s in, %s out, %s read from the cache and %s written to it",
		view.Count(int(s.InputTokens)), view.Count(int(s.OutputTokens)),
		view.Count(int(s.CacheReadTokens)), view.Count(int(s.CacheWriteTokens)))
}

// Limits words a budget. It is empty if that has no limit.
func Limits(budget core.Budget) string {
	limits := view.Joined(
		view.Either(budget.CostUSD > 0, Dollars(&budget.CostUSD), ""),
		view.Either(budget.Tokens > 0, view.Plural(int(budget.Tokens), "token", "tokens"), ""),
		view.Either(budget.Seconds > 0, view.Timer(&budget.Seconds), ""),
	)
	return view.Either(limits == "", "", "at most "+limits)
}

// terms are the options that a run was given.
func terms(sb core.Sandbox, run core.Run) string {
	return view.Joined(
		view.Either(run.Inherited && run.SandboxID == sb.ID, "from before the fork", ""),
		view.Either(run.Continues != "", "continues an earlier run", ""),
		view.Either(run.Spec.NewConversation, "a new conversation", ""),
		run.Spec.Model,
		Limits(run.Spec.Budget),
		view.Either(run.Spec.PauseWhenDone, "then pauses", ""),
	)
}

// wantsMore reports whether a run was ended by one of its limits, and can still be continued.
func wantsMore(run core.Run) bool {
	return run.Error != nil && run.Error.Code == core.OverBudget && run.CheckContinuable() == nil
}

// RunFailure is why a run did not succeed, in the dashboard's words. A stored error may name a field of the API.
func RunFailure(err *core.Error) string {
	return view.Sentence(strings.Replace(err.Message, "with keep_run", "again and keep the run going", 1))
}

var runTones = map[core.RunStatus]string{
	core.RunQueued:      "idle",
	core.RunRunning:     "busy",
	core.RunSucceeded:   "good",
	core.RunFailed:      "bad",
	core.RunCancelled:   "idle",
	core.RunInterrupted: "warn",
}

// RunState is a run's status in a word, and the tone to show it in.
func RunState(sb core.Sandbox, run core.Run) (text, tone string) {
	switch {
	case run.Status == core.RunRunning && run.Error != nil:
		return "Stopping", "busy"
	case run.Status == core.RunRunning && sb.Status == core.Paused:
		return "Paused", "idle"
	case run.Status == core.RunSucceeded && run.Undone != nil:
		return view.Either(run.Undone.Partly, "Partly undone", "Undone"), "warn"
	}
	return view.Capital(string(run.Status)), runTones[run.Status]
}

// MissingKey is the cause in a core.MissingCredential, without its cure, which is the CLI's.
func MissingKey(err *core.Error) string {
	cause, _, _ := strings.Cut(err.Message, ". ")
	return view.Sentence(cause) + "."
}

// keyFor says which key a new sandbox's agent gets, and whether it needs a key and gets none.
func keyFor(spec core.AgentSpec, vault []core.Secret) (text string, missing bool) {
	kind, _ := agents.Find(spec.Name)
	providers := view.Either(spec.Provider == "", kind.Providers, []string{spec.Provider})
	if len(providers) == 0 {
		return kind.Display + ": it has only the keys that you tick under Secrets.", false
	}
	if secret := policy.DefaultSecret(vault, spec); secret.ID != "" {
		what := view.Either(secret.Endpoint != nil, "model endpoint", view.ProviderName(secret)+" key")
		const format = "%s uses the team's %s, %s, unless you tick another under Secrets. " +
			"Its model stays within reach, whatever the network's rules."
		return fmt.Sprintf(format, kind.Display, what, secret.Name), false
	}
	fits := func(secret core.Secret) bool { return slices.Contains(providers, secret.Provider) }
	if at := slices.IndexFunc(vault, fits); at >= 0 {
		const format = "The team has several %s keys, and none is the default. Tick one under Secrets for %s to use."
		return fmt.Sprintf(format, view.ProviderName(vault[at]), kind.Display), true
	}
	const format = "The team has no %s key. The sandbox will start, but %s takes no prompt until one is bound to it."
	return fmt.Sprintf(format, view.ProviderName(core.Secret{Provider: providers[0]}), kind.Display), true
}
