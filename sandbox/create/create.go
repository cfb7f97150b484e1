// Package create makes sandboxes: from a template or an image, from a snapshot, or as forks of another sandbox.
//
// Every way ends alike. The new sandboxes are admitted, their rows are added as starting, and package sandbox
// brings them up from one image. A create that fails leaves nothing behind, unless its caller already has the
// sandbox's id. That sandbox is finished in the background, by this server or the next, or else marked as failed.
package create

import (
	"context"
	"errors"

	"emberbox/accounts"
	"emberbox/accounts/confine"
	"emberbox/agents"
	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
	"emberbox/internal/timing"
	"emberbox/sandbox"
	"emberbox/sandbox/files"
	"emberbox/sandbox/policy"
	"emberbox/sandbox/ports"
	"emberbox/sandbox/repo"
	"emberbox/sandbox/snapshot"
	"emberbox/template"
	"emberbox/vm/store"
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Accounts  *accounts.Service
	Store     *store.Store
	Jobs      *jobs.Runner
	Sandboxes *sandbox.Service
	Snapshots *snapshot.Service
	Policies  *policy.Service
	Templates *template.Service
	Repos     *repo.Service
	Ports     *ports.Service
}

// Service makes sandboxes on one host.
type Service struct {
	db        *db.DB
	accounts  *accounts.Service
	guard     confine.Guard
	files     files.Store
	jobs      *jobs.Runner
	sandboxes *sandbox.Service
	snapshots *snapshot.Service
	policies  *policy.Service
	templates *template.Service
	repos     *repo.Service
	ports     *ports.Service
}

// New returns the service.
func New(config Config) *Service {
	return &Service{
		db: config.DB, accounts: config.Accounts, guard: confine.New(config.DB), files: files.In(config.Store),
		jobs: config.Jobs, sandboxes: config.Sandboxes, snapshots: config.Snapshots, policies: config.Policies,
		templates: config.Templates, repos: config.Repos, ports: config.Ports,
	}
}

// Create makes a sandbox. With a key that the team has used, it returns that key's sandbox instead, active.
//
// The first sandbox of a size waits for a boot, the first of an image or an agent for a build, and one with a repository
// for its clone. With async such a sandbox is returned at once, as core.Starting.
// Otherwise a caller who gives up leaves nothing behind.
func (s *Service) Create(
	ctx context.Context, actor core.Actor, spec core.SandboxSpec, async bool,
) (sb core.Sandbox, created bool, err error) {
	if err := checkSpec(actor, &spec); err != nil {
		return sb, false, err
	}
	for {
		if spec.Key != nil {
			sb, err = s.reuse(ctx, actor, *spec.Key, async)
			if !core.IsNotFound(err) {
				return sb, false, err
			}
		}
		sb, err = s.create(ctx, actor, spec, async)
		if !errors.Is(err, db.ErrKeyTaken) {
			return sb, true, err
		}
	}
}

func checkSpec(actor core.Actor, spec *core.SandboxSpec) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	if err := spec.Clean(); err != nil {
		return err
	}
	if err := confine.CheckAccess(actor, spec.PreviewAccess); err != nil {
		return err
	}
	if spec.Agent != nil {
		return agents.Clean(spec.Agent)
	}
	return nil
}

// reuse returns the sandbox that holds a key. It is core.NotFound if there is none, or if the one that
// was starting never became active.
func (s *Service) reuse(ctx context.Context, actor core.Actor, key string, async bool) (core.Sandbox, error) {
	for {
		sb, err := s.db.Sandboxes.ByKey(ctx, actor.TeamID, key)
		if err != nil {
			return core.Sandbox{}, err
		}
		err = s.accounts.CheckReach(ctx, actor, sb.ID)
		switch {
		case core.IsNotFound(err):
			return core.Sandbox{}, core.Errorf(core.Conflict,
				"a sandbox that is not shared with this API key has the key %.80q; choose another", key)
		case err != nil:
			return core.Sandbox{}, err
		case sb.Status != core.Starting:
			return s.sandboxes.Activate(ctx, actor, sb.ID)
		case async && sb.ParentID == "" && sb.Node == s.sandboxes.Node():
			return s.promise(ctx, actor, sb.ID)
		}
		if _, err := s.sandboxes.WaitStarted(ctx, actor, sb.ID, 0); err != nil {
			return core.Sandbox{}, err
		}
	}
}

// promise makes a starting sandbox go on even if its creator gives up, since its id is about to be given out.
func (s *Service) promise(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	return s.sandboxes.ChangeAndGet(ctx, actor, id, func(ctx context.Context, sb *sandbox.Locked) error {
		if sb.Status != core.Starting {
			return nil
		}
		sb.ShouldRun = true
		return sb.Save(ctx)
	})
}

func (s *Service) create(ctx context.Context, actor core.Actor, spec core.SandboxSpec, async bool) (_ core.Sandbox, err error) {
	ctx, timed := timing.Operation(ctx, "create")
	defer timed(&err)
	sb := s.sandboxes.NewDraft(actor, "sandbox")
	sb.Metadata = spec.Metadata
	sb.Network = confine.Ceiling(actor)
	if spec.Name != nil {
		sb.Name = *spec.Name
	}
	if spec.Key != nil {
		sb.Key = *spec.Key
	}
	if spec.FromSnapshot != "" {
		err = s.fromSnapshot(ctx, sb, spec)
	} else {
		err = s.fromTemplate(ctx, sb, spec, async)
	}
	return sb.Sandbox, err
}
