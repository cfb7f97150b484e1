package templatecmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"emberbox/cmd/internal/cli/buildcontext"
	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
)

// dockerfileNames are looked for in a directory, in this order.
var dockerfileNames = []string{"Dockerfile", "dockerfile", "Containerfile"}

var (
	dockerfileName = regexp.MustCompile(`(?i)(docker|container)file`)
	// dockerfileStart matches the first instruction, after any comments. In YAML, a colon would follow.
	dockerfileStart = regexp.MustCompile(`(?i)^\s*(#.*\n\s*)*(from|arg)[ \t]+[^:\s]`)
)

// isDockerfile tells a Dockerfile from a spec.
func isDockerfile(name string, text []byte) bool {
	if slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) {
		return false
	}
	return dockerfileName.MatchString(filepath.Base(name)) || dockerfileStart.Match(text)
}

func hasSource(b core.BuildSpec) bool {
	return b.From+b.FromTemplate+b.FromSnapshot+b.Devcontainer != "" || b.Dockerfile != nil
}

func (p *plan) setDir(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%q is not a directory; give the project's, such as . for this one, and name a file with -f", dir)
	}
	p.dir = dir
	return nil
}

// readFile takes what -f names: a Dockerfile, a devcontainer.json or a spec.
func (p *plan) readFile(in command.Invocation, name string) error {
	if strings.HasSuffix(name, "devcontainer.json") {
		return p.useDevcontainerAt(name)
	}
	text, err := in.ReadInput(in.Ctx, name)
	if err != nil {
		return err
	}
	if isDockerfile(name, text) {
		p.useDockerfile(name, text)
	} else if p.TemplateSpec, err = parseTemplateSpec(text); err != nil {
		return command.InFile(name, err)
	}
	return nil
}

func (p *plan) useDockerfile(name string, text []byte) {
	p.Build.Dockerfile = &core.Dockerfile{Text: string(text)}
	if name != "-" {
		p.dockerfile = name
		p.Build.Dockerfile.Name = filepath.Base(name)
	}
}

// useDevcontainerAt takes a devcontainer.json by its path on this machine. The project is what holds its .devcontainer.
func (p *plan) useDevcontainerAt(name string) error {
	file, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	above, _, found := strings.Cut(file, string(filepath.Separator)+".devcontainer"+string(filepath.Separator))
	if !found {
		above = filepath.Dir(file)
	}
	if p.dir, err = filepath.Abs(cmp.Or(p.dir, above)); err != nil {
		return err
	}
	relative, err := filepath.Rel(p.dir, file)
	if err != nil || !filepath.IsLocal(relative) {
		return fmt.Errorf("%s is not in %s; give a directory that holds it", name, p.dir)
	}
	p.Build.Devcontainer = filepath.ToSlash(relative)
	return nil
}

// findDockerfile takes the directory's Dockerfile, and reports whether there is one.
func (p *plan) findDockerfile(in command.Invocation) (bool, error) {
	for _, name := range dockerfileNames {
		file := filepath.Join(p.dir, name)
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			continue
		}
		text, err := in.ReadInput(in.Ctx, file)
		p.useDockerfile(file, text)
		return true, err
	}
	return false, nil
}

// findSource takes the directory's Dockerfile, as docker build does, or else its dev container.
func (p *plan) findSource(in command.Invocation) error {
	containers := buildcontext.Project(p.dir).Devcontainers()
	switch found, err := p.findDockerfile(in); {
	case found && len(containers) > 0:
		in.Note("There is a Dockerfile and a dev container. To build the dev container instead, add --devcontainer.")
		return err
	case found:
		return err
	case len(containers) == 0:
		return errors.New(describeDir(p.dir) + " has no Dockerfile and no .devcontainer/devcontainer.json; " +
			"name a file with -f, or an image with --from")
	}
	return p.findDevcontainer()
}

func (p *plan) findDevcontainer() (err error) {
	p.Build.Devcontainer, err = buildcontext.ChooseDevcontainer(describeDir(p.dir), buildcontext.Project(p.dir).Devcontainers())
	return err
}

func describeDir(dir string) string {
	if dir == "." {
		return "this directory"
	}
	return dir
}
