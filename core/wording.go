package core

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"emberbox/internal/duration"
)

// Reader is the front end through which somebody reads an error.
type Reader int

// The readers.
const (
	APIReader Reader = iota
	CLIReader
	PageReader
)

// Phrase is a part of an error that each front end words in its own way. Give it to Errorf as an argument.
//
// Only the API's wording is stored, or sent between nodes. So the error of a build, of a run or of a guest
// must be in words that suit every reader.
type Phrase struct{ API, CLI, Page string }

// String returns the API's wording.
func (p Phrase) String() string { return p.API }

// For returns a reader's wording.
func (p Phrase) For(reader Reader) string {
	switch reader {
	case CLIReader:
		return p.CLI
	case PageReader:
		return p.Page
	}
	return p.API
}

// Advice is a cure that names a command, and what the dashboard says in its place.
func Advice(withCommand, onPage string) Phrase {
	return Phrase{API: withCommand, CLI: withCommand, Page: onPage}
}

// FieldName is what people know a field of the API as.
type FieldName struct {
	// Flag is the CLI's flag, and Label the field's label in the dashboard's forms.
	Flag, Label string
	// Words stand in where there is no flag or no label.
	Words string
}

// FieldNames has the fields that errors name, by their names in the API.
var FieldNames = map[string]FieldName{
	"vcpu":                         {Flag: "vcpu", Label: "vCPUs"},
	"memory_mib":                   {Flag: "memory", Label: "Memory, MiB"},
	"disk_mib":                     {Flag: "disk", Label: "Disk, MiB"},
	"timeout_seconds":              {Flag: "pause-after", Label: "Pause after running for"},
	"idle_timeout_seconds":         {Flag: "idle-timeout", Label: "Pause when idle for"},
	"auto_delete_seconds":          {Flag: "auto-delete", Label: "Delete when paused for"},
	"max_lifetime_seconds":         {Flag: "max-lifetime", Label: "Delete at the age of"},
	"checkpoints.interval_seconds": {Label: "Checkpoint every", Words: "the time between checkpoints"},
	"checkpoints.keep":             {Label: "Checkpoints to keep", Words: "the number of checkpoints to keep"},
	"check_timeout_seconds":        {Flag: "check-timeout", Label: "Check time limit"},
	"budget.cost_usd":              {Flag: "max-cost", Label: "Cost limit, $"},
	"budget.tokens":                {Flag: "max-tokens", Label: "Token limit"},
	"budget.seconds":               {Flag: "max-time", Label: "Time limit"},
	"expires_in_seconds":           {Words: "the time until it expires"},
	"metadata":                     {Flag: "label", Label: "Labels"},
	"env_vars":                     {Words: "the environment"},
	"allow_out":                    {Words: "the allow list"},
	"deny_out":                     {Words: "the deny list"},
	"image":                        {Flag: "image", Label: "Image"},
	"from_template":                {Flag: "template", Label: "Template"},
	"from_snapshot":                {Flag: "snapshot", Label: "Snapshot"},
	"keep_run":                     {Flag: "keep-run", Words: "keeping the run going"},
	"start_cmd":                    {Flag: "start", Label: "Start command"},
	"use_entrypoint":               {Flag: "entrypoint", Label: "Start the image's entrypoint"},
	"access_key_id":                {Flag: "access-key-id", Label: "Access key id"},
	"no_key":                       {Flag: "no-key", Label: "It wants no key"},
	"allow_new_credentials":        {Flag: "allow-new-credentials", Words: "permission for new credentials"},
}

// Field names a field of the API in an error. Text that is not among FieldNames is the same for every reader.
func Field(name string) Phrase {
	known, ok := FieldNames[name]
	if !ok {
		return Phrase{API: name, CLI: name, Page: name}
	}
	phrase := Phrase{API: name, CLI: known.Words, Page: known.Words}
	if known.Flag != "" {
		phrase.CLI = "--" + known.Flag
	}
	if known.Label != "" {
		phrase.Page = "“" + known.Label + "”"
	}
	return phrase
}

// Amount is a value of a field, in the unit that each reader gives it in. The end of the field's name tells its unit.
func Amount(field string, value int) Phrase {
	plain := strconv.Itoa(value)
	switch {
	case strings.HasSuffix(field, "seconds"):
		return Phrase{API: plain, CLI: duration.Format(value), Page: duration.Format(value)}
	case strings.HasSuffix(field, "_mib"):
		// The form's label has the unit.
		return Phrase{API: plain, CLI: plain + " MiB", Page: plain}
	}
	return Phrase{API: plain, CLI: plain, Page: plain}
}

// For returns the error as a reader is to see it.
func (e *Error) For(reader Reader) *Error {
	if e.wording == (Phrase{}) {
		return e
	}
	worded := *e
	worded.Message = e.wording.For(reader)
	return &worded
}

// Word returns the text of any error, with the *Error in its chain worded for a reader.
func Word(err error, reader Reader) string {
	coded, ok := errors.AsType[*Error](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), coded.Message, coded.For(reader).Message, 1)
}

// sprintFor is Sprintf with the phrases and the errors among its arguments worded for a reader.
func sprintFor(reader Reader, format string, args []any) string {
	worded := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case Phrase:
			worded[i] = arg.For(reader)
		case error:
			worded[i] = Word(arg, reader)
		default:
			worded[i] = arg
		}
	}
	return fmt.Sprintf(format, worded...)
}
