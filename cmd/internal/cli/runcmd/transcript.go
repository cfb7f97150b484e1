package runcmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/sandboxcmd"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

// excerptLines is how much is shown of a tool's result, or of a thought.
const excerptLines = 4

// watchRun shows a run from its start to its end, and fails unless it succeeded.
func watchRun(in command.Invocation, sb api.Sandbox, run api.Run) (err error) {
	ref := command.RefOf(in, sb)
	screen := in.ScreenOf(in.Stderr)
	show := func(event api.RunEvent) error { return showEvent(in.Stdout, screen, event) }
	if in.JSON {
		show = func(event api.RunEvent) error { return in.PrintJSONLine(event) }
	}
	switch {
	case run.EndedAt.IsZero() && sb.Status == core.Paused:
		in.Note("%s is paused, and its run with it. It goes on after: emberbox resume %s", sb.Name, ref)
	case run.Status == core.RunQueued && sb.Status != core.Starting:
		in.Note("The prompt waits for its turn, after those in: emberbox runs %s", ref)
	}
	// The run of a sandbox that has failed to start has failed too, and says why.
	sb, err = sandboxcmd.AwaitStart(in, sb)
	if err == nil || sb.Status == core.Failed {
		run, err = in.FollowRun(in.Ctx, run, in.JSON, show, in.NoteWaiting)
	}
	if err != nil {
		if in.Ctx.Err() != nil {
			in.Note("\nDetached. %s", waysBack(ref, run))
		}
		return err
	}
	noteNextStep(in, ref, run)
	if sb.Status == core.Failed {
		in.Note("The prompt is kept, in: emberbox runs %s --json. To delete the sandbox with it: emberbox rm %[1]s", ref)
	}
	if run.Status != core.RunSucceeded {
		screen.Say(command.Red, runSummary(run))
		return command.ExitError{Code: 1}
	}
	screen.Say(command.Green, runSummary(run))
	return nil
}

// noteNextStep says what has become of an ended run since, or else how to go on with one that was cut short.
func noteNextStep(in command.Invocation, ref string, run api.Run) {
	switch {
	case run.Undone != nil && run.Undone.Partly:
		in.Note("A rollback has undone the last part of this run's work.")
	case run.Undone != nil:
		in.Note("A rollback has undone this run's work.")
	}
	switch {
	case run.ContinuedBy != "":
		in.Note("It was continued: emberbox attach %s %s", ref, run.ContinuedBy[:client.ShortID])
	case run.Status == core.RunInterrupted:
		in.Note("To take it up again: emberbox run %s --continue", ref)
	case run.Error != nil && run.Error.Code == core.OverBudget:
		in.Note("To go on, with a higher --max-cost, --max-tokens or --max-time if you like: emberbox run %s --continue", ref)
	}
}

// waysBack tells a user who has left a run how to watch it or stop it.
func waysBack(sandboxRef string, run api.Run) string {
	return fmt.Sprintf(`The run goes on without you.
  Watch it:  emberbox attach %s %s
  Stop it:   emberbox cancel %[1]s %[2]s`, sandboxRef, run.ID[:client.ShortID])
}

// showEvent prints the agent's words on stdout, and its work on the screen.
func showEvent(stdout io.Writer, s command.Screen, event api.RunEvent) (err error) {
	switch event.Type {
	case core.EventText:
		_, err = fmt.Fprintln(stdout, strings.TrimRight(command.Plain(event.Text), "\n"))
	case core.EventToolCall:
		s.Say(command.Bold, command.Clip("> "+command.OneLine(event.Tool+" "+event.Text), s.Width()))
	case core.EventToolResult:
		if event.IsError {
			excerpt(s, command.Red, "  ! ", cmp.Or(strings.TrimSpace(event.Text), "failed"))
		} else {
			excerpt(s, command.Dim, "    ", event.Text)
		}
	case core.EventThinking:
		excerpt(s, command.Dim, "~ ", event.Text)
	case core.EventError:
		s.Say(command.Red, "error: "+event.Text)
	case core.EventStderr:
		s.Say(command.Dim, event.Text)
	case core.EventGap:
		s.Say(command.Dim, "["+event.Text+"]")
	}
	return err
}

// excerpt prints the first lines of a text, each after a margin.
func excerpt(s command.Screen, look command.Style, margin, text string) {
	lines := strings.FieldsFunc(strings.ReplaceAll(command.Plain(text), "\t", "  "), func(r rune) bool { return r == '\n' })
	if len(lines) > excerptLines+1 {
		lines = append(lines[:excerptLines], fmt.Sprintf("… %d more lines", len(lines)-excerptLines))
	}
	for _, line := range lines {
		s.Say(look, command.Clip(margin+line, s.Width()))
	}
}

// runSummary is one line on a run that has ended.
func runSummary(run api.Run) string {
	text := "Run " + run.ID[:client.ShortID] + " " + string(run.Status)
	if !run.StartedAt.IsZero() {
		text += " after " + command.Lasted(run.StartedAt, run.EndedAt)
	}
	if tokens := run.Usage.Tokens(); tokens > 0 {
		text += ", " + humanize.Comma(tokens) + " " + english.PluralWord(int(tokens), "token", "")
	}
	if usd := run.Usage.CostUSD; usd != nil {
		text += ", " + core.FormatDollars(*usd)
	}
	if run.Error != nil {
		text += ": " + command.OneLine(run.Error.Message)
	}
	return text
}
