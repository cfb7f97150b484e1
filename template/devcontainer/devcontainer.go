// Package devcontainer turns a devcontainer.json, as containers.dev specifies it, into a build's spec.
//
// It follows a property, skips one that only concerns an editor, or names it in an error. It reads nothing but what
// its caller hands it, so a file gives the same result on a laptop and on the server. Its errors are core.BadRequest,
// except those of the caller's reader.
package devcontainer

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"emberbox/core"
)

// Places are the patterns of where a project keeps its devcontainer.json. An earlier one takes precedence.
var Places = []string{".devcontainer/devcontainer.json", ".devcontainer.json", ".devcontainer/*/devcontainer.json"}

// Container is what a devcontainer.json asks for.
type Container struct {
	// Image is all that needs none of the project's files: the source, the variables, the user, and the directory Root.
	Image core.BuildSpec
	// DockerfilePath is where the project has the Dockerfile of Image, if there is one.
	DockerfilePath string
	// Root is where the project's files go. Folder is where commands start: Root, or a directory in it.
	Root, Folder string
	// Create are the commands that run once, in order, when the files are there.
	Create []Command
	// Start is the script of a process. It lasts as long as anything that it has left in the background, which would end with it.
	Start string
	Ports []int
}

// Command is a script for /bin/sh, with the name of the property that gave it.
type Command struct{ Name, Script string }

// ImageForCheckout is Image with an empty Root, since git clones into no other. An editor's mount would hide what is there too.
func (c Container) ImageForCheckout() core.BuildSpec {
	spec := c.Image
	// The checkout reports what the image's user could not remove.
	empty := core.Step{Run: "cd " + quote(c.Root) + " 2>/dev/null && rm -rf ./* ./.[!.]* ./..?*; true"}
	spec.Steps = slices.Concat([]core.Step{empty}, spec.Steps)
	return spec
}

// Expand returns the plain spec that a cleaned spec's Devcontainer stands for. The given spec's steps come after the
// file's, and its start command replaces the file's. The arguments folderName and read are those of Read.
func Expand(spec core.BuildSpec, folderName string, read func(name string) ([]byte, error)) (core.BuildSpec, error) {
	name := spec.Devcontainer
	c, err := Read(name, folderName, read)
	if err != nil {
		return spec, err
	}
	steps := slices.Concat(c.Image.Steps, []core.Step{{Copy: &core.StepCopy{From: ".", To: c.Root + "/"}}})
	if c.Folder != c.Root {
		steps = append(steps, core.Step{Workdir: c.Folder})
	}
	for _, command := range c.Create {
		steps = append(steps, core.Step{Run: command.Script})
	}
	spec.Devcontainer = ""
	spec.From, spec.Dockerfile = c.Image.From, c.Image.Dockerfile
	spec.Steps = slices.Concat(steps, spec.Steps)
	spec.Ports = slices.Concat(c.Ports, spec.Ports)
	if spec.StartCmd == "" && !spec.UseEntrypoint {
		spec.StartCmd, spec.UseEntrypoint = c.Start, c.Image.UseEntrypoint
	}
	if err := spec.Clean(); err != nil {
		return spec, core.Errorf(core.BadRequest, "%s: %v", name, err)
	}
	return spec, nil
}

// Read reads the devcontainer.json that a project has at name. The project's directory is called folderName. The
// function read returns a file by its path in the project, with slashes, or fs.ErrNotExist. It is never given a path
// that leaves the project.
func Read(name, folderName string, read func(name string) ([]byte, error)) (Container, error) {
	text, err := read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Container{}, core.Errorf(core.BadRequest, "the project has no %.200s; give the path of its devcontainer.json",
			name)
	}
	if err != nil {
		return Container{}, err
	}
	f, err := parse(name, text)
	if err != nil {
		return Container{}, err
	}
	f.folderName = cmp.Or(strings.Trim(path.Base(folderName), "./"), "project")
	var c Container
	f.refuseTheRest()
	f.readFolders(&c)
	f.readSource(&c)
	c.Image.Steps = slices.Concat(f.envSteps("containerEnv"), f.envSteps("remoteEnv"), f.userSteps(c.Root))
	c.Image.Steps = append(c.Image.Steps, core.Step{Workdir: c.Root})
	f.readCommands(&c)
	c.Ports = f.ports()
	if err := f.err(); err != nil {
		return c, err
	}
	if err := c.readDockerfile(name, read); err != nil {
		return c, err
	}
	if err := c.Image.Clean(); err != nil {
		return c, core.Errorf(core.BadRequest, "%s: %v", name, err)
	}
	return c, nil
}

func (c *Container) readDockerfile(name string, read func(name string) ([]byte, error)) error {
	if c.Image.Dockerfile == nil {
		return nil
	}
	text, err := read(c.DockerfilePath)
	if errors.Is(err, fs.ErrNotExist) {
		return core.Errorf(core.BadRequest, "%s names the Dockerfile %.200s, which the project does not have; "+
			"its path is relative to the devcontainer.json", name, c.DockerfilePath)
	}
	c.Image.Dockerfile.Text = string(text)
	return err
}
