package mcpcmd

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"emberbox/server/mcp"
	"emberbox/testenv"
)

var update = flag.Bool("update", false, "write catalog.json from the server's tools")

func TestTheCatalogIsTheServers(t *testing.T) {
	want, err := json.MarshalIndent(mcp.Catalog(), "", "  ")
	testenv.Must(t, err)
	if *update {
		testenv.Must(t, os.WriteFile("catalog.json", append(want, '\n'), 0o644))
		return
	}
	catalog, err := readCatalog()
	testenv.Must(t, err)
	got, err := json.MarshalIndent(catalog, "", "  ")
	testenv.Must(t, err)
	if !bytes.Equal(got, want) {
		t.Error("catalog.json differs from the server's tools; run make mcp-catalog")
	}
}
