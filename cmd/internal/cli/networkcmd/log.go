package networkcmd

import (
	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
)

func networkLogCommand() *cobra.Command {
	var o TrafficOptions
	cmd := &cobra.Command{
		Use:   "log SANDBOX",
		Short: "Show a sandbox's DNS lookups, connections and requests",
		Long: `Show the newest 200 rows of a sandbox's network log, oldest first. With --json, each row is one
line of JSON. To read the log of a deleted sandbox, give its id.`,
		Example: `  emberbox network log demo --blocked --follow
  emberbox network log demo --all --json > network.jsonl`,
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithClient(func(in command.Invocation) error {
			id := core.CleanID(in.Args[0])
			if sb, err := in.FindSandbox(in.Ctx, in.Args[0]); err == nil {
				id = sb.ID
			} else if uuid.Validate(id) != nil {
				return err
			}
			return o.Print(in, "/sandboxes/"+id)
		}),
	}
	o.AddFlags(cmd)
	return cmd
}
