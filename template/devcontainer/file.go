package devcontainer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"emberbox/core"
)

// Limits on a devcontainer.json. The one on brackets bounds how deep the parser goes.
const (
	MaxBytes    = 256 << 10
	maxBrackets = 4000
	maxFaults   = 20 // of those that an error lists
)

// file is a devcontainer.json while it is being read. Its methods note faults and go on, so that one error lists all.
// They name a property by its path, such as build.args.VERSION.
type file struct {
	name       string
	text       []byte
	tree       hujson.Value
	properties map[string]any
	faults     []fault

	folderName, folder string
}

type fault struct {
	line           int
	property, text string
}

func parse(name string, text []byte) (*file, error) {
	if len(text) > MaxBytes || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxBrackets {
		return nil, core.Errorf(core.BadRequest, "%s may have %d KiB and %d opening brackets; move long commands into scripts",
			name, MaxBytes>>10, maxBrackets)
	}
	// The parser needs a last line's comment to end.
	f := &file{name: name, text: slices.Concat(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\n"))}
	tree, err := hujson.Parse(f.text)
	if err != nil {
		return nil, core.Errorf(core.BadRequest, "%s, %.200s; it must be JSON in UTF-8, which may have comments",
			name, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	f.tree = tree
	tree = tree.Clone()
	tree.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(tree.Pack()))
	decoder.UseNumber()
	if err := decoder.Decode(&f.properties); err != nil {
		return nil, core.Errorf(core.BadRequest, `%s must hold one object, such as {"image": "ubuntu:24.04"}`, name)
	}
	for _, skipped := range f.list(skipList) {
		parent, key := f.locate(fmt.Sprint(skipped))
		delete(parent, key)
	}
	return f, nil
}

// skipList is where a file lists the properties that Emberbox is to do without.
const skipList = "customizations.emberbox.skip"

// locate returns the object that holds a property, or nil, and the property's key in it. A key may have dots.
func (f *file) locate(property string) (map[string]any, string) {
	parent := f.properties
	for {
		first, rest, nested := strings.Cut(property, ".")
		if _, found := parent[property]; found || !nested {
			return parent, property
		}
		parent, _ = parent[first].(map[string]any)
		property = rest
	}
}

// get returns nil for a property that is missing or null.
func (f *file) get(property string) any {
	parent, key := f.locate(property)
	return parent[key]
}

// typed returns a property's value, and notes a fault if it has another type.
func typed[T any](f *file, property, kind string) T {
	given := f.get(property)
	value, ok := given.(T)
	if given != nil && !ok {
		f.fail(property, "must be %s", kind)
	}
	return value
}

func (f *file) object(property string) map[string]any {
	return typed[map[string]any](f, property, "an object")
}

func (f *file) list(property string) []any { return typed[[]any](f, property, "a list") }

// word returns a string without the spaces around it, and with its variables put in.
func (f *file) word(property string) string {
	return f.substitute(property, strings.TrimSpace(typed[string](f, property, "a string")))
}

// scalar returns a string as it is, and a number or a boolean as it was written.
func (f *file) scalar(property string, value any) string {
	switch value.(type) {
	case string, json.Number, bool:
		return f.substitute(property, fmt.Sprint(value))
	case nil:
	default:
		f.fail(property, "must be a string")
	}
	return ""
}

func (f *file) fail(property, format string, args ...any) {
	if len(f.faults) == maxFaults {
		return
	}
	found := fault{property: property, text: fmt.Sprintf(format, args...)}
	if value := f.tree.Find("/" + strings.ReplaceAll(property, ".", "/")); value != nil {
		found.line = 1 + bytes.Count(f.text[:value.StartOffset], []byte("\n"))
	}
	if !slices.Contains(f.faults, found) {
		f.faults = append(f.faults, found)
	}
}

// err lists the faults in the order of their lines, and says how to do without the properties that have them.
func (f *file) err() error {
	if len(f.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(f.faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var lines, skippable []string
	for _, found := range f.faults {
		place := f.name
		if found.line > 0 {
			place += fmt.Sprintf(", line %d", found.line)
		}
		lines = append(lines, fmt.Sprintf("%s: %.100s %s", place, found.property, found.text))
		quoted := fmt.Sprintf("%.100q", found.property)
		if !slices.Contains(essential, found.property) && !slices.Contains(skippable, quoted) {
			skippable = append(skippable, quoted)
		}
	}
	if len(skippable) > 0 {
		lines = append(lines, fmt.Sprintf(`To do without, and keep the file as it is for editors, add "customizations": `+
			`{"emberbox": {"skip": [%s]}}`, strings.Join(skippable, ", ")))
	}
	return core.Errorf(core.BadRequest, "%s", strings.Join(lines, "\n"))
}
