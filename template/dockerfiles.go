package template

import (
	"context"
	"strings"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/sandbox/files"
	"emberbox/template/buildkit"
	"emberbox/template/oci"
	"emberbox/vm"
	"emberbox/vm/store"
)

// leastBuilder is the size of the VM in which BuildKit runs, unless the template has more CPUs or memory.
// Its disk is also the bound on a team's cache, with all that one build adds to it.
var leastBuilder = core.Size{VCPU: 2, MemoryMiB: 2048, DiskMiB: 32768}

// dockerfiles builds Dockerfiles into OCI images, in builder VMs.
//
// A team has one builder on a host, and so has each restricted key. Between builds it is saved, with BuildKit running
// and its cache on the disk. It is named as a warm image, and so is collected as one.
type dockerfiles struct {
	store  files.Store
	disks  *disks
	images *images
	booter *booter
	// stem begins the names of the images that this server can use.
	stem string
	// using is held, by the saved builder's name, for a whole build. Two at once would each lose the other's cache.
	using keyed.Locks
}

// build returns the image of a job's Dockerfile, which the team's cache then has, and its digest.
func (d *dockerfiles) build(ctx context.Context, j *job) (image oci.Image, digest string, err error) {
	request, err := requestOf(j)
	if err != nil {
		return image, "", err
	}
	name := strings.Join([]string{d.stem + j.TeamID, "builder", j.Spec.CacheOf, j.parent.Ready.ID}, "-")
	if d.using.Busy(name) {
		j.log.Say("Waiting for the team's other Dockerfile")
	}
	unlock, err := d.using.Acquire(ctx, name)
	if err != nil {
		return image, "", err
	}
	defer unlock()

	registry := buildkit.NewRegistry(d.images.layers(j.TeamID), func(ctx context.Context, reference string) (string, error) {
		return d.images.pull(ctx, j.TeamID, reference, j.log)
	})
	machine, release, err := d.start(ctx, j, name, registry)
	if err != nil {
		return image, "", err
	}
	defer release()
	builder := buildkit.Builder{Guest: machine.Guest, Registry: registry, Log: j.log}
	if err := builder.Start(ctx); err != nil {
		d.forgetUnlessCutShort(ctx, name)
		return image, "", err
	}
	digest, err = builder.Build(ctx, request)
	if err == nil {
		j.log.Say("Taking the image from the builder")
		image, err = builder.Import(ctx, digest, j.imageLimit())
	}
	// The steps before a failed one are worth keeping too.
	if saveErr := d.save(ctx, name, machine, builder, image); saveErr != nil {
		jobs.LogFailure(saveErr, "save a team's builder", "template", j.ID)
		d.forgetUnlessCutShort(ctx, name)
	}
	return image, digest, err
}

func requestOf(j *job) (buildkit.Request, error) {
	request := buildkit.Request{Dockerfile: *j.Spec.Dockerfile, NoCache: j.Latest.NoCache, Secrets: map[string]string{}}
	for _, binding := range j.secrets.Bindings {
		request.Secrets[binding.EnvKey] = binding.StandIn
	}
	if j.context == nil {
		return request, nil
	}
	selected, err := j.context.Select(request.Dockerfile.Dir)
	request.Files = &selected
	return request, err
}

// start restores the saved builder. One that is too small, or does not restore, is booted from its disk,
// and with none, a new one is booted from the template that has Docker.
func (d *dockerfiles) start(
	ctx context.Context, j *job, name string, registry *buildkit.Registry,
) (machine *vm.Machine, release func(), err error) {
	size := leastBuilder
	size.VCPU = max(size.VCPU, j.Size.VCPU)
	size.MemoryMiB = max(size.MemoryMiB, j.Size.MemoryMiB)
	spec := bootSpec{
		disk: d.disks.path(j.parent.Ready.ID), size: size, buildID: j.Latest.ID,
		secrets: j.secrets, trustsHost: true, divert: registry.Divert,
	}
	if j.Spec.Network != nil {
		spec.network = *j.Spec.Network
	}
	if !d.store.Touch(store.Images, name) {
		j.log.Say("Booting a builder, with an empty cache")
		return d.booter.boot(ctx, spec, j.log)
	}
	saved, err := d.store.Image(name)
	if err == nil && saved.Size.VCPU >= size.VCPU && saved.Size.MemoryMiB >= size.MemoryMiB {
		j.log.Say("Waking the builder")
		restored := spec
		restored.image = name
		machine, release, err = d.booter.boot(ctx, restored, j.log)
		if core.CodeOf(err) != core.BootFailed {
			return machine, release, err
		}
	}
	j.log.Say("Booting the builder with %s", size)
	spec.disk = d.store.ImageDisk(name)
	machine, release, err = d.booter.boot(ctx, spec, j.log)
	if core.CodeOf(err) == core.BootFailed {
		d.forgetUnlessCutShort(ctx, name)
	}
	return machine, release, err
}

// save replaces the saved builder. A build that was cut short leaves the older one.
func (d *dockerfiles) save(ctx context.Context, name string, machine *vm.Machine, builder buildkit.Builder, last oci.Image) error {
	if err := builder.Tidy(ctx, last); err != nil {
		return err
	}
	d.store.Discard(store.Images, name)
	return machine.Suspend(ctx, name)
}

// forgetUnlessCutShort removes a saved builder that has failed, so that the next build has a sound one.
func (d *dockerfiles) forgetUnlessCutShort(ctx context.Context, name string) {
	if ctx.Err() == nil {
		d.store.Discard(store.Images, name)
	}
}
