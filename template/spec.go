package template

import (
	"cmp"
	"context"
	"path"

	"emberbox/accounts/confine"
	"emberbox/agents"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/sandbox/quota"
	"emberbox/secrets/keyring"
	"emberbox/template/buildsecrets"
	"emberbox/template/devcontainer"
	"emberbox/template/oci"
	"emberbox/template/recipe"
)

// specs checks the specs that callers give, and completes them.
type specs struct {
	guard     confine.Guard
	quotas    *quota.Service
	secrets   *keyring.Service
	images    *images
	snapshots Snapshots
	// get returns a template that an actor may see.
	get func(ctx context.Context, actor core.Actor, ref string) (core.Template, error)
}

// apply returns a template with the spec and the size of its next build, once both have been checked.
// Whatever the request leaves out of the size stays as it is, and a new template takes that from its parent.
func (s *specs) apply(
	ctx context.Context, actor core.Actor, t core.Template, request core.SizeRequest, spec core.BuildSpec,
) (core.Template, error) {
	spec, parent, err := s.complete(ctx, actor, t.Name, spec)
	if err != nil {
		return core.Template{}, err
	}
	if t.Owner == core.TeamTemplate && spec.FromTemplate == t.Name {
		return core.Template{}, core.Errorf(core.BadRequest,
			"%s cannot start from itself, since every rebuild would apply its steps again; choose another source", t.Name)
	}
	spec.Network, err = nextRules(t, spec, parent)
	if err != nil {
		return core.Template{}, err
	}
	t.Spec = spec
	t.Size, err = request.Over(cmp.Or(t.Size, usualSize(spec, parent)))
	if err != nil {
		return core.Template{}, err
	}
	return t, s.checkSize(ctx, t)
}

// inheritance is what a build takes over from the template or the snapshot that it starts from.
// For an image or a Dockerfile it is the zero value.
type inheritance struct {
	// id is the same only for the same content.
	id      string
	size    core.Size
	network *core.Network
	agent   core.AgentSpec
}

func inheritanceOf(parent core.Template) inheritance {
	// A team's template is known by its ready build. Any other may not be built yet, so it is known by its spec.
	id := parent.Ready.ID
	if parent.Owner != core.TeamTemplate {
		id = parent.Name + parent.Spec.Hash()
	}
	return inheritance{id: id, size: cmp.Or(parent.Ready.Size, parent.Size), network: parent.Network(), agent: AgentOf(parent)}
}

// complete checks a spec that a caller has given for a template, and returns it as it is to be stored, but for its rules.
func (s *specs) complete(
	ctx context.Context, actor core.Actor, templateName string, spec core.BuildSpec,
) (_ core.BuildSpec, parent inheritance, err error) {
	spec, err = s.expand(ctx, actor.TeamID, templateName, spec)
	if err != nil {
		return spec, parent, err
	}
	if err := s.checkParts(ctx, actor, &spec); err != nil {
		return spec, parent, err
	}
	parent, err = s.cleanSource(ctx, actor, &spec)
	return spec, parent, err
}

// expand returns the plain spec that a dev container stands for. It returns any other spec as it is.
func (s *specs) expand(ctx context.Context, teamID, templateName string, spec core.BuildSpec) (core.BuildSpec, error) {
	if spec.Devcontainer == "" {
		return spec, nil
	}
	archive := s.images.archive(teamID, spec.Context)
	read := func(name string) ([]byte, error) { return archive.ReadFile(ctx, name) }
	spec, err := devcontainer.Expand(spec, path.Base(templateName), read)
	if err != nil {
		return spec, err
	}
	return spec, spec.Clean()
}

// checkParts refuses an agent, a secret or a context that the build could not have, and says whose cache it uses.
func (s *specs) checkParts(ctx context.Context, actor core.Actor, spec *core.BuildSpec) error {
	// A build can read and spoil all of its cache, so a restricted key shares none with the team.
	spec.CacheOf = ""
	if actor.Restricted {
		spec.CacheOf = actor.KeyID
	}
	if spec.Agent != nil {
		if err := agents.Clean(spec.Agent); err != nil {
			return err
		}
	}
	if spec.Context != "" && !s.images.layers(actor.TeamID).Has(spec.Context) {
		return errNoContext(spec.Context)
	}
	_, err := buildsecrets.Bind(ctx, s.secrets, actor, spec.Secrets)
	return err
}

