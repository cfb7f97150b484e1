package networkcmd

import (
	"cmp"
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/server/api"
)

func networkCommand() *cobra.Command {
	parent := &cobra.Command{Use: "network", Short: "Lock a sandbox's network, and see what it has reached"}
	return command.WithSubcommands(parent,
		editNetworkCommand("allow", &cobra.Command{
			Short: "Let a sandbox reach a host, an address or a URL",
			Long: `Add rules to a sandbox's allow list. Once the list has a rule, everything else is blocked. The
rule "all" removes every other rule, which opens the whole internet.

HTTP and HTTPS requests to an allowed host are inspected and logged. For a client that pins
certificates or uses a client certificate, write tcp://HOST[:PORT]: its TLS then passes through
undecrypted.`,
			Example: `  emberbox network allow demo packages.example.com '*.example.net' 203.0.113.0/24
  emberbox network allow demo 'GET https://api.example.com/v1/' github:acme/site
  emberbox network allow demo tcp://cluster.example.com:443`,
		}),
		editNetworkCommand("deny", &cobra.Command{
			Short: "Stop a sandbox from reaching a host, and close its connections to it",
			Long: `Remove rules from a sandbox's allow list, or add IP addresses to its deny list. The rule "all"
blocks the whole network.`,
			Example: `  emberbox network deny demo packages.example.com
  emberbox network deny demo all`,
		}),
		editNetworkCommand("remove", &cobra.Command{
			Aliases: []string{"rm"},
			Short:   "Remove rules from a sandbox's allow list or deny list",
			Long: `Remove rules from a sandbox's allow list or deny list. Unlike deny, this also removes a rule
that a wider rule covers. Removing the last allow rule blocks the whole network.`,
			Example: "  emberbox network remove demo 203.0.113.0/24",
		}),
		lockCommand(),
		networkLogCommand(),
	)
}

func editNetworkCommand(verb string, cmd *cobra.Command) *cobra.Command {
	cmd.Use = verb + " SANDBOX RULE..."
	cmd.Args = command.ArgCount(2, -1)
	cmd.ValidArgsFunction = command.CompleteSandboxes(1)
	cmd.RunE = command.WithSandbox(func(in command.Invocation, sb api.Sandbox, _ string) error {
		return editRules(in, sb, verb, in.Args[1:])
	})
	return cmd
}

// editRules posts rules to a sandbox's route for a verb, and shows the rules that it then has.
func editRules(in command.Invocation, sb api.Sandbox, verb string, texts []string) error {
	path := "/sandboxes/" + sb.ID
	var network core.Network
	if err := in.Call(in.Ctx, http.MethodPost, path+"/network/"+verb, api.Rules{Rules: texts}, &network); err != nil {
		return err
	}
	if len(network.AllowOut) > 0 && sb.Network == nil {
		in.Note("%s was open, and can now reach only what is allowed.", sb.Name)
	}
	// The rules decide what is open for the agent's model, so the sandbox is read again.
	if sb.Agent != nil {
		if err := in.Call(in.Ctx, http.MethodGet, path, nil, &sb); err != nil {
			return err
		}
	}
	return in.Show(network, Rows(&network, sb.Agent))
}

// Rows shows a sandbox's rules, with those that its agent adds.
func Rows(network *core.Network, agent *api.Agent) (rows [][]string) {
	if network == nil || len(network.AllowOut)+len(network.DenyOut) == 0 {
		return [][]string{{"allow", "all that is public"}}
	}
	for _, rule := range network.AllowOut {
		rows = append(rows, []string{"allow", rule})
	}
	for _, rule := range cmp.Or(agent, &api.Agent{}).AllowOut {
		rows = append(rows, []string{"allow", rule + " (for the agent's model)"})
	}
	for _, rule := range network.DenyOut {
		rows = append(rows, []string{"deny", rule})
	}
	return rows
}

// FromFlags makes a network from the rules of --allow and --deny. It refuses a denial that an allowed rule would undo.
// Denying "all" denies all that is not allowed.
func FromFlags(allow, deny []string) (core.Network, error) {
	network, err := rules.Allow(core.Network{}, allow)
	if err != nil {
		return network, err
	}
	for _, rule := range deny {
		if rules.IsAll(rule) {
			network.DenyOut = append(network.DenyOut, rules.Everywhere)
			continue
		}
		if network, err = rules.Deny(network, []string{rule}); err != nil {
			return network, err
		}
	}
	return network, nil
}
