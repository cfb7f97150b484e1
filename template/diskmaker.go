package template

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/internal/keyed"
	"emberbox/template/oci"
	"emberbox/template/recipe"
	"emberbox/vm"
	"emberbox/vm/store"
)

// workRoom is the free space that the system's own steps and agents get. Their disks stay small, to fit any sandbox.
const workRoom = core.GiB

// diskMaker makes a build's disk: first on the host, from an image or a parent, and then in a VM. It stores no rows.
type diskMaker struct {
	host     *vm.Host
	settings Building
	disks    *disks
	images   *images
	booter   *booter
	fetching keyed.Locks // by package
}

// make makes the disk of a template's latest build, and fills in that build's product.
func (m *diskMaker) make(ctx context.Context, t *core.Template, parent core.Template, log *buildLog) error {
	var err error
	if t.Spec.From != "" {
		err = m.fromImage(ctx, t, log)
	} else {
		err = m.fromParent(t, parent)
	}
	// Even a build that fails shows what it was to start, and under which rules.
	overrideProduct(&t.Latest.Product, t.Spec)
	if err != nil {
		return err
	}
	if len(t.Spec.Steps) > 0 || t.Spec.Agent != nil {
		if err := m.work(ctx, t, log); err != nil {
			return err
		}
	}
	return m.disks.measure(&t.Latest)
}

// overrideProduct replaces the commands and the rules that a product has inherited with those that its spec gives.
func overrideProduct(product *core.Product, spec core.BuildSpec) {
	if spec.StartCmd != "" {
		product.StartCmd = spec.StartCmd
		// These two belonged to the parent's start command.
		product.ReadyCmd = ""
		product.StartAs = core.Defaults{}
	}
	product.ReadyCmd = cmp.Or(spec.ReadyCmd, product.ReadyCmd)
	product.Network = cmp.Or(spec.Network, product.Network)
}

func (m *diskMaker) fromImage(ctx context.Context, t *core.Template, log *buildLog) error {
	puller := m.images.puller(ctx, t.TeamID)
	digest, err := puller.Resolve(ctx, t.Spec.From)
	if err != nil {
		return err
	}
	options := oci.DiskOptions{Limit: oci.MaxImageBytes, Spare: workRoom / 4}
	if t.Owner == core.TeamTemplate {
		options.Limit = min(options.Limit, t.Size.DiskBytes())
	}
	image, err := puller.Pull(ctx, t.Spec.From, digest, options.Limit, log.Say)
	if err != nil {
		return err
	}
	defaults := recipe.ImageDefaults(image.Config)
	t.Latest.Product = core.Product{Image: t.Spec.From, Digest: digest, Defaults: defaults}
	options.Files = recipe.Files(defaults)
	return m.host.Store.Put(store.Templates, t.Latest.ID, func(path string) error {
		return image.MakeDisk(ctx, path, options, log.Say)
	})
}

func (m *diskMaker) fromParent(t *core.Template, parent core.Template) error {
	least := parent.Ready.Product.DiskMiB
	if t.Owner == core.TeamTemplate && t.Size.DiskMiB < least {
		return core.Errorf(core.ImageTooLarge,
			"a disk can grow but not shrink, and %s has %d MiB; give disk_mib that or more", parent.Name, least)
	}
	t.Latest.Product = parent.Ready.Product
	return m.disks.keep(t.Latest.ID, m.disks.path(parent.Ready.ID))
}

// work does a template's steps, and adds its agent, in a VM. That VM's disk then replaces the build's.
func (m *diskMaker) work(ctx context.Context, t *core.Template, log *buildLog) error {
	build := &t.Latest
	if err := m.disks.measure(build); err != nil {
		return err
	}
	size := t.Size
	if t.Owner != core.TeamTemplate {
		size = core.DefaultSize
		size.DiskMiB = max(build.Product.DiskMiB, int((build.Product.Bytes+workRoom)/core.MiB))
	}
	log.Say("Booting a VM for the build")
	spec := bootSpecOf(*build, m.disks.path(build.ID), size)
	return m.inWorkshop(ctx, spec, build.Product.Defaults, log, func(w *recipe.Workshop, disk string) error {
		if err := w.Do(ctx, t.Spec.Steps); err != nil {
			return err
		}
		if t.Spec.Agent != nil {
			if err := m.addAgent(ctx, w, *t.Spec.Agent, build, log); err != nil {
				return err
			}
		}
		if err := w.Close(ctx); err != nil {
			return err
		}
		build.Product.Defaults = w.Defaults
		return m.disks.keep(build.ID, disk)
	})
}

// inWorkshop boots a VM for as long as work runs. Work also gets the path of that VM's disk.
func (m *diskMaker) inWorkshop(
	ctx context.Context, spec bootSpec, defaults core.Defaults, log *buildLog,
	work func(w *recipe.Workshop, disk string) error,
) error {
	machine, release, err := m.booter.boot(ctx, spec, log)
	if err != nil {
		return err
	}
	defer release()
	authorities := m.settings.HostAuthorities + "\n" + m.host.Trust
	workshop, err := recipe.Open(ctx, machine.Guest, log, defaults, authorities)
	if err == nil {
		err = work(workshop, m.host.Store.Path(store.Disks, machine.ID))
	}
	if core.CodeOf(err) == core.StorageFull {
		return core.Errorf(core.ImageTooLarge, "the template's disk is full; give disk_mib more than %d", spec.size.DiskMiB)
	}
	return err
}

func (m *diskMaker) addAgent(
	ctx context.Context, w *recipe.Workshop, agent core.AgentSpec, build *core.Build, log *buildLog,
) error {
	build.Product.Agent = agent
	// Adding an agent may change the default user and directory, but the start command keeps those that it had.
	if build.Product.StartAs.User == "" {
		build.Product.StartAs = core.Defaults{User: cmp.Or(w.Defaults.User, "0"), Dir: w.Defaults.Dir}
	}
	kind, _ := agents.Find(agent.Name) // the spec has been checked
	return w.AddAgent(ctx, kind, func(pkg agents.Package) (string, error) {
		return m.fetchPackage(ctx, pkg, build.ID, log)
	})
}

// fetchPackage returns the path of an agent's package, and gets it in a VM of its own if the host lacks it.
//
// Teams share the package: nothing of theirs is in that VM, and the package's digest is pinned. For the same reasons
// that VM is not under the template's rules, though its traffic is logged with the build's.
func (m *diskMaker) fetchPackage(ctx context.Context, pkg agents.Package, buildID string, log *buildLog) (string, error) {
	name := fmt.Sprintf("%.12x", sha256.Sum256([]byte(pkg.Integrity)))
	path := m.host.Store.Path(store.Packages, name)
	unlock, err := m.fetching.Acquire(ctx, name)
	if err != nil {
		return "", err
	}
	defer unlock()
	if m.host.Store.Touch(store.Packages, name) {
		return path, nil
	}
	log.Say("Fetching %s with npm, once for this server", pkg.Spec)
	release, err := m.host.AdmitBytes(ctx, recipe.MaxPackageBytes)
	if err != nil {
		return "", err
	}
	defer release()

	spec := bootSpec{disk: m.disks.base, size: core.DefaultSize, buildID: buildID}
	err = m.inWorkshop(ctx, spec, core.Defaults{}, log, func(w *recipe.Workshop, _ string) error {
		download := func(file *os.File) error { return w.Fetch(ctx, pkg, m.settings.NPMRegistry, file) }
		return m.host.Store.Put(store.Packages, name, func(path string) error {
			return store.Create(path, store.ReadOnly, download)
		})
	})
	return path, err
}
