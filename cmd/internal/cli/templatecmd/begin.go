package templatecmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

// errUpToDate says that a template has been built from the same spec and files.
var errUpToDate = errors.New("the template is up to date")

// begin starts the build of a new template, or another build of one that exists.
func (o *buildOptions) begin(in command.Invocation, p plan) (t api.Template, b api.Build, err error) {
	t, err = in.FindTemplate(in.Ctx, p.Name)
	if err != nil && !core.IsNotFound(err) {
		return t, b, err
	}
	exists := err == nil
	const sources = "a directory that has a Dockerfile or a dev container, --from IMAGE, --from-template NAME, " +
		"--from-snapshot NAME, --archive FILE or -f FILE"
	change := core.TemplateChange{SizeRequest: p.SizeRequest, NoCache: p.NoCache}
	switch {
	case hasSource(p.Build) || o.archive != "":
		if err := o.prepare(in, &p); err != nil {
			return t, b, err
		}
		return submit(in, t, p.TemplateSpec)
	case o.tunesDockerfile():
		return t, b, errNoDockerfile
	case p.Build.IsRulesOnly() && t.Owner == core.TeamTemplate:
		change.Build = &p.Build
	case o.file != "":
		err := errors.New("the spec needs from, an image such as python:3.13-slim, or from_template")
		return t, b, command.InFile(o.file, err)
	case !reflect.ValueOf(p.Build).IsZero():
		return t, b, errors.New("a new spec replaces the old spec entirely, so say what it starts from, with " + sources)
	case !exists:
		return t, b, fmt.Errorf("there is no template %q to build again; say what a new one starts from, with %s",
			p.Name, sources)
	}
	b, err = rebuild(in, t, change)
	return t, b, err
}

// submit gives a name a whole spec. Old is the template that the name leads to, if any.
func submit(in command.Invocation, old api.Template, spec core.TemplateSpec) (t api.Template, b api.Build, err error) {
	change := core.TemplateChange{SizeRequest: spec.SizeRequest, Build: new(spec.Build), NoCache: spec.NoCache}
	// The name may have led to a system template, which the team's new one will hide.
	isOwn := old.Owner == core.TeamTemplate
	if isOwn {
		// The server compares the two specs, so this one needs the rules that a rebuild would keep.
		spec.Name = old.Name
		spec.Build.Network = cmp.Or(spec.Build.Network, cmp.Or(old.BuildSpec, &core.BuildSpec{}).Network)
	}
	err = in.Call(in.Ctx, http.MethodPost, "/templates", spec, &t)
	switch {
	case isOwn && core.CodeOf(err) == core.Conflict:
		b, err = rebuild(in, old, change)
		return old, b, err
	case err != nil || t.BuildID != old.BuildID:
		return t, api.Build{ID: t.BuildID, TemplateID: t.ID}, err
	}
	if b, err = in.FindBuild(in.Ctx, t, t.BuildID); err == nil && b.Status == core.BuildReady {
		err = errUpToDate
	}
	return t, b, err
}

func rebuild(in command.Invocation, t api.Template, change core.TemplateChange) (b api.Build, err error) {
	err = in.Call(in.Ctx, http.MethodPost, "/templates/"+t.ID+"/builds", change, &b)
	return b, err
}
