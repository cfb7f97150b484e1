package mcpcmd

import (
	_ "embed"
	"encoding/json"

	"emberbox/server/api/mcpapi"
)

// catalogJSON is a copy of the server's catalog, which `make mcp-catalog` writes. With it the relay lists the tools while
// the server is down, and yet imports none of the server.
//
//go:embed catalog.json
var catalogJSON []byte

func readCatalog() (catalog mcpapi.Catalog, err error) {
	if err := json.Unmarshal(catalogJSON, &catalog); err != nil {
		return catalog, err
	}
	// A schema is kept as it was written, because a map would lose the order of its arguments.
	var written struct {
		Tools []struct{ InputSchema json.RawMessage }
	}
	err = json.Unmarshal(catalogJSON, &written)
	for i, tool := range written.Tools {
		catalog.Tools[i].InputSchema = tool.InputSchema
	}
	return catalog, err
}
