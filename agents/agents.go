// Package agents is the one table of coding agents: where each one's program
// comes from, how it is started, and what its output means.
//
// It does no I/O. The caller installs a Package, adds Variables to the sandbox's
// environment, runs a Command, and hands each line of stdout to Read. That output
// comes from a guest, so Read trusts none of it, and bounds all that it keeps.
//
// The programs change often. Whoever moves a version must check its file against
// the new program, and record testdata again.
package agents

import (
	"cmp"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/secrets"
)

// Kind is one agent.
type Kind struct {
	Name, Display string
	// Providers are those whose models it can use, the preferred first.
	Providers []string
	// Tools are the system packages that it needs, beyond those that every agent gets.
	Tools []string

	glibc, musl Package
	// settings turn off updates, and traffic to hosts other than the model's.
	settings map[string]string
	// keys names the variable that the agent reads for a provider, where that is not the usual one.
	keys map[string]string
	// lost is what the agent prints, on stderr only, when it is asked for a conversation that it does not have.
	lost string

	command func(request) (core.Command, error)
	read    func(line []byte, tally *core.Tally) []core.RunEvent
}

// Package is where npm has an agent's program.
type Package struct {
	Spec      string // for npm, with a pinned version
	Integrity string // of the tarball, as npm writes it
	Program   string // in the tarball, without the leading package/
	Command   string // its name on PATH
}

var kinds = []Kind{claudeCode, codex, opencode, custom}

// Names are those of the agents that can be installed.
var Names = []string{claudeCode.Name, codex.Name, opencode.Name}

// Providers returns every provider whose models some agent can use.
func Providers() (providers []string) {
	for _, kind := range kinds {
		providers = append(providers, kind.Providers...)
	}
	return providers
}

// Find returns the agent with a name, spelled as Clean leaves it.
func Find(name string) (Kind, bool) {
	if i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i], true
	}
	return Kind{}, false
}

// Package returns the program for images with one C library or the other. A custom agent has none.
func (k Kind) Package(musl bool) Package {
	if musl {
		return k.musl
	}
	return k.glibc
}

// Clean gives a spec its one spelling, and returns a BadRequest for the first fault.
// It fills in the provider where the model names one.
func Clean(spec *core.AgentSpec) error {
	normalise(spec)
	return check(*spec)
}

func normalise(spec *core.AgentSpec) {
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(spec.Name), "_", " "))
	spec.Name = strings.Join(words, "-")
	spec.Provider = strings.ToLower(strings.TrimSpace(spec.Provider))
	spec.Model = strings.TrimSpace(spec.Model)
	switch {
	case spec.Name == "claude":
		spec.Name = claudeCode.Name
	case spec.Name == "" && len(spec.Command) > 0:
		spec.Name = custom.Name
	case spec.Name == opencode.Name && spec.Provider == "":
		spec.Provider, _ = splitModel(spec.Model)
	}
}

func check(spec core.AgentSpec) error {
	k, known := Find(spec.Name)
	own := spec.Name == custom.Name
	switch {
	case !known:
		return core.Errorf(core.BadRequest,
			"there is no agent %.80q; choose %s, or give a command of your own", spec.Name, either(Names))
	case !own && len(spec.Command) > 0:
		return core.Errorf(core.BadRequest,
			"%s has its own command; leave out the name to run yours, or give a run args", k.Name)
	case own && (len(spec.Command) == 0 || spec.Command[0] == "" || spec.Command[0] == promptArgument):
		return core.Errorf(core.BadRequest, `a custom agent needs a command, such as ["my-agent", %q]`, promptArgument)
	case own && spec.Provider != "" && secrets.UsualVariable(spec.Provider) == "":
		return core.Errorf(core.BadRequest,
			"there is no provider %.80q; choose one such as anthropic or openai, or leave it out", spec.Provider)
	case !own && spec.Provider != "" && !slices.Contains(k.Providers, spec.Provider):
		return core.Errorf(core.BadRequest,
			"%s cannot use the provider %.80q; choose %s", k.Name, spec.Provider, either(k.Providers))
	case strings.ContainsRune(spec.Model+strings.Join(spec.Command, ""), 0):
		return core.Errorf(core.BadRequest, "the agent's command or model contains a NUL byte; remove it")
	}
	return cmp.Or(
		core.CheckRange("the length of agent.model", len(spec.Model), 0, 256),
		core.CheckRange("the number of arguments in agent.command", len(spec.Command), 0, 256),
		core.CheckRange("the length of agent.command", len(strings.Join(spec.Command, "")), 0, 64<<10),
	)
}

func either(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
