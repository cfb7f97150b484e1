// Package sdk holds the SDKs' first examples, so that the dashboard shows the very programs that the SDKs' tests run.
package sdk

import _ "embed" // for go:embed

// The quickstarts take the server and the key from EMBERBOX_URL and EMBERBOX_API_KEY.
var (
	//go:embed typescript/examples/quickstart.ts
	TypeScriptQuickstart string
	//go:embed python/examples/quickstart.py
	PythonQuickstart string
)
