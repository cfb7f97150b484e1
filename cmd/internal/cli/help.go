package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// hideSwitchValues makes help print a switch as --json, where pflag would print --json[=true|false].
// The flags change only as help is printed, so parsing never sees the change.
func hideSwitchValues(root *cobra.Command) {
	hide := func(flag *pflag.Flag) {
		if flag.Value.Type() == "bool" {
			flag.Value = bareSwitch{flag.Value}
		}
	}
	printUsage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		cmd.LocalFlags().VisitAll(hide)
		cmd.InheritedFlags().VisitAll(hide)
		return printUsage(cmd)
	})
}

// bareSwitch gives a switch the type of a BoolFunc flag, which pflag prints with no value.
type bareSwitch struct{ pflag.Value }

func (bareSwitch) Type() string { return "boolfunc" }
