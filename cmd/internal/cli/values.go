package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"

	"emberbox/core"
)

// parseMiB reads a size such as 512, 512M or 2GiB. A bare number is MiB.
func parseMiB(text string) (int, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.Atoi(text); err == nil {
		return n, nil
	}
	bytes, err := units.RAMInBytes(text)
	if err != nil || bytes%core.MiB != 0 {
		return 0, errors.New("give a whole number of MiB, or a size such as 512M or 2G")
	}
	return int(bytes / core.MiB), nil
}

// into makes a flag's handler that stores the parsed value, so that an absent flag stays nil.
func into[T any](target **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*target = &value
		return err
	}
}

func parseText(text string) (string, error) { return text, checkText(text) }

// checkText refuses bytes that JSON would silently replace.
func checkText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not UTF-8; have the sandbox's shell make such bytes, with printf", text)
		}
	}
	return nil
}

// addPair makes the handler of a NAME=VALUE flag.
func addPair(pairs map[string]string) func(string) error {
	return func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("give NAME=VALUE")
		}
		pairs[strings.TrimSpace(name)] = value
		return checkText(text)
	}
}

// addVariable is addPair where a bare NAME takes its value from this environment.
func addVariable(env map[string]string) func(string) error {
	return func(text string) error {
		if !strings.Contains(text, "=") {
			value, ok := os.LookupEnv(text)
			if !ok {
				return fmt.Errorf("%s is not set here; give %[1]s=VALUE", text)
			}
			text += "=" + value
		}
		return addPair(env)(text)
	}
}

func parsePort(text string) (int, error) {
	number, err := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(text), ":"))
	if err != nil {
		return 0, fmt.Errorf("the port must be a number, such as 3000, not %q", text)
	}
	return number, nil
}

// intoBudget refuses zero, which the server would take for no limit.
func intoBudget[T int | int64 | float64](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		if *target, err = parse(text); err == nil && *target <= 0 {
			err = errors.New("give more than 0, or leave it out for no limit")
		}
		return err
	}
}

var tokenUnits = strings.NewReplacer("k", "e3", "m", "e6", "_", "", " ", "")

func parseTokens(text string) (int64, error) {
	n, err := strconv.ParseFloat(tokenUnits.Replace(strings.ToLower(strings.TrimSpace(text))), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1e15 {
		return 0, errors.New("give a whole number, such as 50000, 50k or 1.5M")
	}
	return int64(n), nil
}
