package command

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"emberbox/core"
)

// ParseMiB reads a size such as 512, 512M or 2GiB. A bare number is MiB.
func ParseMiB(text string) (int, error) {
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

// Into makes a flag's handler that stores the parsed value, so that an absent flag stays nil.
func Into[T any](target **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*target = &value
		return err
	}
}

// SetOrOff makes the handler of a flag whose setting "off" clears.
func SetOrOff[T any](setting *core.Setting[T], parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		setting.Given = true
		if strings.EqualFold(strings.TrimSpace(text), "off") {
			setting.Value = nil
			return nil
		}
		return Into(&setting.Value, parse)(text)
	}
}

// ParseText is the parser of a flag that takes any text.
func ParseText(text string) (string, error) { return text, CheckText(text) }

// CheckText refuses bytes that JSON would silently replace.
func CheckText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not UTF-8; to pass other bytes, use printf in the sandbox's shell", text)
		}
	}
	return nil
}

// AddPair makes the handler of a NAME=VALUE flag.
func AddPair(pairs map[string]string) func(string) error {
	return func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("give NAME=VALUE")
		}
		pairs[strings.TrimSpace(name)] = value
		return CheckText(text)
	}
}

// AddVariable is AddPair for a flag where a bare NAME takes its value from the user's environment.
func AddVariable(cmd *cobra.Command, env map[string]string) func(string) error {
	return func(text string) error {
		if !strings.Contains(text, "=") {
			value, ok := ConsoleOf(cmd).Env[text]
			if !ok {
				return fmt.Errorf("%s is not set in your environment; give %[1]s=VALUE", text)
			}
			text += "=" + value
		}
		return AddPair(env)(text)
	}
}

// ParsePort reads a port's number, which may have a colon before it.
func ParsePort(text string) (int, error) {
	number, err := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(text), ":"))
	if err != nil {
		return 0, fmt.Errorf("the port must be a number, such as 3000, not %q", text)
	}
	return number, nil
}

// IntoBudget makes the handler of a flag that sets a limit. It refuses zero, which the server would take for no limit.
func IntoBudget[T int | int64 | float64](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		limit, err := parse(text)
		if err != nil {
			return err
		}
		if limit <= 0 {
			return errors.New("give more than 0, or leave it out for no limit")
		}
		*target = limit
		return nil
	}
}

var countUnits = strings.NewReplacer("k", "e3", "m", "e6", "_", "", " ", "")

// ParseCount reads a whole number such as 50000, 50k or 1.5M.
func ParseCount(text string) (int64, error) {
	n, err := strconv.ParseFloat(countUnits.Replace(strings.ToLower(strings.TrimSpace(text))), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1e15 {
		return 0, errors.New("give a whole number, such as 50000, 50k or 1.5M")
	}
	return int64(n), nil
}
