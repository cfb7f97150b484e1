package template

import (
	"cmp"
	"context"
	"path"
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
	// A sandbox gets its agent before its template is built.
	if t.Ready.ID == "" {
		t.Ready.Product.Agent = t.inheritedAgent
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
	// inheritedAgent is the agent that such a template will take over from its parent.
	inheritedAgent core.AgentSpec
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
		return choice{}, core.Errorf(core.BadRequest, "%s: %v", core.Field("image"), err)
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
	spec.Agent = cmp.Or(agent, spec.Agent)
	spec, parent, err := s.specs.complete(ctx, actor, path.Base(core.Workspace), spec)
	if err != nil {
		return choice{}, err
	}
	spec.Network, err = rulesForCreate(actor, cmp.Or(spec.Network, create.Network), parent)
	if err != nil {
		return choice{}, err
	}
	source := parent.id
	if spec.From != "" {
		source, err = digestOf(ctx, actor.TeamID, spec.From)
		spec.From = pin(spec.From, source)
	}
	chosen := s.describeCached(actor.TeamID, source+spec.Hash(), spec)
	chosen.Size = usualSize(spec, parent)
	chosen.inheritedAgent = parent.agent
	return chosen, err
}

// rulesForCreate returns the rules of a create's own build: those that were given, over the parent's, within the actor's
// ceiling. They are spelled out even if they are the parent's, since the sandbox takes them before the build has run.
func rulesForCreate(actor core.Actor, given *core.Network, parent inheritance) (*core.Network, error) {
	network := *cmp.Or(parent.network, new(confine.Ceiling(actor)))
	if given != nil {
		var err error
		network, err = rules.Enter(rules.Over(*given, network), network)
		if err != nil {
			return nil, err
		}
	}
	network = rules.Narrow(network, confine.Ceiling(actor))
	if parent.network == nil {
		return rulesOrNil(network), nil
	}
	return &network, nil
}

// chooseWithAgent returns the template that adds an agent to a parent.
func (s *Service) chooseWithAgent(ctx context.Context, parent core.Template, agent *core.AgentSpec) (choice, error) {
	if parent.Name == core.BaseTemplate && agent.Name != core.CustomAgent {
		t, err := s.catalog.find(ctx, parent.TeamID, core.SystemPrefix+agent.Name)
		return choice{Template: t}, err
	}
	spec := core.BuildSpec{FromTemplate: parent.Name, Agent: agent, Network: parent.Network()}
	return s.describeCached(parent.TeamID, inheritanceOf(parent).id, spec), nil
}

// describeCached returns a new cached template for a spec. Its name follows from the agent, the recipe's version and
// the source, which identifies the content that the spec starts from.
func (s *Service) describeCached(teamID, source string, spec core.BuildSpec) choice {
	identity := core.BuildSpec{From: source + recipe.Version(spec), Agent: spec.Agent}
	name := core.CachedPrefix + identity.Hash()[:16]
	t := core.Template{
		ID: derivedID(teamID, name), TeamID: teamID, Name: name, Owner: core.CachedTemplate,
		Size: usualSize(spec, inheritance{}), Spec: spec, CreatedAt: s.jobs.Clock.Now(),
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
