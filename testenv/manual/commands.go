package manual

import (
	"regexp"
	"strings"
)

// Command is a line for the shell, with the output that the page shows for it.
type Command struct {
	Line  string
	Shown string
}

// Commands returns the commands of a block that is for the shell. If any line has a prompt, the lines without one are output.
func (b Block) Commands() (commands []Command) {
	hasPrompts := strings.Contains("\n"+b.Text, "\n$ ")
	for line := range strings.Lines(strings.ReplaceAll(b.Text, "\\\n", "")) {
		typed, prompted := strings.CutPrefix(line, "$ ")
		switch {
		case prompted || !hasPrompts && strings.TrimSpace(line) != "":
			commands = append(commands, Command{Line: strings.TrimSpace(typed)})
		case hasPrompts && len(commands) > 0:
			commands[len(commands)-1].Shown += line
		}
	}
	return commands
}

// varying has the values that differ from run to run. Where a page shows one, any other of its kind will do.
var varying = []*regexp.Regexp{
	regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), // an id
	regexp.MustCompile(`\b[0-9a-f]{8}\b`),                           // the start of an id or a commit
	regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`),
	regexp.MustCompile(`\b(\d+ \w+ (ago|from now)|now)\b`),
	regexp.MustCompile(`\b(\d+m)?\d+s\b`),
	regexp.MustCompile(`\$\d+\.\d+`),
	regexp.MustCompile(`\+\d+ -\d+ in \d+ files?`),
	regexp.MustCompile(`\.localhost:\d+`),
}

// Matches reports whether output is what the page shows, apart from spacing and the values that vary.
// In the page, "…" stands for any text within a line, or for any number of lines if it has a line to itself.
// A command that is shown without output may print anything.
func (c Command) Matches(output string) bool {
	if strings.TrimSpace(c.Shown) == "" {
		return true
	}
	pattern := ""
	for line := range strings.Lines(normal(c.Shown)) {
		if line == "…\n" {
			pattern += `(.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*")
		}
	}
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(normal(output))
}

// normal drops empty lines, leaves one space between words, and replaces each varying value with a mark of its kind.
func normal(output string) (lines string) {
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 {
			lines += strings.Join(words, " ") + "\n"
		}
	}
	for kind, value := range varying {
		lines = value.ReplaceAllString(lines, "<"+string(rune('A'+kind))+">")
	}
	return lines
}
