package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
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
	return size, spec, cmp.Or(form.err, sourceErr, stepsErr, agentErr, portsErr, secretsErr, checkChoices(spec))
}

// checkChoices says in the form's words what the service would say in the API's.
func checkChoices(spec core.BuildSpec) error {
	switch {
	case spec.Context == "" && (spec.Copies() || spec.Devcontainer != ""):
		return core.Errorf(core.BadRequest, "a copy step or a dev container needs files; choose an archive under Context")
	case spec.UseEntrypoint && spec.FromTemplate+spec.FromSnapshot != "":
		return core.Errorf(core.BadRequest, "only an image has an entrypoint; untick it, and give a start command instead")
	case spec.UseEntrypoint && spec.StartCmd != "":
		return core.Errorf(core.BadRequest, "a template has one start command; clear yours, or untick the image's entrypoint")
	}
	return nil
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

// steps reads a template's steps, and leaves out the rows that are empty.
// A variable that is given without a value keeps the value that it has among the old steps.
func (r *request) steps(old []core.Step) (steps []core.Step, err error) {
	kinds := r.every("step_kind")
	texts := r.every("step")
	// The blanks stand for what a form leaves out.
	destinations := append(r.every("step_to"), make([]string, len(kinds))...)
	unused := slices.Clone(old)
	for i := range min(len(kinds), len(texts)) {
		var step core.Step
		switch text := strings.TrimSpace(texts[i]); {
		case kinds[i] == "copy" && text+asText(destinations[i]) != "":
			step.Copy = &core.StepCopy{From: text, To: destinations[i]}
		case text == "":
			continue
		case kinds[i] == "workdir":
			step.Workdir = text
		case kinds[i] == "user", kinds[i] == "sudoer":
			step.User = &core.StepUser{Name: text, Sudo: kinds[i] == "sudoer"}
		case kinds[i] != "env":
			step.Run = text
		case strings.Contains(text, "="):
			key, value, _ := strings.Cut(text, "=")
			step.Env = &core.StepEnv{Key: key, Value: value}
		default:
			at := slices.IndexFunc(unused, func(s core.Step) bool { return s.Env != nil && s.Env.Key == text })
			if at < 0 {
				return nil, core.Errorf(core.BadRequest, "step %d: write a variable as NAME=value", i+1)
			}
			step = unused[at]
			unused = slices.Delete(unused, at, at+1)
		}
		steps = append(steps, step)
	}
	return steps, nil
}
