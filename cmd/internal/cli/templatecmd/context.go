package templatecmd

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"strings"

	"emberbox/cmd/internal/cli/buildcontext"
	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/template/devcontainer"
)

// unpacked stands for the context's digest while a spec is checked, which comes before the packing.
var unpacked = "sha256:" + strings.Repeat("0", 64)

// prepare completes and checks a spec that has a source, and only then uploads its archive and its context.
func (o *buildOptions) prepare(in command.Invocation, p *plan) error {
	var image savedImage
	if o.archive != "" {
		var err error
		if image, err = openArchive(in, o.archive, o.tag); err != nil {
			return err
		}
		defer image.close()
		p.Build.From = image.id
	}
	isDevcontainer := p.Build.Devcontainer != ""
	packs, err := o.settleDir(p)
	if err != nil {
		return err
	}
	if packs {
		p.Build.Context = unpacked
	}
	if err := p.Clean(); err != nil {
		return err
	}
	if packs && isDevcontainer {
		if err := p.expand(in); err != nil {
			return err
		}
	}
	if err := o.tuneDockerfile(p); err != nil {
		return err
	}
	if p.dockerfile != "" {
		in.Note("Building %s, with the files of %s", p.dockerfile, describeDir(p.dir))
	}
	if packs {
		if err := o.sendContext(in, p, isDevcontainer); err != nil {
			return err
		}
	}
	return image.upload(in)
}

// settleDir gives the plan its directory, and reports whether the build needs that packed.
func (o *buildOptions) settleDir(p *plan) (bool, error) {
	b, fromFile := p.Build, o.file != "" && o.file != "-"
	copies := b.Copies() || b.Devcontainer != ""
	switch {
	case p.dir != "" && !copies && b.Dockerfile == nil:
		return false, errors.New("no step copies files from the directory; add --copy .:/workspace, " +
			"or leave out the source to build the directory's Dockerfile or dev container")
	case p.dir != "":
	case b.Context != "", !copies && (b.Dockerfile == nil || !fromFile):
		return false, nil
	case fromFile:
		p.dir = filepath.Dir(o.file)
	default:
		p.dir = "."
	}
	return true, nil
}

// expand reads a dev container here and not on the server, which does not know what the directory is called.
func (p *plan) expand(in command.Invocation) error {
	dir, err := filepath.Abs(p.dir)
	if err != nil {
		return err
	}
	in.Note("Building the dev container %s", filepath.Join(p.dir, p.Build.Devcontainer))
	p.Build, err = devcontainer.Expand(p.Build, filepath.Base(dir), buildcontext.Project(dir).Read)
	return err
}

// tuneDockerfile lays --target and --build-arg over the spec's Dockerfile.
func (o *buildOptions) tuneDockerfile(p *plan) error {
	if !o.tunesDockerfile() {
		return nil
	}
	d := p.Build.Dockerfile
	if d == nil {
		return errNoDockerfile
	}
	d.Target = cmp.Or(o.target, d.Target)
	if d.Args == nil {
		d.Args = map[string]string{}
	}
	maps.Copy(d.Args, o.args)
	return p.Clean()
}

func (o *buildOptions) tunesDockerfile() bool { return o.target != "" || len(o.args) > 0 }

var errNoDockerfile = errors.New("--target and --build-arg are for a Dockerfile; give its directory, or name it with -f")

func (o *buildOptions) sendContext(in command.Invocation, p *plan, isDevcontainer bool) (err error) {
	selection := buildcontext.Selection{
		Dir: p.dir, AsksGit: isDevcontainer && !o.all, KeepsTracked: isDevcontainer, AllowsSecrets: o.allowSecrets,
	}
	if selection.Ignore, err = buildcontext.ReadIgnore(buildcontext.ReadFile, p.dir, p.dockerfile); err != nil {
		return err
	}
	selection.Only = copiedPatterns(p.Build)
	archive, err := buildcontext.Pack(in.Ctx, selection)
	if err != nil {
		return err
	}
	defer archive.Close()
	p.Build.Context = archive.Digest
	return archive.Upload(in)
}

// copiedPatterns returns patterns for all that a spec can copy from its context.
func copiedPatterns(b core.BuildSpec) (patterns []string) {
	if b.Dockerfile != nil {
		patterns = append(patterns, ".")
	}
	for _, step := range b.Steps {
		if step.Copy != nil {
			patterns = append(patterns, step.Copy.From)
		}
	}
	return patterns
}
