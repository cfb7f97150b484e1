package create

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/sandbox"
	"emberbox/sandbox/repo"
	"emberbox/template"
	"emberbox/template/recipe"
)

// roomToWork is added, in MiB, to the disk of a sandbox whose image turns out larger than the disk that it asked for.
const roomToWork = 2048

func (s *Service) fromTemplate(ctx context.Context, sb *core.Draft, spec core.SandboxSpec, async bool) error {
	t, err := s.draftFromTemplate(ctx, sb, spec)
	if err != nil {
		return err
	}
	warm := s.templates.IsWarm(t, sb.Size)
	sb.ShouldRun = async && (!warm || spec.Repo != nil)

	release, err := s.sandboxes.AdmitNew(ctx, sb.By, sb.Sandbox)
	if err != nil {
		return err
	}
	defer release()
	unclaim := s.sandboxes.ClaimStart(sb.ID)
	defer unclaim()
	if err := s.db.Sandboxes.Add(ctx, sb); err != nil {
		return err
	}
	if warm && !sb.ShouldRun {
		err := s.bringUpWarm(ctx, t, &sb.Edit)
		if !mayBeTheImage(ctx, err) {
			return s.undoIfFailed(ctx, err, &sb.Edit)
		}
	}
	// The template's boot needs the room first, and the sandbox only after it.
	release()
	if !sb.ShouldRun {
		return s.undoIfFailed(ctx, s.warmAndBringUp(ctx, &sb.Edit, &t), &sb.Edit)
	}
	s.finishInBackground(sb.Edit, &t)
	sb.Progress = s.Progress(sb.Sandbox)
	return nil
}

func mayBeTheImage(ctx context.Context, err error) bool {
	return ctx.Err() == nil && (core.CodeOf(err) == core.Internal || errors.Is(err, sandbox.ErrDidNotStart))
}

// draftFromTemplate chooses a create's template, and gives the sandbox all its settings.
func (s *Service) draftFromTemplate(ctx context.Context, sb *core.Draft, spec core.SandboxSpec) (t core.Template, err error) {
	if err := s.policies.Equip(ctx, sb, spec); err != nil {
		return t, err
	}
	if err := confine.CheckNewRules(sb.By, sb.Network); err != nil {
		return t, err
	}
	t, usualSize, err := s.templates.Choose(ctx, sb.By, spec)
	if err != nil {
		return t, err
	}
	sb.Size, _ = spec.Over(usualSize) // Clean has refused a size that is out of bounds
	sb.Timers = spec.Apply(core.Timers{})
	sb.Origin.Image = spec.Image
	sb.Origin.Layout = spec.Layout
	takeTemplateRules(&sb.Edit, spec, t)
	if err := takeRepo(&sb.Edit, spec.Repo); err != nil {
		return t, err
	}
	if err := fit(&sb.Sandbox, t); err != nil {
		return t, err
	}
	agent := template.AgentOf(t)
	if spec.Agent != nil {
		agent = *spec.Agent
	}
	// Sandboxes with different commands share a cached template, so it has no command to pass on.
	if agent.Name == core.CustomAgent && len(agent.Command) == 0 {
		return t, core.Errorf(core.BadRequest, "%s was built for an agent of your own; give that agent's command", t.Title())
	}
	return t, s.policies.GiveAgent(ctx, sb, agent)
}

// takeTemplateRules gives a new sandbox its template's rules, under which its start command has begun,
// unless the create has replaced them. They never take it beyond its maker's ceiling.
func takeTemplateRules(sb *core.Edit, spec core.SandboxSpec, t core.Template) {
	lock := t.Network()
	if lock == nil {
		return
	}
	network := *lock
	if spec.Network != nil {
		given, _ := rules.Clean(*spec.Network) // Equip has refused bad ones
		network = rules.Over(given, *lock)
	}
	sb.Network = rules.Narrow(network, confine.Ceiling(sb.By))
}

// takeRepo notes the repository that a new sandbox is to clone, and lets it read that.
func takeRepo(sb *core.Edit, spec *core.RepoSpec) error {
	if spec == nil {
		return nil
	}
	network, err := repo.AllowReading(sb.Network, spec.URL)
	if err != nil {
		return err
	}
	sb.Network = network
	sb.Origin.Repo = core.Repo{Dir: cmp.Or(spec.Dir, core.CheckoutDir(spec.URL)), URL: spec.URL, Branch: spec.Branch}
	return confine.CheckNewRules(sb.By, network)
}