// cleanSource gives a spec the full name of the image, the template or the snapshot that it starts from.
func (s *specs) cleanSource(ctx context.Context, actor core.Actor, spec *core.BuildSpec) (inheritance, error) {
	// Anybody might publish an image under the name of a system template, so such a name is never pulled.
	if name := core.CleanTemplateName(spec.From); isSystemName(name) {
		spec.From = ""
		spec.FromTemplate = name
	}
	switch {
	case spec.From != "":
		image, err := oci.CleanReference(spec.From)
		if err != nil {
			field := core.Phrase{API: "from", CLI: "--from", Page: core.Field("image").Page}
			return inheritance{}, core.Errorf(core.BadRequest, "%s: %v", field, err)
		}
		spec.From = image
	case spec.FromSnapshot != "":
		snapshot, err := s.snapshots.Find(ctx, actor, spec.FromSnapshot)
		if err != nil {
			return inheritance{}, err
		}
		spec.FromSnapshot = snapshot.ID
		parent := inheritance{
			id: snapshot.ID, size: snapshot.Size, network: rulesOrNil(snapshot.Network), agent: snapshot.Agent.Spec,
		}
		return parent, s.guard.CheckTemplateSource(ctx, actor, snapshot)
	case spec.FromTemplate != "":
		parent, err := s.get(ctx, actor, spec.FromTemplate)
		if err != nil {
			return inheritance{}, err
		}
		spec.FromTemplate = parent.Name
		return inheritanceOf(parent), checkUsable(parent)
	}
	return inheritance{}, nil
}

// usualSize is the size of a new template that asks for none.
func usualSize(spec core.BuildSpec, parent inheritance) core.Size {
	if size := cmp.Or(parent.size, core.DefaultSize); size != core.DefaultSize {
		return size
	}
	if spec.Agent != nil {
		return recipe.AgentSize
	}
	return core.DefaultSize
}

// checkUsable refuses a team's template that has never been ready. Any other template is built when it is needed.
func checkUsable(t core.Template) error {
	if t.Owner != core.TeamTemplate {
		return nil
	}
	switch t.Status() {
	case core.TemplateReady:
		return nil
	case core.TemplateFailed:
		return core.Errorf(core.Conflict,
			"template %s has failed to build (%s); fix it and build it again",
			t.Name, core.Advice(t.Latest.Failure(), t.Latest.Error.Message))
	}
	return core.Errorf(core.Conflict, "template %s is not ready yet; wait for its build%s",
		t.Name, core.Advice(": emberbox template logs "+t.Name, ""))
}

// nextRules returns the network rules for a template's next spec. Nil means that the parent's rules hold.
// No rebuild opens a template's network by leaving the rules out, or by giving only a denial.
func nextRules(t core.Template, next core.BuildSpec, parent inheritance) (*core.Network, error) {
	if next.Network != nil {
		present := *cmp.Or(t.Spec.Network, parent.network, t.Network(), &core.Network{})
		network, err := rules.Enter(rules.Over(*next.Network, present), present)
		return &network, err
	}
	if t.Spec.Network != nil {
		return t.Spec.Network, nil
	}
	// Rules that the template only inherited must outlast a change to a source that has none.
	changed := next.FromTemplate != t.Spec.FromTemplate || next.FromSnapshot != t.Spec.FromSnapshot
	if changed && parent.network == nil {
		return t.Network(), nil
	}
	return nil, nil
}

// checkSize keeps a team from having, in a build, a larger VM than its quota gives all its sandboxes together.
func (s *specs) checkSize(ctx context.Context, t core.Template) error {
	fits, err := s.quotas.CouldEverRun(ctx, t.TeamID, t.Size)
	if err != nil {
		return err
	}
	if !fits {
		return core.Errorf(core.TooManySandboxes,
			"a template with %s is over the team's whole quota; give it less, or ask the host's operator for more", t.Size)
	}
	return nil
}
