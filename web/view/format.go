package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/secrets"
)

const (
	// KeptCheckpoints is how many a form keeps unless it is told otherwise.
	KeptCheckpoints = 3
	// Unchanged is the choice that leaves a setting as it is.
	Unchanged = "unchanged"
)

func either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// fieldLabels are the forms' words for the API's fields.
var fieldLabels = map[string]string{
	"vcpu": "the number of vCPUs", "memory_mib": "memory, in MiB,", "disk_mib": "the disk, in MiB,",
	"timeout_seconds": "the time to pause after, in seconds,", "idle_timeout_seconds": "the idle time, in seconds,",
	"auto_delete_seconds": "the time to delete after, in seconds,", "max_lifetime_seconds": "the age to delete at, in seconds,",
	"checkpoints.interval_seconds": "the time between checkpoints, in seconds,", "checkpoints.keep": "the number of checkpoints to keep",
}

// Sentence words an error's message for a page. One that begins with a name or an address keeps its case.
func Sentence(message string) string {
	if field, rest, ok := strings.Cut(message, " must "); ok && fieldLabels[field] != "" {
		message = fieldLabels[field] + " must " + rest
	}
	if first, _, _ := strings.Cut(message, " "); !strings.ContainsAny(first, "_@.:") {
		message = capital(message)
	}
	return message
}

// words turns a code such as idle_timeout into text.
func words[T ~string](code T) string { return strings.ReplaceAll(string(code), "_", " ") }

// visible shows the characters of a guest's name that would hide or reorder the others.
func visible(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return utf8.RuneError
		}
		return r
	}, name)
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return count(n) + " " + many
}

func inBytes(n int64) string {
	return strings.Replace(humanize.IBytes(uint64(max(n, 0))), ".0 ", " ", 1)
}

func shape(size core.Size) string {
	return fmt.Sprintf("%d vCPU · %s", size.VCPU, inBytes(size.MemoryBytes()))
}

func relative(at time.Time) string {
	span, format := time.Since(at), "%d%s ago"
	if span < -time.Second {
		span, format = -span+30*time.Second, "in %d%s"
	}
	switch {
	case span < time.Minute && format[0] == 'i':
		return "in under a minute"
	case span < time.Minute:
		return "just now"
	case span < time.Hour:
		return fmt.Sprintf(format, span/time.Minute, "m")
	case span < 48*time.Hour:
		return fmt.Sprintf(format, span/time.Hour, "h")
	}
	return fmt.Sprintf(format, (span+12*time.Hour)/(24*time.Hour), "d")
}

func exactly(at time.Time) string { return at.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

func timer(seconds *int) string {
	if seconds == nil {
		return ""
	}
	return duration.Format(*seconds)
}

// timerWords lists the timers that are on.
func timerWords(t core.Timers) (lines []string) {
	add := func(format string, seconds *int) {
		if seconds != nil {
			lines = append(lines, fmt.Sprintf(format, timer(seconds)))
		}
	}
	add("Pauses after %s idle", t.Idle)
	add("Pauses after running for %s", t.AutoPause)
	add("Deleted after %s paused", t.AutoDelete)
	add("Deleted at the age of %s", t.MaxLifetime)
	if c := t.Checkpoints; c != nil {
		add(fmt.Sprintf("Checkpoint every %%s, keeping %d", c.Keep), &c.IntervalSeconds)
	}
	return lines
}

func checkpoints(t core.Timers) (interval, keep string) {
	if c := t.Checkpoints; c != nil {
		return timer(&c.IntervalSeconds), fmt.Sprint(c.Keep)
	}
	return "", ""
}

// pairs returns a map as name=value, by name.
func pairs(m map[string]string) (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		texts = append(texts, name+"="+m[name])
	}
	return texts
}

// headline says what happened. The error of an ending is that of the run or the build, which did end.
func headline(e core.Event) string {
	switch {
	case e.Action == core.DidEndRun:
		return "Run " + e.Details["status"]
	case e.Action == core.DidEndBuild && strings.HasPrefix(e.Error, string(core.Cancelled)):
		return "Template build cancelled"
	case e.Action == core.DidEndBuild:
		return either(e.Error == "", "Template built", "Template build failed")
	case e.Error != "":
		return "Not " + words(e.Action)
	}
	return cmp.Or(map[core.Action]string{
		core.DidAskAgent: "Run requested", core.DidCancelRun: "Run told to stop", core.DidChooseSecret: "Default secret changed",
	}[e.Action], capital(words(e.Action)))
}

