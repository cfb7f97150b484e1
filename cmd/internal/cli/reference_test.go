//go:build linux && amd64

package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/testenv"
	"emberbox/testenv/manual"
)

var update = flag.Bool("update", false, "write docs/reference/cli.md from the commands")

func TestTheReferenceIsUpToDate(t *testing.T) {
	path := filepath.Join(manual.Root(t), "docs/reference/cli.md")
	want := reference(rootCommand("test"))
	if *update {
		testenv.Must(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	got, err := os.ReadFile(path)
	testenv.Must(t, err)
	if string(got) != want {
		t.Error("docs/reference/cli.md differs from the commands; run make cli-reference")
	}
}

const referenceIntro = `<!-- make cli-reference writes this page from the commands in cmd/internal/cli. Edit those instead. -->

# The CLI

%s

Every command takes --help, and --json to print its results as JSON. To turn a switch off, write it like --public=false.
For tab completion, see emberbox completion --help.

The commands that work on the server's own machine, such as serve and backup, exist only on x86-64 Linux.
`

// reference returns the page: an index of the commands, and then each of them, in the groups that help has.
func reference(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, group := range slices.Concat(root.Groups(), []*cobra.Group{{Title: "Other commands:"}}) {
		title := strings.TrimSuffix(group.Title, ":")
		fmt.Fprintf(&index, "\n| %s | |\n|---|---|\n", title)
		fmt.Fprintf(&sections, "\n## %s\n", title)
		for _, top := range root.Commands() {
			if top.GroupID != group.ID || !top.IsAvailableCommand() {
				continue
			}
			index.WriteString(indexRow(top))
			for _, cmd := range withDescendants(top) {
				sections.WriteString(section(cmd))
			}
		}
	}
	comment, intro, _ := strings.Cut(fmt.Sprintf(referenceIntro, root.Long), "\n")
	return comment + "\n" + markCode(intro) + index.String() + sections.String()
}

func indexRow(cmd *cobra.Command) string {
	anchor := strings.ReplaceAll(cmd.CommandPath(), " ", "-")
	return tableRow(fmt.Sprintf("[`%s`](#%s)", strings.Join(wordsOf(cmd), " "), anchor), markCode(cmd.Short))
}

func section(cmd *cobra.Command) string {
	parts := []string{"### " + cmd.CommandPath() + "\n"}
	if cmd.Runnable() && !cmd.HasSubCommands() || strings.Contains(cmd.Use, " ") {
		parts = append(parts, codeBlock("text", cmd.UseLine()))
	}
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.HasPrefix(paragraph, "  ") {
			parts = append(parts, codeBlock("text", paragraph))
		} else {
			parts = append(parts, markCode(paragraph)+"\n")
		}
	}
	if len(cmd.Aliases) > 0 {
		parts = append(parts, fmt.Sprintf("Alias: `%s %s`.\n", cmd.Parent().CommandPath(), strings.Join(cmd.Aliases, "`, `")))
	}
	if cmd.HasAvailableLocalFlags() {
		parts = append(parts, flagTable(cmd))
	}
	if cmd.HasExample() {
		parts = append(parts, codeBlock("sh", cmd.Example))
	}
	if cmd.HasAvailableSubCommands() {
		table := "| Command | |\n|---|---|\n"
		for _, child := range withDescendants(cmd)[1:] {
			table += indexRow(child)
		}
		parts = append(parts, table)
	}
	return "\n" + strings.Join(parts, "\n")
}

// flagTable lists a command's own flags. It leaves out a column that none of them fills.
func flagTable(cmd *cobra.Command) string {
	var names, meanings, defaults, variables []string
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		name := "`" + strings.TrimSpace("--"+flag.Name+" "+value) + "`"
		if flag.Shorthand != "" {
			name = "`-" + flag.Shorthand + "`, " + name
		}
		meaning, byDefault := splitDefault(flag, usage)
		variable := ""
		if name, ok := command.VariableOf(flag); ok && command.TakesVariables(cmd) {
			variable = "`" + name + "`"
		}
		names = append(names, name)
		meanings = append(meanings, meaning)
		defaults = append(defaults, byDefault)
		variables = append(variables, variable)
	})
	rows := make([][]string, len(names)+2)
	addColumn := func(heading string, cells []string) {
		if strings.Join(cells, "") == "" {
			return
		}
		for i, cell := range append([]string{heading, "---"}, cells...) {
			rows[i] = append(rows[i], cell)
		}
	}
	addColumn("Flag", names)
	addColumn("Meaning", meanings)
	addColumn("Default", defaults)
	addColumn("Variable", variables)
	var table strings.Builder
	for _, row := range rows {
		table.WriteString(tableRow(row...))
	}
	return table.String()
}

var statedDefault = regexp.MustCompile(`^(.*) \(default:? (.*)\)$`)

// splitDefault prefers the default that a flag's usage states in words, because its value may depend on the machine.
func splitDefault(flag *pflag.Flag, usage string) (meaning, byDefault string) {
	if stated := statedDefault.FindStringSubmatch(usage); stated != nil {
		return markCode(stated[1]), markCode(stated[2])
	}
	if slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
		return markCode(usage), ""
	}
	return markCode(usage), "`" + flag.DefValue + "`"
}

func tableRow(cells ...string) string {
	row := "|"
	for _, cell := range cells {
		row += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return row + "\n"
}

// codeBlock fences text, without the two spaces by which help indents it.
func codeBlock(language, text string) string {
	return "```" + language + strings.ReplaceAll("\n"+text, "\n  ", "\n") + "\n```\n"
}

var (
	// word takes a call such as "emberbox secret ls --revoked" as one word.
	word = regexp.MustCompile(`emberbox(\s(` + commandNames() + `)\b)+(\s--[a-z])?\S*|\S+`)
	// looksLikeCode matches calls, flags, paths, variables, and any word with a character that Markdown would interpret.
	looksLikeCode = regexp.MustCompile(`^emberbox\s|^-|^\.\w|\w=|[/*_<>\[\]{}~$\\]`)
)

// commandNames returns a pattern that matches the name of any command.
func commandNames() string {
	names := []string{"completion"}
	for _, cmd := range withDescendants(rootCommand("test"))[1:] {
		names = append(names, cmd.Name())
	}
	return strings.Join(names, "|")
}

// markCode turns plain text into Markdown, by putting the words that look like code in backticks.
func markCode(text string) string {
	return word.ReplaceAllStringFunc(text, func(whole string) string {
		bare := strings.TrimLeft(whole, "(")
		if !strings.HasSuffix(bare, "/.") {
			bare = strings.TrimRight(bare, ".,;:)")
		}
		if !looksLikeCode.MatchString(bare) {
			return whole
		}
		return strings.Replace(whole, bare, "`"+strings.ReplaceAll(bare, "\n", " ")+"`", 1)
	})
}
