package template

import (
	"os"
	"path/filepath"
	"strings"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/sandbox/files"
	"emberbox/vm/image"
	"emberbox/vm/store"
)

// baseBuildID stands for the build of the base template, which setup makes.
const baseBuildID = "base"

// disks are the builds' disks on this host.
type disks struct {
	store files.Store
	jobs  *jobs.Runner
	peers Peers
	base  string // the path of the base template's disk
}

// baseBuild describes the base template's disk as a build that ended when that disk was installed.
func (d *disks) baseBuild() core.Build {
	name := filepath.Base(d.base)
	return core.Build{
		ID:      baseBuildID,
		Status:  core.BuildReady,
		EndedAt: d.store.Touched(store.Shared, name),
		Product: core.Product{
			Defaults: image.BaseDefaults, DiskMiB: core.MinSize.DiskMiB, Bytes: d.store.Bytes(store.Shared, name),
		},
	}
}

func (d *disks) path(buildID string) string {
	if buildID == baseBuildID {
		return d.base
	}
	return d.store.Path(store.Templates, buildID)
}

// touch reports whether this host has the disk of a template's ready build, and counts as a use of that disk.
func (d *disks) touch(t core.Template) bool {
	switch t.Ready.ID {
	case "":
		return false
	case baseBuildID:
		return true
	}
	return d.store.Touch(store.Templates, t.Ready.ID)
}

// keep makes a clone of a file the disk of a build.
func (d *disks) keep(buildID, from string) error {
	return d.store.Put(store.Templates, buildID, func(path string) error {
		return store.Clone(from, path, store.ReadOnly)
	})
}

// measure notes, in a build's product, how large its disk is and how much of that is in use.
func (d *disks) measure(b *core.Build) error {
	info, err := os.Stat(d.path(b.ID))
	if err != nil {
		return err
	}
	b.Product.DiskMiB = int(info.Size() / core.MiB)
	b.Product.Bytes = d.store.Bytes(store.Templates, b.ID)
	return nil
}

// drop removes a build's disk, and the warm images that were made from it.
func (d *disks) drop(buildID string) {
	d.store.Discard(store.Templates, buildID)
	err := d.peers.ForgetCopy(d.jobs.Life, buildID)
	jobs.LogFailure(err, "forget a template's copy")

	images, err := d.store.Names(store.Images)
	jobs.LogFailure(err, "list the images")
	for _, name := range images {
		if strings.HasPrefix(name, files.WarmPrefix) && strings.Contains(name, buildID) {
			d.store.Discard(store.Images, name)
		}
	}
}
