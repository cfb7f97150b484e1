package trycmd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

// none fills a cell that has nothing to say.
const none = "-"

func resultRows(results []api.Result) [][]string {
	rows := [][]string{{"SANDBOX", "OUTCOME", "CHECK", "TIME", "COST", "LINES", "PROMPT", "MESSAGE"}}
	for _, r := range results {
		took, cost, message := none, none, r.Message
		if r.Seconds > 0 {
			took = max(time.Duration(r.Seconds*float64(time.Second)).Round(time.Second), time.Second).String()
		}
		if r.CostUSD != nil {
			cost = core.FormatDollars(*r.CostUSD)
		}
		if r.Error != nil {
			message = r.Error.Message
		}
		rows = append(rows, []string{
			r.Name, cmp.Or(api.Outcome(r.Outcome, r.Undone), none),
			describeCheck(r.Check), took, cost, describeChanges(r.Changes),
			cmp.Or(describeTask(r, 30), none), cmp.Or(command.Clip(command.OneLine(message), 60), none),
		})
	}
	return rows
}

// showResults prints the table, or for a script the value, and then how to learn more about what went wrong.
func showResults(in command.Invocation, value any, results []api.Result) error {
	if err := in.Show(value, resultRows(results)); err != nil {
		return err
	}
	for _, r := range results {
		if r.ChangesError != "" {
			in.Note("The changes of %s were not counted: %s", r.Name, r.ChangesError)
		}
		if r.Check != nil && r.Check.Status == core.CheckNotRun {
			in.Note("The check of %s was not run: %s", r.Name, r.Check.Output)
		}
	}
	failed := slices.IndexFunc(results, func(r api.Result) bool {
		return r.Check != nil && (r.Check.Status == core.CheckFailed || r.Check.Status == core.CheckTimedOut)
	})
	if failed >= 0 {
		in.Note("To read a check's output: emberbox logs %s %s", refOf(in, results[failed]), results[failed].Check.Process)
	}
	return nil
}

func refOf(in command.Invocation, r api.Result) string {
	return command.RefOf(in, api.Sandbox{ID: r.SandboxID, Name: r.Name})
}

func describeTask(r api.Result, most int) string {
	prompt := command.Clip(command.OneLine(r.Prompt), most)
	if r.Model != "" {
		return prompt + " (" + r.Model + ")"
	}
	return prompt
}

func describeCheck(check *core.CheckResult) string {
	switch {
	case check == nil:
		return none
	case check.Status == core.CheckTimedOut:
		return "timed out"
	case check.Status == core.CheckNotRun:
		return "did not run"
	}
	return string(check.Status)
}

func describeChanges(count *core.ChangeCount) string {
	if count == nil {
		return none
	}
	text := fmt.Sprintf("+%d -%d in %s", count.Added, count.Removed, english.Plural(count.Files, "file", ""))
	if count.Partial {
		return "at least " + text
	}
	return text
}
