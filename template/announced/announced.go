// Package announced starts builds whose clients first say what they will build, then upload its files in parts,
// and give its spec last.
//
// Announcements and the names of parts are kept only in memory. So all of a team's calls must reach one host,
// and after a restart a client is told to begin again.
package announced

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/golang-lru/v2"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/template"
	"emberbox/template/tags"
)

// maxRemembered bounds the announcements, and also the parts. The least recently used go first.
const maxRemembered = 20_000

// Config is what a Service works with.
type Config struct {
	Jobs      *jobs.Runner
	Templates *template.Service
	Tags      *tags.Service
}

// Service has one host's announced builds.
type Service struct {
	config Config
	builds *lru.Cache[owned, *build] // by team and id
	parts  *lru.Cache[owned, string] // digests, by the uploader's grant and their name for the part
}

type owned struct{ owner, name string }

// New returns the service.
func New(config Config) *Service {
	// Only a size below 1 fails.
	builds, _ := lru.New[owned, *build](maxRemembered)
	parts, _ := lru.New[owned, string](maxRemembered)
	return &Service{config: config, builds: builds, parts: parts}
}

// Announcement is what a client says of a build before it has the spec.
type Announcement struct {
	// Names has the template that is built, and then the tags that are copied from it.
	Names []string
	Size  core.SizeRequest
}

type build struct {
	Announcement

	mu sync.Mutex
	// started is the real build. It has another id if the same spec was being built already.
	started core.Build
	// ended is set once the build has ended and has its tags, or failure says why not.
	ended   bool
	failure error
	read    logPlace
}

// Announce returns the id that a build will have.
func (s *Service) Announce(actor core.Actor, announcement Announcement) (id string, err error) {
	if err := confine.CheckImages(actor); err != nil {
		return "", err
	}
	if _, err := announcement.Size.Over(core.DefaultSize); err != nil {
		return "", err
	}
	id = uuid.NewString()
	s.builds.Add(owned{actor.TeamID, id}, &build{Announcement: announcement})
	return id, nil
}

// Find returns what was announced of a build.
func (s *Service) Find(actor core.Actor, id string) (Announcement, error) {
	b, err := s.find(actor, id)
	if err != nil {
		return Announcement{}, err
	}
	return b.Announcement, nil
}

func (s *Service) find(actor core.Actor, id string) (*build, error) {
	b, ok := s.builds.Get(owned{actor.TeamID, core.CleanID(id)})
	if !ok {
		return nil, core.Errorf(core.NotFound, "build %.40q was not found; if the server has restarted since, build again", id)
	}
	return b, nil
}

// PutPart stores a tar archive under the actor's own name for it. Nobody else's name can replace it.
func (s *Service) PutPart(ctx context.Context, actor core.Actor, name string, archive io.Reader) error {
	digest, err := s.config.Templates.PutContext(ctx, actor, archive)
	if err == nil {
		s.parts.Add(owned{actor.Grant(), name}, digest)
	}
	return err
}

// Part returns the digest of an archive that the actor has stored, or core.NotFound.
func (s *Service) Part(ctx context.Context, actor core.Actor, name string) (digest string, err error) {
	digest, _ = s.parts.Get(owned{actor.Grant(), name})
	return digest, s.config.Templates.HasLayer(ctx, actor, digest)
}

// Start starts an announced build. Asked again, it does nothing.
func (s *Service) Start(ctx context.Context, actor core.Actor, id string, spec core.TemplateSpec) error {
	b, err := s.find(actor, id)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.started.ID != "" {
		return nil
	}
	spec.Name = b.Names[0]
	spec.BuildID = core.CleanID(id)
	t, err := s.config.Templates.CreateOrRebuild(ctx, actor, spec)
	if err != nil {
		return err
	}
	b.started = t.Latest
	s.config.Jobs.Go(func() { b.end(s.finish(actor, t, b.Names)) })
	return nil
}

// tagLimit bounds the wait for a build and its tags. A build has a shorter limit of its own.
const tagLimit = 24 * time.Hour

func (s *Service) finish(actor core.Actor, t core.Template, names []string) error {
	ctx, cancel := context.WithTimeout(s.config.Jobs.Life, tagLimit)
	defer cancel()
	if err := s.config.Templates.AwaitBuild(ctx, t.Latest); err != nil {
		return err
	}
	return s.config.Tags.Assign(ctx, actor, t, names)
}

func (b *build) end(failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ended = true
	b.failure = failure
}
