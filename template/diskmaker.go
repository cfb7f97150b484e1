package template

import (
	"cmp"
	"context"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/secrets/keyring"
	"emberbox/template/buildcontext"
	"emberbox/template/buildsecrets"
	"emberbox/template/recipe"
	"emberbox/template/stepcache"
)

// workRoom is the free space that the system's own steps and agents get. Their disks stay small, to fit any sandbox.
const workRoom = core.GiB

// diskMaker makes a build's disk: first on the host, from its source, and then in a VM. It stores no rows.
type diskMaker struct {
	secrets  *keyring.Service
	disks    *disks
	images   *images
	sources  *sources
	booter   *booter
	packages *packages
	cache    stepcache.Cache
}

// job is a template's latest build, while its disk is being made.
type job struct {
	*core.Template
	// parent is the template that it starts from, or that builds its Dockerfile.
	parent  core.Template
	log     *buildLog
	secrets buildsecrets.Set
	context *buildcontext.Context
	// copies has the files of each copy step, by the step's index.
	copies map[int]buildcontext.Selection
}

// make makes the disk of a template's latest build, and fills in that build's product.
func (m *diskMaker) make(ctx context.Context, t *core.Template, parent core.Template, log *buildLog) error {
	j := &job{Template: t, parent: parent, log: log, context: buildcontext.Empty()}
	var from source
	err := m.prepare(ctx, j)
	if err == nil {
		from, err = m.sources.find(ctx, j)
	}
	// Even a build that fails shows what it was to start, and under which rules.
	overrideProduct(&t.Latest.Product, t.Spec)
	t.Latest.Product.Defaults.Layout = layoutOf(*t)
	if err != nil {
		return err
	}
	t.Latest.Stages = j.stageNames(from)
	done, err := m.placeDisk(j, from)
	if err != nil {
		return err
	}
	if j.needsVM() {
		if err := m.work(ctx, j, done); err != nil {
			return err
		}
	}
	return m.disks.measure(&t.Latest)
}

// prepare finds a job's secrets and files, so that a mistake in either ends the build before any work.
func (m *diskMaker) prepare(ctx context.Context, j *job) (err error) {
	// Whoever gave the spec was allowed these secrets.
	j.secrets, err = buildsecrets.Bind(ctx, m.secrets, core.Server(j.TeamID, core.ByHost), j.Spec.Secrets)
	if err != nil || j.Spec.Context == "" {
		return err
	}
	j.context, err = buildcontext.Open(ctx, m.images.archive(j.TeamID, j.Spec.Context))
	if err != nil {
		return err
	}
	j.copies = map[int]buildcontext.Selection{}
	for i, step := range j.Spec.Steps {
		if step.Copy == nil {
			continue
		}
		j.copies[i], err = j.context.Select(step.Copy.From)
		if err != nil {
			return core.Errorf(core.StepFailed, "step %d: %v", i+1, err)
		}
	}
	return nil
}

// layoutOf returns the layout of a template's latest build, which has its source's so far.
// A team's template keeps the layout that its steps were written for, until its spec names another.
func layoutOf(t core.Template) core.Layout {
	layout := t.Latest.Product.Defaults.Layout
	if t.Owner == core.TeamTemplate && t.Ready.ID != "" {
		layout = t.Ready.Product.Defaults.Layout
	}
	return cmp.Or(t.Spec.Layout, layout, core.SuperserveLayout)
}

// overrideProduct replaces the commands, ports and rules that a product has inherited with those that its spec gives.
func overrideProduct(product *core.Product, spec core.BuildSpec) {
	if spec.StartCmd != "" {
		product.StartCmd = spec.StartCmd
		// These two belonged to the parent's start command.
		product.ReadyCmd = ""
		product.StartAs = core.Defaults{}
	}
	if len(spec.Ports) > 0 {
		product.Ports = spec.Ports
	}
	product.ReadyCmd = cmp.Or(spec.ReadyCmd, product.ReadyCmd)
	product.Network = cmp.Or(spec.Network, product.Network)
}

// stageNames returns the name of the source's stage, and then that of the stage after each step.
func (j *job) stageNames(from source) []string {
	// A disk cannot shrink, so its size is part of a stage.
	name := stepcache.Name(j.TeamID, j.Spec.CacheOf, j.Owner, j.Size.DiskMiB,
		recipe.Version(core.BuildSpec{}), j.Latest.Product.Defaults.Layout, from.id)
	names := []string{name}
	// What a step made with a secret, or under other rules, must not reach a build that lacks them.
	standIns, _ := j.secrets.StandIns()
	for i, step := range j.Spec.Steps {
		var files string
		if step.Copy != nil {
			files = j.copies[i].Digest()
		}
		name = stepcache.Name(name, step, files, standIns, j.Latest.Product.Network)
		names = append(names, name)
	}
	return names
}

