// Package webhookcmd has the commands for webhooks and their deliveries.
package webhookcmd

import (
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
)

// Commands returns the commands of this package.
func Commands() []*cobra.Command {
	parent := &cobra.Command{
		Use:     "webhook",
		Aliases: []string{"webhooks"},
		Short:   "Send events to Slack or to your own program",
	}
	return []*cobra.Command{command.WithSubcommands(parent,
		addCommand(), listCommand(), removeCommand(), typesCommand(), testCommand(), deliveriesCommand(), resendCommand())}
}
