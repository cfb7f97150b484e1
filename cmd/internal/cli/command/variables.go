package command

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const variablesMark = "variables"

// MarkVariables records that environment variables can set a command's flags, and says so in its help.
func MarkVariables(cmd *cobra.Command) {
	cmd.Annotations = map[string]string{variablesMark: "true"}
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") +
		"\n\nYou can also set flags with environment variables: --data is EMBERBOX_DATA, and so on."
}

// TakesVariables reports whether environment variables can set a command's flags.
func TakesVariables(cmd *cobra.Command) bool { return cmd.Annotations[variablesMark] != "" }

// VariableOf names the variable that sets a flag, in a command that takes variables.
// There is none for --yes, so that a forgotten variable can never agree to a deletion.
func VariableOf(flag *pflag.Flag) (name string, ok bool) {
	if flag.Name == "yes" {
		return "", false
	}
	return "EMBERBOX_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")), true
}
