package template

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/kballard/go-shellquote"

	"emberbox/core"
	"emberbox/sandbox/files"
	"emberbox/template/oci"
	"emberbox/template/recipe"
	"emberbox/vm/store"
)

// Snapshots is what templates need of a team's snapshots.
type Snapshots interface {
	// Find returns a snapshot that the actor may see, by its name or its id.
	Find(ctx context.Context, actor core.Actor, ref string) (core.Snapshot, error)
	// Fetch makes sure that this host has a snapshot's image.
	Fetch(ctx context.Context, snapshot core.Snapshot) error
}

// source is what a build starts from.
type source struct {
	// id is the same only for the same content.
	id string
	// place makes the build's first disk.
	place func() error
	// unpacks is set if that takes long enough for the disk to be worth a place in the step cache.
	unpacks bool
}

// sources finds what builds start from: images, Dockerfiles, other templates and snapshots.
type sources struct {
	disks       *disks
	images      *images
	dockerfiles *dockerfiles
	snapshots   Snapshots
}

// find returns a job's source, and gives the build's product all that follows from it.
func (s *sources) find(ctx context.Context, j *job) (source, error) {
	switch {
	case j.Spec.From != "":
		return s.fromRegistry(ctx, j)
	case j.Spec.Dockerfile != nil:
		return s.fromDockerfile(ctx, j)
	case j.Spec.FromSnapshot != "":
		return s.fromSnapshot(ctx, j)
	}
	return s.fromParent(j)
}

// imageLimit is how large a job's image may be.
func (j *job) imageLimit() int64 {
	if j.Owner == core.TeamTemplate {
		return min(oci.MaxImageBytes, j.Size.DiskBytes())
	}
	return oci.MaxImageBytes
}

func (s *sources) fromRegistry(ctx context.Context, j *job) (source, error) {
	puller := s.images.puller(ctx, j.TeamID)
	digest, err := puller.Resolve(ctx, j.Spec.From)
	if err != nil {
		return source{}, err
	}
	image, err := puller.Pull(ctx, j.Spec.From, digest, j.imageLimit(), j.log.Say)
	if err != nil {
		return source{}, err
	}
	return s.fromImage(ctx, j, image, digest)
}

func (s *sources) fromDockerfile(ctx context.Context, j *job) (source, error) {
	image, digest, err := s.dockerfiles.build(ctx, j)
	if err != nil {
		return source{}, err
	}
	return s.fromImage(ctx, j, image, digest)
}

func (s *sources) fromImage(ctx context.Context, j *job, image oci.Image, digest string) (source, error) {
	defaults := recipe.ImageDefaults(image.Config)
	j.Latest.Product = core.Product{Image: j.Spec.From, Digest: digest, Defaults: defaults}
	if j.Spec.UseEntrypoint {
		if len(image.Entrypoint) == 0 {
			return source{}, core.Errorf(core.StartFailed,
				"the image has no ENTRYPOINT or CMD; give it one, or give a start command instead")
		}
		j.Latest.Product.StartCmd = "exec " + shellquote.Join(image.Entrypoint...)
		j.Latest.Product.StartAs = core.Defaults{User: cmp.Or(image.User, "0"), Dir: cmp.Or(image.Dir, "/")}
	}
	options := oci.DiskOptions{Limit: j.imageLimit(), Spare: workRoom / 4, Files: recipe.Files(defaults)}
	unpack := func(path string) error { return image.MakeDisk(ctx, path, options, j.log.Say) }
	place := func() error { return s.disks.store.Put(store.Templates, j.Latest.ID, unpack) }
	return source{id: digest, place: place, unpacks: true}, nil
}

func (s *sources) fromParent(j *job) (source, error) {
	if err := j.checkDiskFits(j.parent.Name, j.parent.Ready.Product.DiskMiB); err != nil {
		return source{}, err
	}
	j.Latest.Product = j.parent.Ready.Product
	// The system's start commands need root, whoever a step becomes.
	if j.parent.Owner == core.SystemTemplate && j.Latest.Product.StartCmd != "" {
		j.Latest.Product.StartAs = core.Defaults{User: "0", Dir: "/"}
	}
	disk := s.disks.path(j.parent.Ready.ID)
	// The base template's build has always the same id, but each of its disks has a name of its own.
	return source{id: filepath.Base(disk), place: func() error { return s.disks.keep(j.Latest.ID, disk) }}, nil
}

func (j *job) checkDiskFits(sourceName string, leastMiB int) error {
	if j.Owner == core.TeamTemplate && j.Size.DiskMiB < leastMiB {
		return core.Errorf(core.ImageTooLarge,
			"a disk can grow but not shrink, and %s has %d MiB; give the template that much disk or more", sourceName, leastMiB)
	}
	return nil
}

func (s *sources) fromSnapshot(ctx context.Context, j *job) (source, error) {
	gone := core.Errorf(core.BuildFailed, "snapshot %s has been deleted; give the template another source", j.Spec.FromSnapshot)
	snapshot, err := s.snapshots.Find(ctx, core.Server(j.TeamID, core.ByHost), j.Spec.FromSnapshot)
	if core.IsNotFound(err) {
		return source{}, gone
	}
	if err != nil {
		return source{}, err
	}
	if err := j.checkDiskFits("the snapshot", snapshot.Size.DiskMiB); err != nil {
		return source{}, err
	}
	j.log.Say("Starting from snapshot %s", cmp.Or(snapshot.Name, snapshot.ID))
	j.Latest.Product = productOf(snapshot)
	place := func() error {
		if err := s.snapshots.Fetch(ctx, snapshot); err != nil {
			return err
		}
		err := s.disks.keep(j.Latest.ID, s.disks.store.ImageDisk(files.SnapshotImage(snapshot.ID)))
		if errors.Is(err, fs.ErrNotExist) {
			return gone
		}
		return err
	}
	return source{id: snapshot.ID, place: place}, nil
}

// productOf returns what a template takes over from a snapshot. Its variables are on its disk, and are read later.
func productOf(snapshot core.Snapshot) core.Product {
	origin := snapshot.Origin
	product := core.Product{
		Image:    origin.Image,
		Defaults: core.Defaults{User: origin.User, Dir: cmp.Or(origin.Repo.Dir, origin.Dir), Layout: origin.Layout},
		Agent:    snapshot.Agent.Spec,
		Network:  rulesOrNil(snapshot.Network),
	}
	for _, process := range snapshot.Processes {
		if process.Name == recipe.StartName {
			product.StartCmd = core.CommandLine(process.Command.Argv)
			product.StartAs = core.Defaults{User: process.Command.User, Dir: process.Command.Dir}
		}
	}
	return product
}

// rulesOrNil returns nil for an open network.
func rulesOrNil(network core.Network) *core.Network {
	if len(network.AllowOut)+len(network.DenyOut) == 0 {
		return nil
	}
	return &network
}
