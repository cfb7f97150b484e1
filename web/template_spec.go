package web

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"emberbox/core"
	"emberbox/internal/failfast"
)

// This file reads the form that describes a template. Both a route's target and its handler read it.

func (r *request) templateSpec() (core.TemplateSpec, error) {
	size, build, err := r.templateFields(core.BuildSpec{})
	return core.TemplateSpec{Name: r.text("name"), SizeRequest: size, Build: build, NoCache: r.flag("no_cache")}, err
}

// templateFields takes from the old spec what the form does not show: the values of its variables and arguments,
// its layout, and the details of its agent and its Dockerfile.
func (r *request) templateFields(old core.BuildSpec) (core.SizeRequest, core.BuildSpec, error) {
	form := fields{request: r}
	size := form.chosenSize()
	spec, sourceErr := r.templateSource(old)
	steps, stepsErr := r.steps(old.Steps)
	agent, agentErr := r.editedAgent(old.Agent)
	ports, portsErr := r.ports()
	secrets, secretsErr := r.chosenSecrets()
	spec.Context = r.text("context")
	spec.Steps = steps
	spec.Agent = agent
	spec.StartCmd = r.text("start")
	spec.ReadyCmd = r.text("ready")
	spec.UseEntrypoint = r.flag("use_entrypoint")
	spec.Ports = ports
	spec.Secrets = secrets
	spec.Layout = old.Layout
	spec.Network = r.chosenRules()
	// The form has no field for denied addresses.
	if r.text("egress") == "list" && old.Network != nil && len(spec.Network.AllowOut) > 0 {
		spec.Network.DenyOut = old.Network.DenyOut
	}
	return size, spec, cmp.Or(form.err, sourceErr, stepsErr, agentErr, portsErr, secretsErr)
}

// templateSource returns a spec that has only what the build starts from. The other sources' fields were hidden.
func (r *request) templateSource(old core.BuildSpec) (spec core.BuildSpec, err error) {
	switch r.text("source") {
	case "dockerfile":
		spec.Dockerfile, err = r.dockerfile(*cmp.Or(old.Dockerfile, &core.Dockerfile{}))
	case "devcontainer":
		spec.Devcontainer = cmp.Or(r.text("devcontainer"), ".devcontainer/devcontainer.json")
	case "snapshot":
		spec.FromSnapshot = r.text("snapshot")
		if spec.FromSnapshot == "" {
			err = core.Errorf(core.BadRequest, "name a snapshot, or choose Make a template in its menu under Snapshots")
		}
	default:
		spec.From, spec.FromTemplate, err = r.source()
	}
	return spec, err
}

// dockerfile reads a Dockerfile and its options. An argument that is given without a value keeps its old value.
func (r *request) dockerfile(old core.Dockerfile) (*core.Dockerfile, error) {
	edited := old
	// Blank lines at the top stay, so that errors give the lines' true numbers.
	edited.Text = strings.ToValidUTF8(r.exact("dockerfile"), "\uFFFD")
	edited.Target = r.text("target")
	edited.Args = map[string]string{}
	for _, line := range r.lines("args") {
		name, value, known := strings.Cut(line, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !known {
			value, known = old.Args[name]
		}
		if !known {
			return nil, core.Errorf(core.BadRequest, "write the build argument %.40q as NAME=value", name)
		}
		edited.Args[name] = value
	}
	return &edited, nil
}

func (r *request) ports() (ports []int, err error) {
	for _, word := range r.words("ports") {
		port, err := strconv.Atoi(word)
		if err != nil {
			return nil, core.Errorf(core.BadRequest, "ports must be numbers, such as 3000, 8080, not %.40q", word)
		}
		ports = append(ports, port)
	}
	return ports, nil
}

// steps reads a template's steps, and leaves out the rows that are empty. An error gives the number of its row.
func (r *request) steps(old []core.Step) (steps []core.Step, err error) {
	kinds := r.every("step_kind")
	texts := r.every("step")
	// The blanks stand for what a form leaves out.
	destinations := append(r.every("step_to"), make([]string, len(kinds))...)
	users := append(r.every("step_as"), make([]string, len(kinds))...)
	reader := stepReader{unused: slices.Clone(old)}
	for i := range min(len(kinds), len(texts)) {
		read, err := reader.row(kinds[i], asScript(texts[i]), asText(destinations[i]))
		for j := 0; j < len(read) && err == nil; j++ {
			read[j].As = users[i]
			err = read[j].Clean()
		}
		if err != nil {
			return nil, core.Errorf(core.BadRequest, "step %d: %v", i+1, err)
		}
		steps = append(steps, read...)
	}
	return steps, nil
}

// stepReader reads the rows of a form's steps.
type stepReader struct {
	// unused are the template's old steps whose values no row has taken yet.
	unused []core.Step
}

// row returns the steps that a row stands for: none if it is empty, and several if it sets several variables.
func (s *stepReader) row(kind, text, destination string) ([]core.Step, error) {
	switch {
	case kind != "run" && kind != "env" && strings.Contains(text, "\n"), kind == "copy" && strings.Contains(destination, "\n"):
		return nil, errors.New("this kind of step takes one line; add a step for each")
	case kind == "copy" && text+destination != "":
		return []core.Step{{Copy: &core.StepCopy{From: text, To: destination}}}, nil
	case text == "":
		return nil, nil
	case kind == "workdir":
		return []core.Step{{Workdir: text}}, nil
	case kind == "user", kind == "sudoer":
		return []core.Step{{User: &core.StepUser{Name: text, Sudo: kind == "sudoer"}}}, nil
	case kind == "env":
		return s.variables(text)
	}
	return s.script(text)
}

// script returns a step that stops at its first failing command. A script that the template has already stays as it is,
// since it may have come from the API or a dev container, and count on going on.
func (s *stepReader) script(text string) ([]core.Step, error) {
	step := core.Step{Run: text}
	// This bounds the size of what is parsed.
	if err := step.Clean(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(s.unused, func(old core.Step) bool { return asScript(old.Run) == text }) {
		step.Run = failfast.Script(step.Run)
	}
	return []core.Step{step}, nil
}

// variables returns a step for each line. A variable that is given without a value keeps its old value.
func (s *stepReader) variables(text string) (steps []core.Step, err error) {
	for line := range strings.Lines(text) {
		name, value, hasValue := strings.Cut(line, "=")
		name = strings.TrimSpace(name)
		old := slices.IndexFunc(s.unused, func(step core.Step) bool { return step.Env != nil && step.Env.Key == name })
		switch {
		case hasValue && !strings.ContainsFunc(name, unicode.IsSpace):
			steps = append(steps, core.Step{Env: &core.StepEnv{Key: name, Value: strings.TrimSpace(value)}})
		case !hasValue && old >= 0:
			steps = append(steps, s.unused[old])
			s.unused = slices.Delete(s.unused, old, old+1)
		case name != "":
			return nil, errors.New("write a variable as NAME=value, one on each line")
		}
	}
	return steps, nil
}
