// Package dotenv reads keys from files as people save them. None of its errors or notes holds a value.
package dotenv

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"emberbox/core"
	"emberbox/secrets"
)

// ReadText reads a file in whichever encoding its byte order mark names, as Windows tools write them.
func ReadText(file io.Reader) ([]byte, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, core.MiB+1))
	if len(text) > core.MiB {
		err = core.Errorf(core.TooLarge, "the input is larger than 1 MiB, which is the limit; check that it is the right file")
	}
	return text, err
}

// Read returns a .env file's variables as secrets, with a note on each that it left out.
func Read(file io.Reader) (specs []core.SecretSpec, notes []string, err error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, nil, err
	}
	variables, err := godotenv.UnmarshalBytes(text)
	// The parser's own error quotes the rest of the file, keys and all.
	if _, nameless := variables[""]; err != nil || nameless {
		return nil, nil, core.Errorf(core.BadRequest,
			"line %d is not NAME=VALUE, or leaves a quote open; nothing was imported", firstBadLine(string(text)))
	}
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	// Some programs expand $ in these files and some do not, so the file is read both ways.
	const dollar = "\uE000"
	literal, _ := godotenv.Unmarshal(strings.ReplaceAll(string(text), "$", dollar))
	credentials := map[string]core.InlineCredential{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch value := strings.TrimSpace(variables[name]); {
		case secrets.CheckVariable(name) != nil || strings.Trim(value, "=") == "" && name != strings.ToUpper(name):
			note("Left out a line that is not a variable.") // it may be part of a key
		case variables[name] != strings.ReplaceAll(literal[name], dollar, "$"):
			note("Left out %s: its $ may or may not name another variable. Put the value in single quotes.", name)
		case value == "" || value[0] == '#':
			note("Left out %s: it is empty.", name)
		default:
			credentials[name] = core.Inline(value)
		}
	}
	if specs, err = secrets.Gather(credentials); err != nil {
		note("Left out: %v.", err)
	}
	return specs, notes, nil
}

// firstBadLine returns the number of the line after the longest start of a file that parses.
func firstBadLine(text string) (bad int) {
	lines := strings.Split(text, "\n")
	for n := range min(len(lines), 2000) {
		if _, err := godotenv.Unmarshal(strings.Join(lines[:n], "\n") + "\n"); err == nil {
			bad = n + 1
		}
	}
	return bad
}