// details is what an event has to say besides its action. Ids are left to the API.
func details(e core.Event) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(e.Details)) {
		switch value := e.Details[name]; {
		case name == "name", name == "email", name == "secret_name":
			parts = slices.Insert(parts, 0, value)
		case !strings.HasSuffix(name, "_id") && e.Action != core.DidEndRun:
			parts = append(parts, words(name)+" "+value)
		}
	}
	return strings.Join(parts, " · ")
}

func actorName(e core.Event) string { return cmp.Or(e.ActorName, capital(words(e.Cause))) }

func snapshotName(s core.Snapshot) string {
	if s.Automatic {
		return "checkpoint " + shortID(s.ID)
	}
	return cmp.Or(s.Name, "snapshot "+shortID(s.ID))
}

// Variable is where a secret is bound unless somebody says otherwise.
func Variable(secret core.Secret) string {
	return cmp.Or(secrets.UsualVariable(secret.Provider), strings.ToUpper(strings.ReplaceAll(secret.Name, "-", "_")))
}

func providerName(secret core.Secret) string {
	if at := slices.IndexFunc(secrets.Providers, func(p secrets.Provider) bool { return p.Name == secret.Provider }); at >= 0 {
		return secrets.Providers[at].Display
	}
	return "Custom"
}

func providers() (choices []choice) {
	for _, p := range secrets.Providers {
		choices = append(choices, choice{p.Name, p.Display})
	}
	return append(choices, choice{"", "Another service…"})
}

// commandLine shows a process as it was typed.
func commandLine(p core.Process) string {
	if argv := p.Command.Argv; len(argv) == 3 && argv[0] == "/bin/sh" && argv[1] == "-c" {
		return argv[2]
	}
	return strings.Join(p.Command.Argv, " ")
}

// outcome is a process's status in words, and the tone to show it in.
func outcome(p core.Process) (text, tone string) {
	switch {
	case p.Status == core.ProcessRunning:
		return "Running", "good"
	case p.Status == core.ProcessRestarting:
		return "Restarting", "busy"
	case p.Exit == nil:
		return "Lost", "bad"
	case p.Exit.OOMKilled:
		return "Out of memory", "bad"
	case p.Exit.Code != 0:
		return fmt.Sprint("Exit ", p.Exit.Code), "bad"
	}
	return "Done", "idle"
}

var statusTones = map[core.Status]string{
	core.Active: "good", core.Starting: "busy", core.Pausing: "busy", core.Resuming: "busy", core.Paused: "idle", core.Deleted: "idle", core.Failed: "bad",
}

var verdictTones = map[core.Verdict]string{core.Allowed: "good", core.Blocked: "bad", core.Unreachable: "warn"}

// destination is where a row of the network log went.
func destination(e core.NetworkEvent) string {
	host := e.Host
	if host == "" && e.DstIP.IsValid() {
		host = e.DstIP.String()
	}
	if e.Kind == core.Connection && e.DstPort != 0 {
		host += fmt.Sprint(":", e.DstPort)
	}
	return visible(host + e.Path)
}

// result is what came of a row of the network log.
func result(e core.NetworkEvent) string {
	var parts []string
	if e.Status != 0 {
		parts = append(parts, fmt.Sprint(e.Status))
	}
	if e.LatencyMS != nil {
		parts = append(parts, fmt.Sprint(*e.LatencyMS, " ms"))
	}
	if e.BytesSent != nil && e.BytesRecv != nil {
		parts = append(parts, "↑ "+inBytes(*e.BytesSent)+" ↓ "+inBytes(*e.BytesRecv))
	}
	if reason := cmp.Or(e.ErrorCode, e.MatchRule); e.Verdict != core.Allowed && reason != "" {
		parts = append(parts, cmp.Or(map[string]string{"implicit-deny": "no rule allows it", "internal-ip": "a private address"}[reason], words(reason)))
	}
	if e.Dropped > 0 {
		parts = append(parts, count(e.Dropped)+" more came too fast to log")
	}
	return strings.Join(parts, " · ")
}
