package mcpapi

import (
	"bytes"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"emberbox/core"
	"emberbox/server/api"
)

// Result is the answer of a tool that has a value to give.
func Result(value any) *sdk.CallToolResult {
	text := Encode(value)
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}, StructuredContent: text}
}

// Encode leaves <, > and & as they are, since a model reads the text.
func Encode(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // answers hold nothing that could fail
	return bytes.TrimSpace(text.Bytes())
}

// hints name the tools that help after an error, since the error's own message is worded for the API.
var hints = map[core.Code]string{
	core.NotFound: "Check the id or name. sandbox_list and the other list tools show what this team has.",
	core.NotReady: "Read its output with sandbox_process_logs.",
	core.MissingCredential: "Find a key with secret_list, and give it to the sandbox with sandbox_attach_secret. " +
		"Only a person can add one to the vault.",
	core.NoCapacity:       "Make room with sandbox_pause or sandbox_kill, or ask for a smaller size.",
	core.TooManySandboxes: "Make room with sandbox_pause or sandbox_kill.",
	core.OverDiskQuota:    "Make room with sandbox_snapshot_delete or sandbox_kill; the lists give reclaimable_bytes.",
	core.TooManySnapshots: "Make room with sandbox_snapshot_delete.",
	core.TooManyTemplates: "Make room with sandbox_template_delete.",
	core.Interrupted: "The call may have taken effect. Look before you repeat it: " +
		"sandbox_list, sandbox_process_list, sandbox_agent_list, sandbox_try_result.",
}

// Failure is the answer of a tool that has failed.
func Failure(public *core.Error) *sdk.CallToolResult {
	result := Result(struct {
		api.Failure
		Hint string `json:"hint,omitempty"`
	}{api.Failure{Error: public}, hints[public.Code]})
	result.IsError = true
	return result
}
