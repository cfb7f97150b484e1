package templatecmd

import (
	"cmp"
	"errors"
	"maps"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/networkcmd"
	"emberbox/cmd/internal/cli/sandboxcmd"
	"emberbox/core"
)

// plan is what the arguments, the flags and the files ask for.
type plan struct {
	core.TemplateSpec
	// dir is the directory of the context, or "" while nothing has named one.
	dir string
	// dockerfile is where this machine has the spec's Dockerfile, or "".
	dockerfile string
}

// plan lays the flags over the file.
func (o *buildOptions) plan(in command.Invocation) (p plan, err error) {
	switch {
	case o.file == "-" && o.archive == "-":
		return p, errors.New("only one of --file and --archive can come from stdin")
	case o.tag != "" && o.archive == "":
		return p, errors.New("--tag chooses an image of an --archive; for one in a registry, use --from IMAGE:TAG")
	case in.Args[0] == "." || in.Args[0] == "./":
		return p, errors.New("give the template a name first, as in: emberbox template build NAME DIR")
	}
	if len(in.Args) > 1 {
		if err := p.setDir(in.Args[1]); err != nil {
			return p, err
		}
	}
	if o.file != "" {
		if err := p.readFile(in, o.file); err != nil {
			return p, err
		}
	}
	if err := o.chooseSource(in, &p); err != nil {
		return p, err
	}
	p.Name = in.Args[0]
	p.NoCache = p.NoCache || o.noCache
	p.VCPU = cmp.Or(o.size.VCPU, p.VCPU)
	p.MemoryMiB = cmp.Or(o.size.MemoryMiB, p.MemoryMiB)
	p.DiskMiB = cmp.Or(o.size.DiskMiB, p.DiskMiB)
	err = o.layOver(&p.Build)
	return p, err
}

// chooseSource takes the source that a flag names, or else the file's, or else the one in the directory.
func (o *buildOptions) chooseSource(in command.Invocation, p *plan) error {
	b := &p.Build
	named := hasSource(o.build) || o.archive != "" || o.devcontainer.Given
	switch {
	case named && (b.Dockerfile != nil || b.Devcontainer != ""):
		return errors.New("both the file and a flag say what the build starts from; leave out one of them")
	case named:
		b.From, b.FromTemplate, b.FromSnapshot = o.build.From, o.build.FromTemplate, o.build.FromSnapshot
	case p.dir != "" && !hasSource(*b):
		return p.findSource(in)
	}
	if b.FromSnapshot != "" {
		snapshot, err := in.FindSnapshot(in.Ctx, b.FromSnapshot)
		b.FromSnapshot = snapshot.ID
		return err
	}
	if !o.devcontainer.Given {
		return nil
	}
	p.dir = cmp.Or(p.dir, ".")
	if b.Devcontainer = o.devcontainer.Path; b.Devcontainer != "" {
		return nil
	}
	return p.findDevcontainer()
}

// layOver applies the flags that say nothing of the source.
func (o *buildOptions) layOver(b *core.BuildSpec) error {
	if sandboxcmd.NamesAgent(o.agent) {
		b.Agent = &o.agent
	}
	if o.allow != nil || o.deny != nil {
		network, err := networkcmd.FromFlags(o.allow, o.deny)
		if err != nil {
			return err
		}
		b.Network = &network
	}
	if b.Secrets == nil && len(o.secrets) > 0 {
		b.Secrets = map[string]string{}
	}
	maps.Copy(b.Secrets, o.secrets)
	b.Steps = append(b.Steps, o.build.Steps...)
	b.Ports = append(b.Ports, o.build.Ports...)
	if o.build.StartCmd != "" || o.build.UseEntrypoint {
		b.StartCmd, b.UseEntrypoint = o.build.StartCmd, o.build.UseEntrypoint
	}
	b.ReadyCmd = cmp.Or(o.build.ReadyCmd, b.ReadyCmd)
	return command.CheckText(b.StartCmd, b.ReadyCmd)
}
