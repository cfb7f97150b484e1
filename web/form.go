package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/web/view"
	"emberbox/web/view/sandboxview"
)

// exact returns a field of the query or the form, as it was sent.
func (r *request) exact(name string) string { return r.c.FormValue(name) }

func (r *request) text(name string) string { return asText(r.exact(name)) }

func asText(typed string) string { return strings.ToValidUTF8(strings.TrimSpace(typed), "\uFFFD") }

func (r *request) flag(name string) bool { return r.exact(name) != "" }

// optionalName returns nil if the form's name was left empty.
func (r *request) optionalName() *string {
	if r.text("name") == "" {
		return nil
	}
	return new(r.text("name"))
}

// script is text whose lines end as a guest expects.
func (r *request) script(name string) string { return asScript(r.exact(name)) }

func asScript(typed string) string { return strings.ReplaceAll(asText(typed), "\r\n", "\n") }

// every returns the values of a field that may be repeated, in order.
func (r *request) every(name string) (values []string) {
	inQuery := r.c.Context().QueryArgs().PeekMulti(name)
	inForm := r.c.Context().PostArgs().PeekMulti(name)
	for _, value := range slices.Concat(inQuery, inForm) {
		values = append(values, string(value))
	}
	return values
}

// all is like every, but has each value only once.
func (r *request) all(name string) (values []string) {
	seen := map[string]bool{}
	for _, text := range r.every(name) {
		if !seen[text] {
			seen[text] = true
			values = append(values, text)
		}
	}
	return values
}

// lines returns the lines of a field that are not blank.
func (r *request) lines(name string) (lines []string) {
	for line := range strings.Lines(r.text(name)) {
		if trimmed := strings.TrimSpace(line); trimmed != "" {
			lines = append(lines, trimmed)
		}
	}
	return lines
}

// words splits a field at commas and spaces.
func (r *request) words(name string) []string {
	return strings.Fields(strings.ReplaceAll(r.text(name), ",", " "))
}

// cursor reads a place in a list from an address, where anything but a number is the start.
func (r *request) cursor(name string) int64 {
	n, _ := strconv.ParseInt(r.text(name), 10, 64)
	return max(n, 0)
}

func (r *request) page() core.Page {
	return core.Page{Limit: view.PageSize, Offset: int(r.cursor("offset"))}
}

// fields reads a form's numbers and times, and keeps the first fault.
type fields struct {
	*request
	err error
}

// apiFields are the API's names for the forms' fields, by which errors find their labels.
var apiFields = map[string]string{
	"memory":              "memory_mib",
	"disk":                "disk_mib",
	"idle_timeout":        "idle_timeout_seconds",
	"auto_pause":          "timeout_seconds",
	"auto_delete":         "auto_delete_seconds",
	"max_lifetime":        "max_lifetime_seconds",
	"checkpoint_interval": "checkpoints.interval_seconds",
	"checkpoints_kept":    "checkpoints.keep",
	"check_time_limit":    "check_timeout_seconds",
	"cost_limit":          "budget.cost_usd",
	"token_limit":         "budget.tokens",
	"time_limit":          "budget.seconds",
}

// refuse notes what is wrong with a field, unless the form has a fault already.
func (f *fields) refuse(name, fault string) {
	if f.err == nil {
		f.err = core.Errorf(core.BadRequest, "%s %s", core.Field(cmp.Or(apiFields[name], name)), fault)
	}
}

// parseField returns nil for a field that was left empty.
func parseField[T any](f *fields, name string, parse func(string) (T, error), cure string) *T {
	if f.text(name) == "" {
		return nil
	}
	value, err := parse(f.text(name))
	if err != nil {
		f.refuse(name, fmt.Sprintf("must be %s, not %.40q", cure, f.text(name)))
	}
	return &value
}

func (f *fields) number(name string) *int { return parseField(f, name, strconv.Atoi, "a whole number") }

func (f *fields) dollars(name string) *float64 {
	return parseField(f, name, core.ParseDollars, "in dollars, such as 5 or 0.50")
}

