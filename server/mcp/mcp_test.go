package mcp

import (
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestSuperservesToolsKeepTheirArguments(t *testing.T) {
	for name, arguments := range map[string]string{
		"sandbox_create": "name from_template from_snapshot timeout_seconds auto_delete_seconds " +
			"metadata env_vars secrets allow_out deny_out preview_access",
		"sandbox_update": "sandbox_id metadata allow_out deny_out " +
			"timeout_seconds auto_delete_seconds preview_access",
		"sandbox_list":               "metadata",
		"sandbox_info":               "sandbox_id",
		"sandbox_pause":              "sandbox_id",
		"sandbox_resume":             "sandbox_id",
		"sandbox_kill":               "sandbox_id",
		"sandbox_exec":               "sandbox_id command cwd env timeout_ms",
		"sandbox_files_read":         "sandbox_id path encoding",
		"sandbox_files_write":        "sandbox_id path encoding content",
		"sandbox_files_list":         "sandbox_id path",
		"sandbox_files_download_dir": "sandbox_id path",
		"sandbox_preview_url":        "sandbox_id port expires_in_seconds",
		"sandbox_network_log":        "sandbox_id limit verdict",
		"sandbox_template_list":      "name_prefix",
		"sandbox_template_create":    "name from vcpu memory_mib disk_mib run_steps start_cmd ready_cmd",
		"secret_list":                "",
		"sandbox_attach_secret":      "sandbox_id env_key secret_name",
		"sandbox_detach_secret":      "sandbox_id env_key",
	} {
		tool, ok := allTools[name]
		if !ok {
			t.Fatalf("there is no %s", name)
		}
		args := object{}
		for argument := range strings.FieldsSeq(arguments) {
			args[argument] = "given"
		}
		if err := checkArguments(tool.InputSchema.(*jsonschema.Schema), args); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheManualNamesEveryTool(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/mcp.md")
	for _, tool := range allTools {
		if !strings.Contains(string(manual), "`"+tool.Name+"`") {
			t.Errorf("docs/reference/mcp.md lacks %s: %v", tool.Name, err)
		}
	}
}
