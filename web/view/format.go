package view

import (
	"cmp"
	"fmt"
	"regexp"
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

// Unchanged is the choice that leaves a setting as it is.
const Unchanged = "unchanged"

// Either returns yes if the condition holds, and otherwise no.
func Either[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// Capital puts a text's first letter in upper case.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// buildCode is the code that a failed build's error begins with.
var buildCode = regexp.MustCompile(`\b[a-z]+(_[a-z]+)+: `)

// Sentence words an error's message for a page. A message that begins with a name or an address keeps its case.
func Sentence(message string) string {
	// A failed start is stored in the API's words. A page has a link to the build's log instead.
	if failure, _, isOfBuild := strings.Cut(message, core.BuildLogAdvice); isOfBuild {
		message = strings.Replace(failure, buildCode.FindString(failure), "", 1)
	}
	if first, _, _ := strings.Cut(message, " "); !strings.ContainsAny(first, "_@.:") {
		message = Capital(message)
	}
	return message
}

// Visible shows the characters of a guest's name that would hide or reorder the others.
func Visible(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return utf8.RuneError
		}
		return r
	}, name)
}

// Count writes a number with commas, such as 1,200.
func Count(n int) string { return humanize.Comma(int64(n)) }

// Plural writes a number with its noun, such as "1 run" or "2 runs".
func Plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return Count(n) + " " + many
}

// InBytes writes a size in binary units, such as "1.5 GiB".
func InBytes(n int64) string {
	return strings.Replace(humanize.IBytes(uint64(max(n, 0))), ".0 ", " ", 1)
}

// Shape writes a size's vCPUs and memory.
func Shape(size core.Size) string {
	return fmt.Sprintf("%d vCPU · %s", size.VCPU, InBytes(size.MemoryBytes()))
}

// Relative writes a time as its distance from now, such as "5m ago" or "in 2h".
func Relative(at time.Time) string {
	span := time.Since(at)
	format := "%d%s ago"
	future := span < -time.Second
	if future {
		span = -span + 30*time.Second
		format = "in %d%s"
	}
	switch {
	case span < time.Minute && future:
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

// Exactly writes a time to the second, in UTC.
func Exactly(at time.Time) string { return at.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// Timer writes seconds as a form takes them, such as "30m". It is empty for a timer that is off.
func Timer(seconds *int) string {
	if seconds == nil {
		return ""
	}
	return duration.Format(*seconds)
}

var statusTones = map[core.Status]string{
	core.Active:   "good",
	core.Starting: "busy",
	core.Pausing:  "busy",
	core.Resuming: "busy",
	core.Paused:   "idle",
	core.Deleted:  "idle",
	core.Failed:   "bad",
}

// Joined lists the parts that are not empty.
func Joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// Took is how long something has taken, or has so far.
func Took(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	return duration.Format(max(int(cmp.Or(end, time.Now()).Sub(start).Seconds()), 1))
}

// ProviderName names the service that a secret is for, or is "Custom".
func ProviderName(secret core.Secret) string {
	if at := slices.IndexFunc(secrets.Providers, func(p secrets.Provider) bool { return p.Name == secret.Provider }); at >= 0 {
		return secrets.Providers[at].Display
	}
	if secret.Endpoint != nil {
		return "Model endpoint"
	}
	return "Custom"
}

// DefaultVariable is where a secret is bound unless somebody says otherwise.
func DefaultVariable(secret core.Secret) string {
	return cmp.Or(secrets.VariableFor(secret), strings.ToUpper(strings.ReplaceAll(secret.Name, "-", "_")))
}

// shortCommitLength is how much of a commit's id is shown.
const shortCommitLength = 12

// ShortCommit is the start of a commit's id.
func ShortCommit(id string) string { return id[:min(len(id), shortCommitLength)] }
