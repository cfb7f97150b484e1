package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Limits on what a build is given.
const (
	MaxSteps           = 256
	MaxDockerfileBytes = 256 << 10
	MaxContextBytes    = 2 * GiB // of all its files together
	MaxContextEntries  = 500_000
)

// BuildSpec is how a template is made.
type BuildSpec struct {
	// A build starts from exactly one of these five. From is an OCI image.
	From         string      `json:"from,omitempty"`
	FromTemplate string      `json:"from_template,omitempty"`
	FromSnapshot string      `json:"from_snapshot,omitempty"`
	Dockerfile   *Dockerfile `json:"dockerfile,omitempty"`
	// Devcontainer is the path of a devcontainer.json in the context. It is never stored: the server
	// replaces it with the source, the steps, the command and the ports that the file asks for.
	Devcontainer string `json:"devcontainer,omitempty"`

	// Context is the digest of an uploaded tar archive, which has the files that the build may copy.
	Context string `json:"context,omitempty"`
	Steps   []Step `json:"steps,omitempty"`
	// Agent is added after the steps, and is the agent of the template's sandboxes unless they name another.
	Agent    *AgentSpec `json:"agent,omitempty"`
	StartCmd string     `json:"start_cmd,omitempty"`
	ReadyCmd string     `json:"ready_cmd,omitempty"`
	// UseEntrypoint makes the image's ENTRYPOINT and CMD the start command.
	UseEntrypoint bool `json:"use_entrypoint,omitempty"`
	// Ports are published in each of the template's sandboxes.
	Ports []int `json:"ports,omitempty"`

	// Layout holds for the steps, the two commands and the template's sandboxes.
	Layout Layout `json:"layout,omitempty"`
	// Network holds for the steps and the two commands. If it is nil, the parent template's does.
	Network *Network `json:"network,omitempty"`
	// Secrets names a secret of the vault for each variable. Only the build gets their stand-ins.
	Secrets map[string]string `json:"secrets,omitempty"`
	// CacheOf is set by the server. It is the restricted key that gave the spec, whose builds have a cache of their own.
	CacheOf string `json:"cache_of,omitempty"`
}

// Dockerfile is a Dockerfile, and how to build it.
type Dockerfile struct {
	Text string `json:"text"`
	// Name is what errors call the file.
	Name string `json:"name,omitempty"`
	// Dir is the directory of the context that the Dockerfile sees as its own context. By default it sees all.
	Dir    string            `json:"dir,omitempty"`
	Target string            `json:"target,omitempty"`
	Args   map[string]string `json:"args,omitempty"`
}

// IsRulesOnly reports whether a spec has rules, and nothing else.
func (s BuildSpec) IsRulesOnly() bool {
	return s.Network != nil && s.Hash() == BuildSpec{Network: s.Network}.Hash()
}

