package cli

import (
	"cmp"
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

func networkCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "network", Short: "Lock a sandbox's network, and see what it has reached"},
		editNetworkCommand("allow", &cobra.Command{
			Short: "Let a sandbox reach a host, an address or a URL",
			Long: "Add rules to a sandbox's allow list. Once it has one, all else is refused.\n\"all\" removes every rule, which opens all that is public.\n\n" +
				"Web requests to an allowed name are checked and logged. For a client that pins certificates or\npresents its own, tcp://HOST[:PORT] leaves TLS unread.",
			Example: `  emberbox network allow demo packages.example.com '*.example.net' 203.0.113.0/24
  emberbox network allow demo 'GET https://api.example.com/v1/' github:acme/site
  emberbox network allow demo tcp://cluster.example.com:443`,
		}),
		editNetworkCommand("deny", &cobra.Command{
			Short: "Take rules away from a sandbox, and cut their connections",
			Long:  "Take rules out of a sandbox's allow list, or put addresses in its deny list. \"all\" closes its network.",
			Example: `  emberbox network deny demo packages.example.com
  emberbox network deny demo all`,
		}),
		networkLogCommand(),
	)
}

func editNetworkCommand(verb string, cmd *cobra.Command) *cobra.Command {
	cmd.Use, cmd.Args, cmd.ValidArgsFunction = verb+" SANDBOX RULE...", argCount(2, -1), completeSandboxes(1)
	cmd.RunE = withSandbox(func(in invocation, sb api.Sandbox, path string) error {
		var network core.Network
		if err := in.Call(in.ctx, http.MethodPost, path+"/network/"+verb, api.Rules{Rules: in.args[1:]}, &network); err != nil {
			return err
		}
		if len(network.AllowOut) > 0 && sb.Network == nil {
			note("%s was open, and can now reach only what is allowed.", sb.Name)
		}
		// What is open for its model follows from the rules.
		if sb.Agent != nil {
			if err := in.Call(in.ctx, http.MethodGet, path, nil, &sb); err != nil {
				return err
			}
		}
		return in.show(network, networkRows(&network, sb.Agent))
	})
	return cmd
}

func networkRows(network *core.Network, agent *api.Agent) (rows [][]string) {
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
