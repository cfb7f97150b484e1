package template

import (
	"cmp"
	"context"
	"strings"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/template/oci"
	"emberbox/template/recipe"
)

// Choose returns the template for a create, which may be yet to be built, and the size that its sandbox usually has.
// For an image, a spec, or an agent that the named template lacks, it adds a cached template if the team has none.
func (s *Service) Choose(ctx context.Context, actor core.Actor, spec core.SandboxSpec) (core.Template, core.Size, error) {
	t, usual, err := s.choose(ctx, actor, spec, s.images.resolve)
	if err != nil {
		return core.Template{}, core.Size{}, err
	}
	if t.mayLackRow {
		t.Template, err = s.ensureCached(ctx, t.Template)
	}
	return t.Template, usual, err
}

// Predict returns what Choose probably would, but changes nothing and asks no registry: an image's name is taken to
// mean what it last did. A template that the team does not have yet comes back with no builds.
func (s *Service) Predict(ctx context.Context, actor core.Actor, spec core.SandboxSpec) (core.Template, core.Size, error) {
	t, usual, err := s.choose(ctx, actor, spec, s.images.lastDigest)
	if err != nil || !t.mayLackRow {
		return t.Template, usual, err
	}
	stored, err := s.db.Templates.Get(ctx, t.TeamID, t.Name)
	if core.IsNotFound(err) {
		return t.Template, usual, nil
	}
	return stored, usual, err
}

// AgentOf returns the agent that a template has, or will have once it is built.
func AgentOf(t core.Template) core.AgentSpec {
	if t.Ready.ID == "" && t.Spec.Agent != nil {
		return *t.Spec.Agent
	}
	return t.Ready.Product.Agent
}

// choice is the template that a create needs.
type choice struct {
	core.Template
	// mayLackRow is set for a cached template that has been described, but not yet looked up.
	mayLackRow bool
}

// digestFunc returns the digest of a team's image.
type digestFunc func(ctx context.Context, teamID, image string) (string, error)

func (s *Service) choose(
	ctx context.Context, actor core.Actor, spec core.SandboxSpec, digestOf digestFunc,
) (_ choice, usual core.Size, err error) {
	var agent *core.AgentSpec
	usual = core.DefaultSize
	if spec.Agent != nil {
		// Only the agent's name goes into a template. The rest may differ between two sandboxes of one template.
		agent = &core.AgentSpec{Name: spec.Agent.Name}
		usual = recipe.AgentSize
	}
	if spec.Build != nil {
		chosen, err := s.chooseForSpec(ctx, actor, spec, agent, digestOf)
		return chosen, chosen.Size, err
	}
	if spec.Image != "" {
		chosen, err := s.chooseForImage(ctx, actor, spec.Image, agent, digestOf)
		return chosen, usual, err
	}

	t, err := s.Get(ctx, actor, cmp.Or(spec.FromTemplate, core.BaseTemplate))
	if err != nil {
		return choice{}, usual, err
	}
	if err := checkUsable(t); err != nil {
		return choice{}, usual, err
	}
	// A rebuild's size counts only once that build is ready.
	t.Size = cmp.Or(t.Ready.Size, t.Size)
	if agent == nil || AgentOf(t).Name == agent.Name {
		return choice{Template: t}, t.Size, nil
	}
	if t.Owner == core.TeamTemplate {
		usual = t.Size
	}
	chosen, err := s.chooseWithAgent(ctx, t, agent)
	return chosen, usual, err
}

func (s *Service) chooseForImage(
	ctx context.Context, actor core.Actor, image string, agent *core.AgentSpec, digestOf digestFunc,
) (choice, error) {
	if err := confine.CheckImages(actor); err != nil {
		return choice{}, err
	}
	image, err := oci.CleanReference(image)
	if err != nil {
		return choice{}, core.Errorf(core.BadRequest, "image: %v", err)
	}
	digest, err := digestOf(ctx, actor.TeamID, image)
	if err != nil {
		return choice{}, err
	}
	return s.describeCached(actor.TeamID, digest, core.BuildSpec{From: pin(image, digest), Agent: agent}), nil
}

// pin makes a build pull what an image's name means now, even if its tag moves meanwhile.
func pin(image, digest string) string {
	if digest == "" || oci.IsUploaded(image) || strings.Contains(image, "@") {
		return image
	}
	return image + "@" + digest
}

