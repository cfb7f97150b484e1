package repocmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/checkout"
	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

func pushCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "push SANDBOX [BRANCH]",
		Short: "Send new local commits into a sandbox",
		Long: `Send the commits of your current branch, or of BRANCH, and merge them into the sandbox's
checkout. Your uncommitted changes are not sent. A paused sandbox is resumed.

If the commits conflict with the sandbox's work, its files stay as they are, and the commits
wait there as local/BRANCH.`,
		Example:           `  emberbox push port`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
			revision := "HEAD"
			if len(in.Args) > 1 {
				revision = in.Args[1]
			}
			return withBothSides(in, sb, dir, func(local checkout.Local, to checkout.Source) error {
				pushed, err := local.Push(in.Ctx, to, revision)
				if err != nil {
					return err
				}
				return in.Show(pushed, [][]string{{describePush(sb, pushed)}})
			})
		}),
	}
	pathFlag(cmd, &dir)
	return cmd
}

func describePush(sb api.Sandbox, pushed checkout.Pushed) string {
	switch pushed.Outcome {
	case checkout.AlreadyHad:
		return fmt.Sprintf("%s already has %.8s.", sb.Name, pushed.Commit)
	case checkout.Merged:
		return fmt.Sprintf("%s has merged %.8s with its own commits.", sb.Name, pushed.Commit)
	}
	return fmt.Sprintf("%s is now at %.8s.", sb.Name, pushed.Commit)
}
