package server

import (
	"strconv"
	"strings"
	"time"

	"emberbox/core"
)

// query returns a parameter of a request's URL, or "".
type query func(name string) string

func (q query) page() (core.Page, error) {
	limit, err := q.queryInt("limit", 1)
	if err != nil {
		return core.Page{}, err
	}
	offset, err := q.queryInt("offset", 0)
	return core.Page{Limit: min(limit, core.MaxPageSize), Offset: offset}, err
}

// queryInt reads a whole number that is zero if absent.
func (q query) queryInt(name string, least int) (int, error) {
	text := strings.TrimSpace(q(name))
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < least) {
		return 0, core.Errorf(core.BadRequest, "%s must be a whole number, %d or more, not %q", name, least, text)
	}
	return n, nil
}

// patience is how long a wait may take. Zero is no limit.
func (q query) patience() (time.Duration, error) {
	seconds, err := q.queryInt("timeout_seconds", 1)
	return time.Duration(min(seconds, core.MaxSeconds)) * time.Second, err
}

func (q query) queryTime(name string) (time.Time, error) {
	// An unescaped plus, in a time zone, arrives as a space.
	text := strings.ReplaceAll(strings.TrimSpace(q(name)), " ", "+")
	at, err := time.Parse(time.RFC3339, strings.ToUpper(text))
	if text != "" && err != nil {
		return at, core.Errorf(core.BadRequest, "%s must be a time such as 2026-01-31T09:00:00Z, not %q", name, text)
	}
	return at, nil
}

func queryFlag(value, name string) (bool, error) {
	word, err := OneOf(name, value, "false", "true")
	return word == "true", err
}

// OneOf reads a word in any letter case. The first choice is the default.
func OneOf[T ~string](name, word string, choices ...T) (T, error) {
	word = strings.TrimSpace(word)
	for _, choice := range choices {
		if word == "" || strings.EqualFold(word, string(choice)) {
			return choice, nil
		}
	}
	return "", core.Errorf(core.BadRequest, "%s must be one of %v, not %q", name, choices, word)
}

// anyOf reads words that are repeated, or have commas between them.
func anyOf[T ~string](name string, values []string, choices ...T) (chosen []T, err error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(values, " "), ",", " ")) {
		choice, err := OneOf(name, word, choices...)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, choice)
	}
	return chosen, nil
}