// chooseForSpec returns the template for a create that brings its own spec. Unless that has rules, it gets the sandbox's.
func (s *Service) chooseForSpec(
	ctx context.Context, actor core.Actor, create core.SandboxSpec, agent *core.AgentSpec, digestOf digestFunc,
) (choice, error) {
	if err := confine.CheckImages(actor); err != nil {
		return choice{}, err
	}
	spec := *create.Build
	if err := spec.Clean(); err != nil {
		return choice{}, err
	}
	network := confine.Ceiling(actor)
	if create.Network != nil {
		network = rules.Over(*create.Network, network)
	}
	spec.Network = cmp.Or(spec.Network, rulesOrNil(network))
	spec.Agent = cmp.Or(agent, spec.Agent)
	planned, err := s.specs.apply(ctx, actor, core.Template{TeamID: actor.TeamID, Name: "workspace"}, core.SizeRequest{}, spec)
	if err != nil {
		return choice{}, err
	}
	spec = planned.Spec
	var source string
	switch {
	case spec.From != "":
		source, err = digestOf(ctx, actor.TeamID, spec.From)
		spec.From = pin(spec.From, source)
	case spec.FromTemplate != "":
		var parent core.Template
		parent, err = s.Get(ctx, actor, spec.FromTemplate)
		source = contentID(parent)
	}
	chosen := s.describeCached(actor.TeamID, source+spec.Hash(), spec)
	chosen.Size = planned.Size
	return chosen, err
}

// contentID identifies what a template has. A team's template is known by its ready build.
// Any other may not be built yet, so it is known by its spec.
func contentID(t core.Template) string {
	if t.Owner == core.TeamTemplate {
		return t.Ready.ID
	}
	return t.Name + t.Spec.Hash()
}

// chooseWithAgent returns the template that adds an agent to a parent.
func (s *Service) chooseWithAgent(ctx context.Context, parent core.Template, agent *core.AgentSpec) (choice, error) {
	if parent.Name == core.BaseTemplate && agent.Name != core.CustomAgent {
		t, err := s.catalog.find(ctx, parent.TeamID, core.SystemPrefix+agent.Name)
		return choice{Template: t}, err
	}
	spec := core.BuildSpec{FromTemplate: parent.Name, Agent: agent, Network: parent.Network()}
	return s.describeCached(parent.TeamID, contentID(parent), spec), nil
}

// describeCached returns a new cached template for a spec. Its name follows from the agent, the recipe's version and
// the source, which identifies the content that the spec starts from.
func (s *Service) describeCached(teamID, source string, spec core.BuildSpec) choice {
	identity := core.BuildSpec{From: source + recipe.Version(spec), Agent: spec.Agent}
	name := core.CachedPrefix + identity.Hash()[:16]
	t := core.Template{
		ID: derivedID(teamID, name), TeamID: teamID, Name: name, Owner: core.CachedTemplate,
		Size: usualSize(spec, core.Template{}), Spec: spec, CreatedAt: s.jobs.Clock.Now(),
	}
	return choice{Template: t, mayLackRow: true}
}

// ensureCached returns the team's row for a cached template, and adds it if need be.
// A team that has all the cached templates that it may loses the least recently used.
func (s *Service) ensureCached(ctx context.Context, t core.Template) (core.Template, error) {
	unlock, err := s.catalog.lock(ctx)
	if err != nil {
		return core.Template{}, err
	}
	defer unlock()
	stored, err := s.db.Templates.Get(ctx, t.TeamID, t.Name)
	if err != nil && !core.IsNotFound(err) {
		return core.Template{}, err
	}
	if stored.Ready.ID != "" || stored.Latest.Open() {
		return stored, nil
	}
	// A template whose build failed takes the new spec, since the same image may be easier to get under this name.
	t.Latest = stored.Latest

	err = s.catalog.checkCount(ctx, t)
	if core.CodeOf(err) == core.TooManyTemplates {
		if evicted := s.collector.evictOldest(ctx, t.TeamID); evicted {
			err = nil
		}
	}
	if err != nil {
		return core.Template{}, err
	}
	return t, s.db.Templates.Save(ctx, t)
}
