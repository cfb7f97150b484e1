package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"

	"emberbox/testenv/manual"
)

func TestEveryCommandInMarkdownExists(t *testing.T) {
	checked := 0
	for _, path := range manual.Files(t, "*.md") {
		for _, line := range shellLines(manual.Read(t, path)) {
			for _, args := range emberboxCalls(line) {
				checked++
				if err := checkCall(args); err != nil {
					t.Errorf("%s: %s: %v", path, line, err)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no page has a command")
	}
}

func TestMistakesInMarkdownAreFound(t *testing.T) {
	for line, valid := range map[string]bool{
		"emberbox create demo --memory SIZE --json":   true,
		"emberbox create --repo":                      true,
		"emberbox exec demo -- ls --colour":           true,
		"emberbox ssh demo -N":                        true,
		"emberbox COMMAND --help":                     true,
		"emberbox completion bash":                    true,
		"emberbox craete demo":                        false,
		"emberbox secret sett KEY":                    false,
		"emberbox create demo --colour":               false,
		"emberbox ls -Z | head":                       false,
		"sudo A=1 emberbox serve --colour":            false,
		`curl "$(emberbox preview demo 80 --colour)"`: false,
		"emberbox exec demo --colour -- 'one line of": false,
	} {
		calls := emberboxCalls(line)
		if len(calls) != 1 || (checkCall(calls[0]) == nil) != valid {
			t.Errorf("%s has the calls %q, which should be valid: %t", line, calls, valid)
		}
	}
}

// shellLines returns all of a page that may be a line for the shell.
func shellLines(page manual.Page) []string {
	lines := page.Spans
	for _, block := range page.Blocks {
		if slices.Contains([]string{"", "sh", "bash", "shell", "console"}, block.Language) {
			for _, command := range block.Commands() {
				lines = append(lines, command.Line)
			}
		}
	}
	return lines
}

// emberboxCalls returns the arguments of each call of emberbox in a line.
func emberboxCalls(line string) (calls [][]string) {
	add := func(words []string) {
		for len(words) > 0 && (words[0] == "sudo" || strings.Contains(words[0], "=")) {
			words = words[1:]
		}
		if len(words) > 0 && words[0] == "emberbox" {
			calls = append(calls, words[1:])
		}
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		// A synopsis, or the first line of a long command, is not a whole script.
		add(strings.Fields(line))
		return calls
	}
	for node := range syntax.Preorder(script) {
		if call, ok := node.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range call.Args {
				words = append(words, line[word.Pos().Offset():word.End().Offset()])
			}
			add(words)
		}
	}
	return calls
}

// commandName tells the name of a command from a placeholder such as COMMAND or [flags].
var commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)

// checkCall finds unknown commands and flags. It leaves values alone, since pages write placeholders for them.
func checkCall(args []string) error {
	root := rootCommand("test")
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	// The error is only for a first word that is no command, which is dealt with below.
	cmd, rest, _ := root.Find(args)
	if cmd.DisableFlagParsing {
		return nil
	}
	cmd.InitDefaultHelpFlag()
	// A sentence may name a flag without its value.
	rest = append(rest, "VALUE")
	if err := cmd.Flags().ParseAll(rest, func(*pflag.Flag, string) error { return nil }); err != nil {
		return err
	}
	first := cmd.Flags().Arg(0)
	takesNoArgument := cmd.Args == nil || cmd.Args(cmd, []string{first}) != nil
	if cmd.HasSubCommands() && takesNoArgument && commandName.MatchString(first) {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), first)
	}
	return nil
}
