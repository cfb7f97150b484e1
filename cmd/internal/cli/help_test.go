package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
)

// withDescendants returns a command and all that help lists below it, in the order of the help.
func withDescendants(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, withDescendants(child)...)
		}
	}
	return all
}

// wordsOf returns the arguments that lead to a command.
func wordsOf(cmd *cobra.Command) []string { return strings.Fields(cmd.CommandPath())[1:] }

func outputOf(t *testing.T, args ...string) (output string, code int) {
	var both strings.Builder
	code = Run(t.Context(), "1.2.3", args, command.Console{Stdin: strings.NewReader(""), Stdout: &both, Stderr: &both})
	return both.String(), code
}

func TestHelpPrintsSwitchesWithoutValues(t *testing.T) {
	root := rootCommand("test")
	root.InitDefaultCompletionCmd()
	for _, cmd := range withDescendants(root) {
		for _, args := range [][]string{append(wordsOf(cmd), "--help"), append([]string{"help"}, wordsOf(cmd)...)} {
			help, code := outputOf(t, args...)
			if code != 0 || strings.Contains(help, "[=") {
				t.Errorf("%q gave %d:\n%s", args, code, help)
			}
			cmd.InitDefaultHelpFlag() // This also brings in the flags of its parents.
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				if flag.NoOptDefVal != "" && !strings.Contains(help, "--"+flag.Name+"  ") {
					t.Errorf("%q does not list a bare --%s:\n%s", args, flag.Name, help)
				}
			})
		}
	}
}

func TestEverySwitchTakesTrueAndFalse(t *testing.T) {
	for _, cmd := range withDescendants(rootCommand("test")) {
		flags := cmd.LocalFlags()
		flags.VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() != "bool" {
				return
			}
			for suffix, want := range map[string]bool{"": true, "=true": true, "=false": false} {
				err := flags.Parse([]string{"--" + flag.Name + suffix})
				if got, _ := flags.GetBool(flag.Name); err != nil || got != want {
					t.Errorf("%s --%s%s gave %t, %v", cmd.CommandPath(), flag.Name, suffix, got, err)
				}
			}
		})
	}
}

func TestVariablesSetEverySwitchButYes(t *testing.T) {
	checked := 0
	for _, cmd := range withDescendants(rootCommand("test")) {
		if !command.TakesVariables(cmd) {
			continue
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() != "bool" {
				return
			}
			checked++
			variable := "EMBERBOX_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			for _, value := range []string{"true", "false"} {
				// Another directory than the service's keeps its settings out.
				env := map[string]string{variable: value, "EMBERBOX_DATA": t.TempDir()}
				cmd.SetContext(command.WithConsole(t.Context(), command.Console{Env: env}))
				want := value
				if flag.Name == "yes" {
					want = "false"
				}
				if err := cmd.PreRunE(cmd, nil); err != nil || flag.Value.String() != want {
					t.Errorf("%s=%s %s gave %s, %v", variable, value, cmd.CommandPath(), flag.Value, err)
				}
			}
		})
	}
	if checked == 0 {
		t.Error("no switch has a variable")
	}
}

func TestEveryCommandWithArgumentsHasAnExample(t *testing.T) {
	for _, cmd := range withDescendants(rootCommand("test")) {
		takesArguments := strings.Contains(cmd.Use, " ")
		callsItself := regexp.MustCompile(cmd.CommandPath() + `\b`).MatchString(cmd.Example)
		if takesArguments && !callsItself {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
	}
}
