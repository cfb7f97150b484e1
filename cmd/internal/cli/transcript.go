package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

// excerptLines is how much is shown of a tool's result, or of a thought.
const excerptLines = 4

// watchRun shows a run from its start to its end, and fails unless it succeeded.
func watchRun(in invocation, sb api.Sandbox, run api.Run) (err error) {
	ref, show := refOf(in, sb), screenOf(os.Stderr).showEvent
	if in.json {
		show = func(event api.RunEvent) error { return printJSONLine(event) }
	}
	switch open := run.EndedAt.IsZero(); {
	case open && sb.Status == core.Paused:
		note("%s is paused, and its run with it. It goes on after: emberbox resume %s", sb.Name, ref)
	case run.Status == core.RunQueued && sb.Status != core.Starting:
		note("The prompt waits for its turn, after those in: emberbox runs %s", ref)
	}
	if sb, err = awaitStart(in, sb); err == nil {
		run, err = in.FollowRun(in.ctx, run, in.json, show, noteWaiting)
	}
	if err != nil {
		if in.ctx.Err() != nil {
			note("\nDetached. %s", waysBack(ref, run))
		}
		return err
	}
	if run.Status == core.RunInterrupted {
		note("To take it up again: emberbox run %s --continue", ref)
	}
	if run.Status != core.RunSucceeded {
		screenOf(os.Stderr).say(red, runSummary(run))
		return exitError{code: 1}
	}
	screenOf(os.Stderr).say(green, runSummary(run))
	return nil
}

func waysBack(sandboxRef string, run api.Run) string {
	return fmt.Sprintf("The run goes on without you.\n  Watch it:  emberbox attach %s %s\n  Stop it:   emberbox cancel %[1]s %[2]s", sandboxRef, run.ID[:client.ShortID])
}

// showEvent prints the agent's words on stdout, and its work here.
func (s screen) showEvent(event api.RunEvent) (err error) {
	switch event.Type {
	case core.EventText:
		_, err = fmt.Println(strings.TrimRight(plain(event.Text), "\n"))
	case core.EventToolCall:
		s.say(bold, clip("> "+oneLine(event.Tool+" "+event.Text), s.width()))
	case core.EventToolResult:
		if event.IsError {
			s.excerpt(red, "  ! ", cmp.Or(strings.TrimSpace(event.Text), "failed"))
		} else {
			s.excerpt(dim, "    ", event.Text)
		}
	case core.EventThinking:
		s.excerpt(dim, "~ ", event.Text)
	case core.EventError:
		s.say(red, "error: "+event.Text)
	case core.EventStderr:
		s.say(dim, event.Text)
	case core.EventGap:
		s.say(dim, "["+event.Text+"]")
	}
	return err
}

func (s screen) excerpt(look style, margin, text string) {
	lines := strings.FieldsFunc(strings.ReplaceAll(plain(text), "\t", "  "), func(r rune) bool { return r == '\n' })
	if len(lines) > excerptLines+1 {
		lines = append(lines[:excerptLines], fmt.Sprintf("… %d more lines", len(lines)-excerptLines))
	}
	for _, line := range lines {
		s.say(look, clip(margin+line, s.width()))
	}
}

// runSummary is one line on a run that has ended.
func runSummary(run api.Run) string {
	text := "Run " + run.ID[:client.ShortID] + " " + string(run.Status)
	if !run.StartedAt.IsZero() {
		text += " after " + lasted(run.StartedAt, run.EndedAt)
	}
	if tokens := run.Usage.Tokens(); tokens > 0 {
		text += ", " + humanize.Comma(tokens) + " " + english.PluralWord(int(tokens), "token", "")
	}
	if usd := run.Usage.CostUSD; usd != nil {
		text += ", " + core.FormatDollars(*usd)
	}
	if run.Error != nil {
		text += ": " + oneLine(run.Error.Message)
	}
	return text
}
