package devcontainer

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"emberbox/core"
)

const (
	// workspaces is where editors put a project unless they are told otherwise.
	workspaces  = "/workspaces/"
	localFolder = "${localWorkspaceFolder}"
)

func (f *file) readFolders(c *Container) {
	f.folder = workspaces + f.folderName
	c.Root = f.mountTarget()
	c.Folder = path.Clean(cmp.Or(f.word("workspaceFolder"), c.Root, f.folder))
	if inside, found := strings.CutPrefix(c.Folder, workspaces); found && c.Root == "" {
		project, _, _ := strings.Cut(inside, "/")
		c.Root = workspaces + project
	}
	c.Root = path.Clean(cmp.Or(c.Root, c.Folder))
	switch {
	case !path.IsAbs(c.Folder) || c.Root == "/" || len(c.Folder) > 1024:
		f.fail("workspaceFolder", "must be an absolute path below /, such as /workspace")
	case !strings.HasPrefix(c.Folder+"/", c.Root+"/"):
		f.fail("workspaceFolder", "must be the target of workspaceMount, or a directory in it")
	}
	f.folder = c.Folder
}

// mountTarget returns where workspaceMount puts the project, or "".
func (f *file) mountTarget() string {
	const property = "workspaceMount"
	mount := typed[string](f, property, "a string")
	if mount == "" {
		return ""
	}
	options := map[string]string{}
	for option := range strings.SplitSeq(mount, ",") {
		key, value, _ := strings.Cut(option, "=")
		options[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	target := f.substitute(property, cmp.Or(options["target"], options["destination"], options["dst"]))
	if path.Clean(cmp.Or(options["source"], options["src"])) != localFolder || !path.IsAbs(target) {
		f.fail(property, "must have source=%s and an absolute target, since a sandbox gets only the project", localFolder)
		return ""
	}
	return target
}

func (f *file) readSource(c *Container) {
	dockerfile, context := "build.dockerfile", "build.context"
	if f.get("dockerFile") != nil {
		dockerfile = "dockerFile"
	}
	if f.get("context") != nil {
		context = "context"
	}
	// As in editors, a Dockerfile wins over an image.
	if f.get(dockerfile) == nil {
		c.Image.From = f.word("image")
		if c.Image.From == "" && f.get("dockerComposeFile") == nil {
			f.fail("image", "or build.dockerfile must say what the dev container starts from")
		}
		return
	}
	c.DockerfilePath = f.projectPath(dockerfile)
	c.Image.Dockerfile = &core.Dockerfile{Name: c.DockerfilePath, Dir: f.projectPath(context), Target: f.word("build.target")}
	if args := f.values("build.args"); len(args) > 0 {
		c.Image.Dockerfile.Args = args
	}
}

// projectPath returns a path that is relative to the devcontainer.json as one from the project's top.
func (f *file) projectPath(property string) string {
	written, dir := strings.TrimSpace(typed[string](f, property, "a string")), path.Dir(f.name)
	if rest, found := strings.CutPrefix(written, localFolder); found {
		written, dir = "."+rest, "."
	}
	written = strings.ReplaceAll(f.substitute(property, written), `\`, "/")
	name := path.Join(dir, written)
	if path.IsAbs(written) || !fs.ValidPath(name) {
		f.fail(property, "must be a relative path that stays inside the project")
	}
	return name
}

// values returns an object of strings, in which null is the empty string.
func (f *file) values(property string) map[string]string {
	object, values := f.object(property), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		values[key] = f.scalar(property+"."+key, object[key])
	}
	return values
}

func (f *file) envSteps(property string) []core.Step {
	values := f.values(property)
	if len(values) > core.MaxSteps {
		f.fail(property, "may have %d variables at most; keep the others in a file", core.MaxSteps)
		return nil
	}
	// ${containerEnv:NAME} means the value before any of these is set, so a variable that another reads is set last.
	var first, last []core.Step
	for _, key := range slices.Sorted(maps.Keys(values)) {
		step := core.Step{Env: &core.StepEnv{Key: key, Value: values[key]}}
		if isReadByAnother(key, values) {
			last = append(last, step)
		} else {
			first = append(first, step)
		}
	}
	return append(first, last...)
}

func isReadByAnother(key string, values map[string]string) bool {
	for other, value := range values {
		if other != key && strings.Contains(value, "${"+key+":-") {
			return true
		}
	}
	return false
}

func (f *file) userSteps(root string) []core.Step {
	property := "remoteUser"
	if asksNothing(f.get(property)) {
		property = "containerUser"
	}
	name := f.word(property)
	if name == "" {
		return nil
	}
	become := core.Step{User: &core.StepUser{Name: name}}
	if err := (&core.BuildSpec{From: "any", Steps: []core.Step{become}}).Clean(); err != nil {
		f.fail(property, "must be a user's name in small letters, such as node, and not a number")
	}
	if name == "root" || root == core.Workspace || strings.HasPrefix(root, workspaces) {
		return []core.Step{become}
	}
	// An image often has a directory such as /app already, as root's. An editor would mount the user's own over it.
	handOver := core.Step{Run: "mkdir -p " + quote(root) + " && chown " + name + ": " + quote(root)}
	return []core.Step{become, {User: &core.StepUser{Name: "root"}}, handOver, become}
}
