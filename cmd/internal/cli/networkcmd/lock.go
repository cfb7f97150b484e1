package networkcmd

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

// lockOptions are the flags of emberbox network lock.
type lockOptions struct{ yes, dryRun bool }

func lockCommand() *cobra.Command {
	var o lockOptions
	cmd := &cobra.Command{
		Use:   "lock SANDBOX",
		Short: "Lock a sandbox to the hosts that it has used so far",
		Long: `Propose allow rules from a sandbox's network log, and apply them if you accept. First let the
sandbox install and build with an open network. Then lock it, before its agent starts.

The rules replace the sandbox's allow list, and never open anything that is blocked now. Read
them first: the sandbox's own programs chose these hosts. To change single rules later, use
emberbox network allow and emberbox network deny.`,
		Example: `  emberbox exec demo -- npm ci
  emberbox network lock demo`,
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE:              command.WithSandbox(o.lock),
	}
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "apply the rules without asking")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only print the rules")
	cmd.MarkFlagsMutuallyExclusive("yes", "dry-run")
	return cmd
}

func (o *lockOptions) lock(in command.Invocation, sb api.Sandbox, path string) error {
	var proposal core.Proposal
	if err := in.Call(in.Ctx, http.MethodGet, path+"/network/proposal", nil, &proposal); err != nil {
		return err
	}
	if proposal.Truncated {
		in.Note("%s has tried more hosts than fit in an allow list, so the last hosts are left out.", sb.Name)
	}
	if o.dryRun {
		return in.Show(proposal, proposalRows(proposal))
	}
	if !o.yes {
		if err := confirmLock(in, sb, proposal); err != nil {
			return err
		}
	}
	accepted := []string{}
	for _, proposed := range proposal.Rules {
		accepted = append(accepted, proposed.Rule)
	}
	return editRules(in, sb, "lock", accepted)
}

func confirmLock(in command.Invocation, sb api.Sandbox, proposal core.Proposal) error {
	if len(proposal.Rules) == 0 {
		in.Note("%s has reached no host yet, so this closes its network.", sb.Name)
	} else {
		in.Note("%s will reach only the hosts that are marked allow:\n", sb.Name)
	}
	if rows := proposalRows(proposal); len(rows) > 1 {
		question := command.Output{Console: command.Console{Stdout: in.Stderr}}
		if err := question.Show(nil, rows); err != nil {
			return err
		}
		fmt.Fprintln(in.Stderr)
	}
	return in.ConfirmUnlessInterrupted("changed")
}

func proposalRows(proposal core.Proposal) [][]string {
	rows := [][]string{{"PROPOSAL", "RULE", "SEEN"}}
	for _, proposed := range proposal.Rules {
		rows = append(rows, []string{"allow", proposed.Rule, strconv.Itoa(proposed.Seen)})
	}
	for _, proposed := range proposal.LeftOut {
		rows = append(rows, []string{"leave out", proposed.Rule + " (asked for, never reached)", strconv.Itoa(proposed.Seen)})
	}
	return rows
}
