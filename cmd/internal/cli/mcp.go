package cli

import (
	"context"
	"errors"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/mcp"
)

const (
	// maxMCPLine is well over what the server takes, so that it is the server that refuses: a longer line ends the session.
	maxMCPLine = 128 * core.MiB
	// maxMCPAnswer is under the 10 MiB at which the official TypeScript client hangs up.
	maxMCPAnswer = 9 * core.MiB
)

func mcpCommand(version string) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve sandboxes as MCP tools, on stdin and stdout",
		Long: `Serve sandboxes as tools of the Model Context Protocol, on stdin and stdout.

An MCP client starts this command. It passes each call to the server's /mcp with
the CLI's URL and key, and goes on working after the server restarts.`,
		Example: "  claude mcp add emberbox -- emberbox mcp\n  codex mcp add emberbox -- emberbox mcp",
		Args:    argCount(0, 0),
		RunE: withClient(func(in invocation) error {
			return mcp.NewServer(version, relayCalls(in.Client)).Run(in.ctx, &sdk.StdioTransport{MaxLineLength: maxMCPLine})
		}),
	}
}

// relayCalls has the server run each tool. All else is answered here, so a client can start before the server does.
func relayCalls(server client.Client) sdk.ToolHandler {
	return func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		var result sdk.CallToolResult
		err := server.MCP(ctx, "tools/call", sdk.CallToolParamsRaw{Name: request.Params.Name, Arguments: request.Params.Arguments}, &result)
		if text, _ := result.MarshalJSON(); len(text) > maxMCPAnswer {
			err = core.Errorf(core.TooLarge, "the answer has over %d MiB, which is too much for stdio; ask for less, or use emberbox cp", maxMCPAnswer/core.MiB)
		}
		if failure, ok := errors.AsType[*core.Error](err); ok {
			return mcp.Failure(failure), nil
		}
		return &result, err
	}
}
