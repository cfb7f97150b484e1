package mcpcmd

import (
	"context"
	"errors"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api/mcpapi"
)

const (
	// maxMCPLine is well over what the server takes, so that the server is the one to refuse a long request. A line
	// over this limit ends the session.
	maxMCPLine = 128 * core.MiB
	// maxMCPAnswer is under the 10 MiB at which the official TypeScript client hangs up.
	maxMCPAnswer = 9 * core.MiB
)

func mcpCommand(version string) *cobra.Command {
	var settings mcpapi.Settings
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve sandboxes as MCP tools, on stdin and stdout",
		Long: `Serve sandboxes as Model Context Protocol (MCP) tools, on stdin and stdout.

Your MCP client starts this command. It forwards each call to the server's /mcp, using the CLI's
URL and API key, and keeps working after the server restarts.

The model does not get all of that key's rights. It sees only the sandboxes that it creates, and
can give them internet access, any image and the team's default model API key. The flags grant
more; remove a flag to take its grant away.`,
		Example: `  claude mcp add emberbox -- emberbox mcp
  codex mcp add emberbox -- emberbox mcp --sandbox dev --secret GITHUB_TOKEN`,
		Args: command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			catalog, err := readCatalog()
			if err != nil {
				return err
			}
			relay := &mcpRelay{server: in.Client, settings: settings}
			return catalog.NewServer(version, relay.call).Run(in.Ctx, &sdk.StdioTransport{MaxLineLength: maxMCPLine})
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&settings.Sandboxes, "sandbox", nil,
		"let the model use the sandbox with this `name` or id; may be repeated")
	flags.StringArrayVar(&settings.Templates, "template", nil,
		"let the model use the team's template with this `name`, or '*' for all; may be repeated")
	flags.StringArrayVar(&settings.Secrets, "secret", nil,
		"let the model give sandboxes the secret with this `name`; may be repeated")
	flags.BoolVar(&settings.Unrestricted, "unrestricted", false, "give the model all the rights of the API key")
	return cmd
}

// mcpRelay has the server run each tool. All else is answered here, so a client can start before the server does.
type mcpRelay struct {
	server client.Client

	mu       sync.Mutex
	settings mcpapi.Settings
	// found means that the settings have sandboxes' ids in place of their names.
	found bool
}

// query returns the settings for the server. It looks the sandboxes up only once, so that the model keeps them when
// they are renamed, and does not get another sandbox that takes one of their names.
func (r *mcpRelay) query(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := 0; i < len(r.settings.Sandboxes) && !r.found; i++ {
		sb, err := r.server.FindSandbox(ctx, r.settings.Sandboxes[i])
		if err != nil {
			return "", core.Errorf(core.BadRequest, "nothing was done, because of emberbox mcp --sandbox: %v", err)
		}
		r.settings.Sandboxes[i] = sb.ID
	}
	r.found = true
	return r.settings.Query().Encode(), nil
}

func (r *mcpRelay) call(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	var result sdk.CallToolResult
	query, err := r.query(ctx)
	if err == nil {
		params := sdk.CallToolParamsRaw{Name: request.Params.Name, Arguments: request.Params.Arguments}
		err = r.server.MCP(ctx, query, "tools/call", params, &result)
	}
	if text, _ := result.MarshalJSON(); len(text) > maxMCPAnswer {
		err = core.Errorf(core.TooLarge, "the answer has over %d MiB, which is too much for stdio; "+
			"ask for less, or use emberbox cp", maxMCPAnswer/core.MiB)
	}
	if failure, ok := errors.AsType[*core.Error](err); ok {
		return mcpapi.Failure(failure), nil
	}
	return &result, err
}