func (f *fields) seconds(name string) *int {
	// A bare 7 may well mean days, and a timer can delete a sandbox.
	return parseField(f, name, func(text string) (int, error) {
		if !unicode.IsLetter(rune(text[len(text)-1])) {
			return 0, strconv.ErrSyntax
		}
		return duration.Seconds(text)
	}, "a time with its unit, such as 90s, 1h30m or 7d")
}

func (f *fields) numberOr(name string, otherwise int) int { return *cmp.Or(f.number(name), &otherwise) }

// edited reports whether a field differs from what the page had in it. An unedited field must
// be left out of an update: giving a timer restarts it, and somebody else may have set it since.
func (r *request) edited(name string) bool { return r.text(name) != r.text("was."+name) }

// notZero is the fault of a 0, which some people take for "none" and others for "nothing at all".
const notZero = "must be more than 0; for none, type off"

// offWords turn a timer or a limit off, as an empty field does. They are the CLI's word, and the fields' placeholders.
var offWords = []string{"off", "never", "none"}

// unlessOff reads a timer or a limit, and returns nil if it is off.
func unlessOff[T any](f *fields, name string, read func(string) *T) *T {
	if slices.Contains(offWords, strings.ToLower(f.text(name))) {
		return nil
	}
	if f.text(name) == "0" {
		f.refuse(name, notZero)
	}
	return read(name)
}

// setting reads a timer.
func (f *fields) setting(name string) core.Setting[int] {
	return core.Setting[int]{Given: f.edited(name), Value: unlessOff(f, name, f.seconds)}
}

// limit reads a part of a budget. It returns 0, which the services take for no limit, only if the limit is off.
func limit[T int | float64](f *fields, name string, read func(string) *T) T {
	value := unlessOff(f, name, read)
	if value == nil {
		return 0
	}
	if *value <= 0 {
		f.refuse(name, notZero)
	}
	return *value
}

func (f *fields) budget() core.Budget {
	return core.Budget{
		CostUSD: limit(f, "cost_limit", f.dollars),
		Tokens:  int64(limit(f, "token_limit", f.number)),
		Seconds: limit(f, "time_limit", f.seconds),
	}
}

func (f *fields) size() core.SizeRequest {
	return core.SizeRequest{VCPU: f.number("vcpu"), MemoryMiB: f.number("memory"), DiskMiB: f.number("disk")}
}

// chosenSize returns a named size, or the form's own figures, or an empty request for the usual size.
func (f *fields) chosenSize() core.SizeRequest {
	if size, named := core.NamedSizes[f.text("size")]; named {
		return core.SizeRequest{VCPU: &size.VCPU, MemoryMiB: &size.MemoryMiB, DiskMiB: &size.DiskMiB}
	}
	if f.text("size") == view.Unchanged {
		return core.SizeRequest{}
	}
	return f.size()
}

func (f *fields) timers() core.TimersUpdate {
	timers := core.TimersUpdate{
		Idle:        f.setting("idle_timeout"),
		AutoPause:   f.setting("auto_pause"),
		AutoDelete:  f.setting("auto_delete"),
		MaxLifetime: f.setting("max_lifetime"),
		Checkpoints: core.Setting[core.Checkpoints]{Given: f.edited("checkpoint_interval") || f.edited("checkpoints_kept")},
	}
	switch interval := unlessOff(f, "checkpoint_interval", f.seconds); {
	case interval != nil:
		keep := f.numberOr("checkpoints_kept", sandboxview.KeptCheckpoints)
		timers.Checkpoints.Value = &core.Checkpoints{IntervalSeconds: *interval, Keep: keep}
	// Whoever only clears the interval means to turn checkpoints off.
	case f.edited("checkpoints_kept") && f.text("checkpoints_kept") != "":
		f.refuse("checkpoints_kept", "needs a time in "+core.Field("checkpoints.interval_seconds").Page+"; give one, or clear it")
	}
	return timers
}