// placeDisk gives a build its first disk: the cache's latest stage, or else the source's.
// It returns how many steps that disk has behind it.
func (m *diskMaker) placeDisk(j *job, from source) (done int, err error) {
	build := &j.Latest
	// If this build fails, the next must not take a later stage from before it.
	if build.NoCache {
		m.cache.Remove(build.Stages...)
	}
	if stage, index := m.cache.Last(build.Stages); index >= 0 {
		build.Product.Defaults = stage.Defaults
		for i := range index {
			j.log.Say("%s (cached)", recipe.Announce(j.Spec.Steps, i))
		}
		return index, m.disks.keep(build.ID, stage.Disk)
	}
	if err := from.place(); err != nil {
		return 0, err
	}
	if from.unpacks {
		m.keepStage(build.Stages[0], m.disks.path(build.ID), build.Product.Defaults)
	}
	return 0, nil
}

// keepStage only logs a failure, since a build is whole without the cache.
func (m *diskMaker) keepStage(name, disk string, defaults core.Defaults) {
	err := m.cache.Put(name, stepcache.Stage{Disk: disk, Defaults: defaults})
	jobs.LogFailure(err, "add to the step cache")
}

func (j *job) needsVM() bool {
	return len(j.Spec.Steps) > 0 || j.Spec.Agent != nil || len(j.Spec.Secrets) > 0 || j.Spec.FromSnapshot != ""
}

// workSize is the size of the VM that does a job's steps. The job's disk must have been measured.
func (j *job) workSize() core.Size {
	if j.Owner == core.TeamTemplate {
		return j.Size
	}
	product := j.Latest.Product
	size := core.DefaultSize
	size.DiskMiB = max(product.DiskMiB, int((product.Bytes+workRoom)/core.MiB))
	// The steps of a create's own spec get as much room as those of a team's template.
	if j.Owner == core.CachedTemplate && len(j.Spec.Steps) > 0 {
		size.DiskMiB = max(size.DiskMiB, j.Size.DiskMiB)
	}
	return size
}

// work does the steps that are left, and adds the agent, in a VM. That VM's disk then replaces the build's.
func (m *diskMaker) work(ctx context.Context, j *job, done int) error {
	build := &j.Latest
	if err := m.disks.measure(build); err != nil {
		return err
	}
	j.log.Say("Booting a VM for the build")
	spec := bootSpecOf(*build, m.disks.path(build.ID), j.workSize())
	spec.secrets = j.secrets
	return m.booter.inWorkshop(ctx, spec, build.Product.Defaults, j.log, func(w *recipe.Workshop, disk string) error {
		if j.Spec.FromSnapshot != "" && done == 0 {
			if err := w.TakeDisksVariables(ctx); err != nil {
				return err
			}
		}
		w.StandIns = j.secrets.Env()
		if err := m.doSteps(ctx, j, w, disk, done); err != nil {
			return err
		}
		if err := m.addAgent(ctx, j, w); err != nil {
			return err
		}
		standIns, since := j.secrets.StandIns()
		if err := w.Scrub(ctx, standIns, since); err != nil {
			return err
		}
		if err := w.Close(ctx); err != nil {
			return err
		}
		build.Product.Defaults = w.Defaults
		return m.disks.keep(build.ID, disk)
	})
}

// doSteps does the steps from an index on, and keeps a stage after each.
func (m *diskMaker) doSteps(ctx context.Context, j *job, w *recipe.Workshop, disk string, first int) error {
	for i := first; i < len(j.Spec.Steps); i++ {
		j.log.Say("%s", recipe.Announce(j.Spec.Steps, i))
		if err := w.Do(ctx, i, j.Spec.Steps[i], j.copies[i]); err != nil {
			return err
		}
		settled, err := w.Settle(ctx)
		if err != nil {
			return err
		}
		if settled {
			m.keepStage(j.Latest.Stages[i+1], disk, w.Defaults)
		} else {
			j.log.Say("Step %d is not cached, since a program is still running that later steps may need", i+1)
		}
	}
	return nil
}

func (m *diskMaker) addAgent(ctx context.Context, j *job, w *recipe.Workshop) error {
	if j.Spec.Agent == nil {
		return nil
	}
	product := &j.Latest.Product
	product.Agent = *j.Spec.Agent
	// Adding an agent may change the default user and directory, but the start command keeps those that it had.
	if product.StartAs.User == "" {
		product.StartAs = core.Defaults{User: cmp.Or(w.Defaults.User, "0"), Dir: w.Defaults.Dir}
	}
	kind, _ := agents.Find(product.Agent.Name) // the spec has been checked
	return w.AddAgent(ctx, kind, func(pkg agents.Package) (string, error) {
		return m.packages.fetch(ctx, pkg, j.Latest.ID, j.log)
	})
}
