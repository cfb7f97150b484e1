// Package recipe is what goes into a template: the system's own, and the work that a build does inside its VM.
//
// All that it runs, it runs in a guest. It makes no VM, and stores nothing.
package recipe

import (
	"cmp"

	"emberbox/agents"
	"emberbox/core"
)

// AgentSize is what a sandbox with an agent gets, unless it asks for another.
var AgentSize = core.NamedSizes["medium"]

// E2BTemplate is what E2B's programs get for "base". It is the base template, with "user" at work in /home/user.
const E2BTemplate = core.SystemPrefix + "e2b-base"

const aptBasics = "apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git" +
	" && rm -rf /var/lib/apt/lists/*"

// System are the server's own templates. The first is made by setup, and the others when they are first used.
var System = []core.Template{
	system("base", core.DefaultSize, core.BuildSpec{}),
	system("python-3.11", core.DefaultSize,
		fromImage("python:3.11-slim", aptBasics, "pip install --no-cache-dir --root-user-action ignore requests")),
	system("node-22", core.DefaultSize,
		fromImage("node:22-slim", aptBasics, "npm install --global pnpm typescript && npm cache clean --force")),
	withDocker(),
	withAgent("claude-code"),
	withAgent("codex"),
	withAgent("opencode"),
	system("e2b-base", core.DefaultSize, core.BuildSpec{
		FromTemplate: core.BaseTemplate,
		Steps:        []core.Step{{User: &core.StepUser{Name: "user", Sudo: true}}, {Workdir: "/home/user"}},
	}),
}

func system(name string, size core.Size, spec core.BuildSpec) core.Template {
	return core.Template{Name: core.SystemPrefix + name, Owner: core.SystemTemplate, Size: size, Spec: spec}
}

func fromImage(image string, scripts ...string) core.BuildSpec {
	spec := core.BuildSpec{From: image}
	for _, script := range scripts {
		spec.Steps = append(spec.Steps, core.Step{Run: script})
	}
	return spec
}

func withAgent(name string) core.Template {
	return system(name, AgentSize, core.BuildSpec{FromTemplate: core.BaseTemplate, Agent: &core.AgentSpec{Name: name}})
}

// Version changes when this server would build a spec into something else than an older one did.
func Version(spec core.BuildSpec) string {
	kind, _ := agents.Find(cmp.Or(spec.Agent, &core.AgentSpec{}).Name)
	return "2 " + kind.Package(false).Spec
}
