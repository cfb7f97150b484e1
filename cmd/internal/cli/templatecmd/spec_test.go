package templatecmd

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
		asYAML := fmt.Sprintf("from: python:3.10\r\nagent: codex\r\nsteps:\r\n"+
			"- run: %s\r\n- env: {key: A, value: %[1]s}\r\n- user: {name: dev, sudo: true}\r\n", value)
		for text, memory := range map[string]*int{
			string(asJSON): nil, `{"memory_mib": 512, "build_spec": ` + string(asJSON) + "}": new(512),
			asYAML: nil, "memory_mib: 512\nbuild_spec:\n  " + strings.ReplaceAll(asYAML, "\n", "\n  "): new(512),
		} {
			got, err := parseTemplateSpec([]byte(text))
			if err != nil || !reflect.DeepEqual(got.Build, want) || !reflect.DeepEqual(got.MemoryMiB, memory) {
				t.Fatalf("%s\ngave %+v, %v", text, got, err)
			}
		}
	})
	for text, cause := range map[string]string{
		"": "one object", "FROM ubuntu": "one object", "from: [": "neither",
		"from: a\n---\nfrom: b": "more than one", "from: a\nfrom: b": "already",
		"form: a": `"form"`, "build_spec: {steps: [{add: a}]}": `"add"`, "agent: {nam: a}": `"nam"`,
		"steps: [ls]": "steps cannot be",
	} {
		if _, err := parseTemplateSpec([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestADockerfileIsToldFromASpec(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"-", "# syntax=docker/dockerfile:1\r\n\r\n  from alpine\r\n", true},
		{"image", "ARG V=1\nFROM alpine:$V", true},
		{"deploy/api.Dockerfile", "FORM alpine", true},
		{"-", "# FROM a\nfrom : alpine", false},
		{"dockerfiles/api", "from: alpine", false},
		{"dockerfile.yaml", "dockerfile:\n  text: |\n    FROM alpine", false},
	} {
		if isDockerfile(c.name, []byte(c.text)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
