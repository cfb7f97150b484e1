package repocmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/checkout"
	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

func pullCommand() *cobra.Command {
	var branch, dir string
	cmd := &cobra.Command{
		Use:   "pull SANDBOX",
		Short: "Fetch a sandbox's work into a local git branch",
		Long: `Fetch a sandbox's commits into the branch emberbox/SANDBOX of the git checkout that you are in.
The sandbox's uncommitted work arrives as one extra commit, which the next pull replaces.

No working file changes on either side, and your own commits are never dropped. A paused sandbox
is resumed.`,
		Example: `  emberbox pull port-2
  git diff HEAD...emberbox/port-2
  git merge emberbox/port-2`,
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
			return withBothSides(in, sb, dir, func(local checkout.Local, from checkout.Source) error {
				pulled, err := local.Pull(in.Ctx, from, cmp.Or(strings.TrimSpace(branch), checkout.BranchFor(sb.Name)))
				if err != nil {
					return err
				}
				for _, name := range pulled.Submodules {
					in.Note("%s is a repository of its own, and its work is not in this pull. "+
						"To fetch it, go into your copy of it, or into a new repository, and pull with: --path %[1]s", name)
				}
				return in.Show(pulled, [][]string{{describePull(pulled)}})
			})
		}),
	}
	cmd.Flags().StringVarP(&branch, "branch", "b", "", "the local `branch` to pull into (default emberbox/SANDBOX)")
	pathFlag(cmd, &dir)
	return cmd
}

func describePull(pulled checkout.Pulled) string {
	if !pulled.Changed {
		return pulled.Branch + " already has all of the sandbox's work."
	}
	text := fmt.Sprintf("%s is %s ahead of your HEAD.", pulled.Branch, english.Plural(pulled.Ahead, "commit", ""))
	if pulled.Uncommitted {
		text += " The last one holds the sandbox's uncommitted work."
	}
	return text
}
