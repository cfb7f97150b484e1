// Package template owns the disks that sandboxes start from: their rows, their builds, and their warm images.
//
// A template is the team's own, the system's, or a cached one, which the server makes for a create that names an
// image, adds an agent or brings a spec. A build makes a template's disk, from an OCI image, a Dockerfile, another
// template or a snapshot. A warm image is that disk booted and saved, once for each team and size, so that a create
// only has to restore it.
//
// No sandbox or snapshot depends on anything here once it has started, so whatever is unused can be removed and made
// again. The package works on its own host alone. In a fleet, the caller brings a request to the right node first.
//
// One lock, the templates' lock, is held in the whole fleet from reading a template's row until it has been written.
// A build holds it only to store its status.
package template

import (
	"context"
	"errors"
	"time"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/sandbox/files"
	"emberbox/sandbox/quota"
	"emberbox/secrets/keyring"
	"emberbox/template/oci"
	"emberbox/template/stepcache"
	"emberbox/vm"
)

// Config is what a Service works with.
type Config struct {
	DB *db.DB
	// Host must have its Trust set, since warm images depend on that.
	Host      *vm.Host
	Egress    *egress.Egress
	Secrets   *keyring.Service
	Snapshots Snapshots
	Feed      *history.Feed
	Jobs      *jobs.Runner
	// BaseDisk is the path, in the store, of the base template's disk.
	BaseDisk string
	Building Building
	// Peers is Alone on one machine.
	Peers Peers
}

// Building is the operator's settings for templates.
type Building struct {
	Mirrors     oci.Mirrors
	NPMRegistry string
	// HostAuthorities are the host's own certificate authorities, in PEM, which builds trust too.
	HostAuthorities string
	// KeepUnused is how long cached templates, layers and warm images outlast their last use.
	KeepUnused time.Duration
}

// Service is how front ends and other services use templates. It checks a caller's rights, and its parts do the work.
type Service struct {
	db    *db.DB
	guard confine.Guard
	feed  *history.Feed
	jobs  *jobs.Runner
	peers Peers

	specs     *specs
	catalog   *catalog
	disks     *disks
	images    *images
	logs      *logs
	warmer    *warmer
	builder   *builder
	collector *collector
}

// New returns a Service. Nothing runs in the background until Run, or until a caller starts a build or a boot.
func New(config Config) *Service {
	store := files.In(config.Host.Store)
	disks := &disks{store: store, jobs: config.Jobs, peers: config.Peers, base: config.BaseDisk}
	catalog := &catalog{db: config.DB, feed: config.Feed, disks: disks, baseBuild: disks.baseBuild()}
	images := &images{
		db: config.DB, host: config.Host, egress: config.Egress, secrets: config.Secrets, mirrors: config.Building.Mirrors,
	}
	logs := &logs{store: store, jobs: config.Jobs, feed: config.Feed, progress: map[string]string{}}
	booter := &booter{db: config.DB, host: config.Host, egress: config.Egress, hostAuthorities: config.Building.HostAuthorities}
	warmer := &warmer{
		store: store, jobs: config.Jobs, disks: disks, logs: logs, booter: booter,
		stem: warmStem(config.Host, config.BaseDisk),
	}
	dockerfiles := &dockerfiles{store: store, disks: disks, images: images, booter: booter, stem: warmer.stem}
	maker := &diskMaker{
		secrets: config.Secrets, disks: disks, images: images, booter: booter, cache: stepcache.Cache{Store: store},
		sources: &sources{disks: disks, images: images, dockerfiles: dockerfiles, snapshots: config.Snapshots},
		packages: &packages{
			host: config.Host, booter: booter, baseDisk: config.BaseDisk, npmRegistry: config.Building.NPMRegistry,
		},
	}
	builder := &builder{
		db: config.DB, host: config.Host, feed: config.Feed, jobs: config.Jobs, peers: config.Peers, node: store.InstallID,
		catalog: catalog, disks: disks, logs: logs, maker: maker, warmer: warmer,
		open: map[string]*openBuild{},
	}
	collector := &collector{
		db: config.DB, store: store, jobs: config.Jobs, peers: config.Peers,
		catalog: catalog, disks: disks, images: images, keepUnused: config.Building.KeepUnused,
	}
	s := &Service{
		db: config.DB, guard: confine.New(config.DB), feed: config.Feed, jobs: config.Jobs, peers: config.Peers,
		catalog: catalog, disks: disks, images: images, logs: logs, warmer: warmer, builder: builder, collector: collector,
	}
	s.specs = &specs{
		guard: s.guard, quotas: quota.New(config.DB), secrets: config.Secrets, images: images,
		snapshots: config.Snapshots, get: s.Get,
	}
	return s
}

// Recover clears what the last server on this host left: it fails the builds that were open, and removes the warm
// images that this server cannot use. Call it once, before the service is used.
func (s *Service) Recover(ctx context.Context) error {
	imagesErr := s.warmer.removeOutdated()
	buildsErr := s.builder.failOpen(ctx, s.builder.node)
	return errors.Join(imagesErr, buildsErr)
}

// Run starts to collect what is unused, in the background, until the server stops.
func (s *Service) Run() {
	s.jobs.Go(s.collector.run)
}

// BaseDisk returns the path of the base template's disk.
func (s *Service) BaseDisk() string {
	return s.disks.base
}

// DropDisk removes this host's copy of a build's disk, and the warm images that were made from it.
// A build uses its parent's disk long after it has touched it, so ask HasOpenBuilds first.
func (s *Service) DropDisk(buildID string) {
	s.disks.drop(buildID)
}

// Built returns a team's template once this host has its disk, and builds it if need be. It checks no rights.
// Callers share one build, which goes on if they give up.
func (s *Service) Built(ctx context.Context, teamID, ref string) (core.Template, error) {
	return s.builder.built(ctx, teamID, ref)
}
