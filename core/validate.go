package core

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on what a request may hold.
const (
	MaxNameLength = 64
	MaxKeyLength  = 255
	MaxForks      = 100
	MaxPageSize   = 200
)

// CheckRange returns a BadRequest unless low <= value <= high. The field is its name in the API, or plain words.
func CheckRange(field string, value, low, high int) error {
	if value < low || value > high {
		return Errorf(BadRequest, "%s must be between %s and %s, not %s",
			Field(field), Amount(field, low), Amount(field, high), Amount(field, value))
	}
	return nil
}

// CheckSeconds returns a BadRequest for a time that is set and out of bounds.
func CheckSeconds(field string, seconds *int, low, high int) error {
	if seconds == nil {
		return nil
	}
	return CheckRange(field, *seconds, low, high)
}

// CleanName trims a name that people read, and refuses a name that is
// empty, too long, or could rewrite the terminal that lists it.
func CleanName(name string) (string, error) {
	name = strings.TrimSpace(name)
	if n := utf8.RuneCountInString(name); n < 1 || n > MaxNameLength {
		return "", Errorf(BadRequest, "name must have 1 to %d characters, not %d", MaxNameLength, n)
	}
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "", Errorf(BadRequest, "name %q holds a control character; remove it", name)
	}
	return name, nil
}

var shellWord = regexp.MustCompile(`^\w[\w.-]*$`)

// IsShellWord reports whether a name can be pasted into a command: no shell expands it, and no program takes it for a flag.
func IsShellWord(name string) bool { return shellWord.MatchString(name) }

func cleanOptionalName(name *string) (err error) {
	if name != nil {
		*name, err = CleanName(*name)
	}
	return err
}

// Latest stands for the id of the newest run or build.
const Latest = "latest"

var regionPrefix = regexp.MustCompile(`^sb-[a-z0-9]{1,17}-`)

// CleanID returns an id as it is stored. Superserve's form, sb-<region>-<uuid>, is accepted too.
func CleanID(id string) string {
	return regionPrefix.ReplaceAllString(strings.ToLower(strings.TrimSpace(id)), "")
}

// CheckKey checks a caller's own identifier, which is compared byte for byte.
func CheckKey(field, key string) error {
	if len(key) < 1 || len(key) > MaxKeyLength || strings.ContainsRune(key, 0) {
		return Errorf(BadRequest, "%s must have 1 to %d bytes and no NUL", field, MaxKeyLength)
	}
	return nil
}

type mapLimits struct{ keys, key, value, total int }

func (l mapLimits) check(name string, m map[string]string) error {
	field := Field(name)
	if len(m) > l.keys {
		return Errorf(BadRequest, "%s may have %d keys at most, not %d", field, l.keys, len(m))
	}
	total := 0
	for key, value := range m {
		switch {
		case key == "" || len(key) > l.key:
			return Errorf(BadRequest, "each key of %s must have 1 to %d bytes, not %d", field, l.key, len(key))
		case len(value) > l.value:
			return Errorf(BadRequest, "%s: the value of %q may have %d bytes at most, not %d", field, key, l.value, len(value))
		case strings.ContainsRune(key+value, 0):
			return Errorf(BadRequest, "%s: %q holds a NUL; remove it", field, key)
		}
		total += len(key) + len(value)
	}
	if total > l.total {
		return Errorf(BadRequest, "%s may have %d bytes in all, not %d", field, l.total, total)
	}
	return nil
}

// CheckMetadata checks a sandbox's labels.
func CheckMetadata(metadata map[string]string) error {
	for key := range metadata {
		if lower := strings.ToLower(key); strings.HasPrefix(lower, "superserve.") || strings.HasPrefix(lower, "_superserve") {
			return Errorf(BadRequest, "%s: the key %q has a reserved prefix; choose another", Field("metadata"), key)
		}
	}
	return mapLimits{keys: 64, key: 256, value: 2048, total: 16384}.check("metadata", metadata)
}

var envLimits = mapLimits{keys: 64, key: 256, value: 8192, total: 65536}

// CheckEnv checks the environment that a sandbox keeps for all its commands.
func CheckEnv(env map[string]string) error {
	return checkEnv("env_vars", env, envLimits)
}

func checkEnv(field string, env map[string]string, limits mapLimits) error {
	if err := limits.check(field, env); err != nil {
		return err
	}
	for key := range env {
		if strings.Contains(key, "=") {
			return Errorf(BadRequest, `%s: the name %q holds "="; give name and value apart`, Field(field), key)
		}
	}
	return nil
}
