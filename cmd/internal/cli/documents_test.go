package cli

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
)

func TestASpecMeansTheSameInEveryForm(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`true|no|0x1F|1e3|2026-01-02|[0-9]{1,3}\.[0-9]0|0[0-7]{3}|v[a-z]{1,5}`).Draw(t, "value")
		want := core.BuildSpec{From: "python:3.10", Agent: &core.AgentSpec{Name: "codex"}, Steps: []core.Step{
			{Run: value}, {Env: &core.StepEnv{Key: "A", Value: value}}, {User: &core.StepUser{Name: "dev", Sudo: true}},
		}}
		asJSON, _ := json.MarshalIndent(want, "", "\t")
		asYAML := fmt.Sprintf("from: python:3.10\r\nagent: codex\r\nsteps:\r\n- run: %s\r\n- env: {key: A, value: %[1]s}\r\n- user: {name: dev, sudo: true}\r\n", value)
		for text, memory := range map[string]*int{
			string(asJSON): nil, `{"memory_mib": 512, "build_spec": ` + string(asJSON) + "}": new(512),
			asYAML: nil, "memory_mib: 512\nbuild_spec:\n  " + strings.ReplaceAll(asYAML, "\n", "\n  "): new(512),
		} {
			if got, err := parseTemplateSpec([]byte(text)); err != nil || !reflect.DeepEqual(got.Build, want) || !reflect.DeepEqual(got.MemoryMiB, memory) {
				t.Fatalf("%s\ngave %+v, %v", text, got, err)
			}
		}
	})
	for text, cause := range map[string]string{
		"": "one object", "FROM ubuntu": "one object", "from: [": "neither", "from: a\n---\nfrom: b": "more than one", "from: a\nfrom: b": "already",
		"form: a": `"form"`, "build_spec: {steps: [{copy: a}]}": `"copy"`, "agent: {nam: a}": `"nam"`, "steps: [ls]": "steps cannot be",
	} {
		if _, err := parseTemplateSpec([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestMCPConfigs(t *testing.T) {
	const servers = `{"a": {"type": "stdio", "command": "x", "args": ["y"]}, "b": {"type": "http", "url": "https://b.test"}}`
	want := map[string]core.MCPServer{"a": {Command: "x", Args: []string{"y"}}, "b": {URL: "https://b.test"}}
	for _, form := range []string{"%s", `{"mcpServers": %s, "theme": "dark"}`, "mcp_servers: %s"} {
		if got, err := parseMCPConfig(fmt.Appendf(nil, form, servers)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %v, %v", form, got, err)
		}
	}
	for text, cause := range map[string]string{`{"a": {"type": "sse"}}`: "only stdio and http", `{"a": {"disabled": true}}`: `"disabled"`} {
		if _, err := parseMCPConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestBudgetsAsPeopleTypeThem(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		n := rapid.Int64Range(1, 100_000).Draw(t, "n")
		for unit, factor := range map[string]int64{"": 1, "_000": 1e3, " K": 1e3, "m": 1e6} { //nolint:gocritic // people type that space
			if got, err := parseTokens(fmt.Sprintf(" %d%s\r", n, unit)); err != nil || got != n*factor {
				t.Fatalf("%d%s gave %d, %v", n, unit, got, err)
			}
		}
		if got, err := core.ParseDollars(fmt.Sprintf("$%d.50 ", n)); err != nil || got != float64(n)+0.5 {
			t.Fatalf("$%d.50 gave %v, %v", n, got, err)
		}
	})
	for _, bad := range []string{"", "nan", "inf", "1,5", "lots"} {
		_, tokensErr := parseTokens(bad)
		if _, err := core.ParseDollars(bad); err == nil || tokensErr == nil {
			t.Errorf("%q gave %v and %v", bad, tokensErr, err)
		}
	}
}