// Hash is the same for equal specs.
func (s BuildSpec) Hash() string {
	text, _ := json.Marshal(s) // strings, numbers and booleans cannot fail
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Clean trims what may be trimmed, and returns a BadRequest for the first fault.
func (s *BuildSpec) Clean() error {
	for _, clean := range []func() error{s.cleanSource, s.cleanSteps, s.cleanContext, s.cleanCommands, s.cleanPorts} {
		if err := clean(); err != nil {
			return err
		}
	}
	return s.Layout.Clean()
}

func (s *BuildSpec) cleanSource() error {
	s.From = strings.TrimSpace(s.From)
	s.FromTemplate = CleanTemplateName(s.FromTemplate)
	s.FromSnapshot = CleanID(s.FromSnapshot)
	sources := 0
	for _, name := range []string{s.From, s.FromTemplate, s.FromSnapshot, s.Devcontainer} {
		if name != "" {
			sources++
		}
	}
	if s.Dockerfile != nil {
		sources++
	}
	switch {
	case sources != 1:
		return Errorf(BadRequest, "build_spec needs exactly one of from (an image such as python:3.13-slim), "+
			"from_template, from_snapshot, dockerfile and devcontainer")
	case s.Dockerfile != nil:
		return s.Dockerfile.clean()
	case s.Devcontainer != "":
		return cleanContextPath("devcontainer", &s.Devcontainer)
	}
	return nil
}

func (s *BuildSpec) cleanSteps() error {
	if err := CheckRange("the number of steps", len(s.Steps), 0, MaxSteps); err != nil {
		return err
	}
	for i := range s.Steps {
		if err := s.Steps[i].Clean(); err != nil {
			return Errorf(BadRequest, "step %d: %v", i+1, err)
		}
	}
	return nil
}

var contextDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func (s *BuildSpec) cleanContext() error {
	s.Context = strings.ToLower(strings.TrimSpace(s.Context))
	switch {
	case s.Context == "" && (s.Copies() || s.Devcontainer != ""):
		return Errorf(BadRequest, "a copy step or a dev container needs a context; %s", Phrase{
			API:  "give emberbox template build a directory, or upload a tar archive and put its digest in context",
			CLI:  "give emberbox template build a directory",
			Page: "choose an archive under Context",
		})
	case s.Context != "" && !contextDigest.MatchString(s.Context):
		return Errorf(BadRequest, "context must be the digest of a tar archive that was uploaded%s, unlike %.80q",
			Phrase{API: " with PUT /layers/{digest}"}, s.Context)
	}
	return nil
}

// Copies reports whether any step copies from the context.
func (s BuildSpec) Copies() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Copy != nil })
}

func (s *BuildSpec) cleanCommands() error {
	if err := cleanScript(&s.StartCmd); err != nil {
		return err
	}
	switch {
	case s.UseEntrypoint && s.StartCmd != "":
		return Errorf(BadRequest, "give %s or %s, not both", Field("start_cmd"), Field("use_entrypoint"))
	case s.UseEntrypoint && s.FromTemplate+s.FromSnapshot != "":
		return Errorf(BadRequest, "%s needs an image or a Dockerfile; give %s instead",
			Field("use_entrypoint"), Field("start_cmd"))
	}
	return cleanScript(&s.ReadyCmd)
}

func (s *BuildSpec) cleanPorts() error {
	slices.Sort(s.Ports)
	s.Ports = slices.Compact(s.Ports)
	for _, port := range s.Ports {
		if err := CheckPort(port, 1024); err != nil {
			return err
		}
	}
	return CheckRange("the number of ports", len(s.Ports), 0, MaxPorts)
}

// cleanScript mends the line ends of a script that was saved on Windows.
func cleanScript(script *string) error {
	*script = strings.TrimSpace(strings.ReplaceAll(*script, "\r\n", "\n"))
	return Shell(*script).Check()
}

// cleanContextPath makes a path relative to the context's top, and refuses one that leaves the context.
func cleanContextPath(field string, name *string) error {
	clean := path.Clean(strings.TrimLeft(strings.TrimSpace(*name), "/"))
	if clean == ".." || strings.HasPrefix(clean, "../") {
		return Errorf(BadRequest,
			"%s must be inside the context, unlike %.200q; build from a directory that has it", field, *name)
	}
	*name = clean
	return Shell(clean).Check()
}

func (d *Dockerfile) clean() error {
	// Lines keep their numbers, so that errors can give them.
	d.Text = strings.ReplaceAll(d.Text, "\r\n", "\n")
	d.Name = cmp.Or(strings.TrimSpace(d.Name), "Dockerfile")
	d.Target = strings.TrimSpace(d.Target)
	switch {
	case strings.TrimSpace(d.Text) == "":
		return Errorf(BadRequest, "the Dockerfile is empty; it needs at least a FROM line")
	case len(d.Text) > MaxDockerfileBytes:
		return Errorf(BadRequest,
			"a Dockerfile may have %d KiB; move long scripts into files, and COPY them", MaxDockerfileBytes>>10)
	case len(d.Name)+len(d.Target) > 1024 || strings.ContainsAny(d.Name+d.Target, "\x00\r\n"):
		return Errorf(BadRequest, "a Dockerfile's name and target must each be one short line")
	}
	if err := checkEnv("args", d.Args, envLimits); err != nil {
		return err
	}
	return cleanContextPath("dir", &d.Dir)
}