// fit gives a starting sandbox what follows from its template, as far as that is built.
func fit(sb *core.Sandbox, t core.Template) error {
	product := t.Ready.Product
	image, _, _ := strings.Cut(product.Image, "@")
	sb.Origin = core.Origin{
		TemplateID: t.ID, Template: t.Name, Image: cmp.Or(sb.Origin.Image, image),
		User: product.Defaults.User, Dir: product.Defaults.Dir, Repo: sb.Origin.Repo,
		Layout: cmp.Or(sb.Origin.Layout, product.Defaults.Layout),
	}
	if sb.Size.DiskMiB >= product.DiskMiB {
		return nil
	}
	if t.Owner == core.TeamTemplate {
		return core.Errorf(core.BadRequest, "a disk can grow but not shrink; with template %s, %s must be %s or more",
			t.Name, core.Field("disk_mib"), core.Amount("disk_mib", product.DiskMiB))
	}
	sb.Size.DiskMiB = min(product.DiskMiB+roomToWork, core.MaxSize.DiskMiB)
	return nil
}

// warmAndBringUp waits for a sandbox's template to be built and booted, and starts the sandbox.
// Chosen is the template as it was when the sandbox took its rules, or nil if an earlier server chose it.
func (s *Service) warmAndBringUp(ctx context.Context, sb *core.Edit, chosen *core.Template) error {
	t, err := s.templates.Built(ctx, sb.TeamID, cmp.Or(sb.Origin.TemplateID, core.BaseTemplate))
	if err != nil {
		return err
	}
	if chosen != nil {
		if err := checkSameRules(*chosen, t); err != nil {
			return err
		}
	}
	if err := fit(&sb.Sandbox, t); err != nil {
		return err
	}
	if err := s.templates.EnsureWarm(ctx, t, sb.Size); err != nil {
		return err
	}
	release, err := s.sandboxes.Admit(ctx, sb.By, sb.Sandbox)
	if err != nil {
		return err
	}
	defer release()
	return s.bringUpWarm(ctx, t, sb)
}

// checkSameRules keeps a build that is locked from running under the rules of the build before it.
func checkSameRules(chosen, now core.Template) error {
	if now.Owner != core.TeamTemplate || now.Network() == nil || reflect.DeepEqual(chosen.Network(), now.Network()) {
		return nil
	}
	return core.Errorf(core.Conflict, "template %s has just been rebuilt with other network rules; create again", now.Name)
}

// bringUpWarm starts a sandbox from a template's booted copy, whose start command may remember addresses.
func (s *Service) bringUpWarm(ctx context.Context, t core.Template, sb *core.Edit) error {
	if t.Network() != nil {
		book, err := s.templates.WarmAddressBook(ctx, t, sb.Size)
		if err != nil {
			return err
		}
		if err := s.db.AddressBooks.Save(ctx, sb.ID, book); err != nil {
			return err
		}
	}
	for _, number := range t.Ready.Product.Ports {
		if _, err := s.ports.Publish(ctx, sb.By, sb.ID, core.PortSpec{Number: number}); err != nil {
			return err
		}
	}
	source := sandbox.Source{Image: s.templates.WarmImage(t, sb.Size), Processes: recipe.StartProcess(t.Ready)}
	if sb.Origin.Repo.URL != "" {
		source.Furnish = s.repos.Clone
	}
	err := s.sandboxes.BringUp(ctx, source, sb)
	// A warm image holds nobody's work, so any failure is reason enough to make it again.
	if mayBeTheImage(ctx, err) {
		s.templates.DropWarm(t, sb.Size)
	}
	return err
}

// Progress says what a starting sandbox waits for.
func (s *Service) Progress(sb core.Sandbox) string {
	var progress string
	if sb.ParentID == "" {
		progress = s.templates.Progress(sb.Origin.TemplateID, sb.Size)
	}
	if repo := sb.Origin.Repo; progress == "" && repo.URL != "" && repo.Commit == "" {
		progress = "Cloning " + repo.URL
	}
	return cmp.Or(progress, "Starting the VM")
}
