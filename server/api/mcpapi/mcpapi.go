// Package mcpapi has what the server's /mcp shares with emberbox mcp, which relays to it: the settings, and the shapes of
// the catalog and of answers. It imports none of the server, so that the relay can be built for a laptop.
package mcpapi

import (
	"net/url"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Catalog is all that a client learns before it calls a tool.
type Catalog struct {
	Instructions string      `json:"instructions"`
	Tools        []*sdk.Tool `json:"tools"`
}

// NewServer returns a server that lists every tool, and leaves all their calls to one handler.
func (c Catalog) NewServer(version string, handler sdk.ToolHandler) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "emberbox", Title: "Emberbox", Version: version},
		&sdk.ServerOptions{Instructions: c.Instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}})
	for _, tool := range c.Tools {
		s.AddTool(tool, handler)
	}
	return s
}

// Settings widen what the model may do. They are the query of the address /mcp, which only its user writes.
type Settings struct {
	// Sandboxes, Templates and Secrets are names or ids.
	Sandboxes, Templates, Secrets []string
	// Unrestricted gives the model all the rights of the key.
	Unrestricted bool
}

// Query returns the settings as the server reads them.
func (s Settings) Query() url.Values {
	query := url.Values{"sandbox": s.Sandboxes, "template": s.Templates, "secret": s.Secrets}
	if s.Unrestricted {
		query.Set("unrestricted", "true")
	}
	return query
}
