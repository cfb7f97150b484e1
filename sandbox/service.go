// Package sandbox is the only owner of changes to sandboxes, their snapshots, templates and runs.
//
// Every front end calls the same methods, and the checks of team and role live
// here. Changes to one sandbox take turns under its lock. The database holds
// intent and is written first; Start compares it with what runs and what is stored,
// and finishes or undoes whatever a dead server left half done. Once a change has
// touched a VM it runs to its end, whether or not its caller waits.
package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/internal/timing"
	"emberbox/secrets/vault"
	"emberbox/vm"
	"emberbox/vm/guest"
	"emberbox/vm/store"
)

// Config is what a Service works with.
type Config struct {
	DB       *db.DB
	Accounts *accounts.Service
	Host     *vm.Host
	// BaseDisk is the path, in the store, of the base template's disk.
	BaseDisk string
	Vault    *vault.Vault
	Egress   egress.Settings
	Building Building
}

// Service runs the sandboxes of one host.
type Service struct {
	db       *db.DB
	accounts *accounts.Service
	host     *vm.Host
	store    *store.Store
	vault    *vault.Vault
	egress   *egress.Egress
	tokenKey []byte
	building Building
	// generation starts the names of the warm images that this server can use.
	generation string

	baseDisk    string
	baseBytes   int64
	installedAt time.Time

	life       context.Context // done when the server stops
	background sync.WaitGroup
	locks      locks
	doors      doors
	warming    singleflight.Group
	draining   atomic.Bool
	quotas     quotas
	builds     builds

	changes   signals // by sandbox
	outputs   signals // by log
	anyChange signal

	// policies is held from reading a sandbox's rules and keys until its gateway has them, so the last reading wins.
	policies sync.Mutex
	gateways map[string]*stint

	mu       sync.Mutex
	stints   map[string]*stint
	progress map[string]string // of builds and boots, by template
	holders  map[string]int    // callers who are using a sandbox or a terminal
	// unwanted are commands whose callers left while their sandbox was paused.
	unwanted map[string][]*guest.Command
}

// guestLimit bounds a call to a guest that the service makes for itself, perhaps under a sandbox's lock.
const guestLimit = time.Minute

// Start recovers from however the last server ended, and serves until life is done.
func Start(life context.Context, config Config) (*Service, error) {
	s := &Service{
		db: config.DB, accounts: config.Accounts, host: config.Host, store: config.Host.Store, baseDisk: config.BaseDisk, vault: config.Vault, gateways: map[string]*stint{},
		life: life, stints: map[string]*stint{}, progress: map[string]string{}, holders: map[string]int{}, unwanted: map[string][]*guest.Command{},
	}
	s.quotas.claims, s.accounts.OnEvent = map[*core.Sandbox]core.Sandbox{}, s.anyChange.fire
	s.building, s.builds.open = config.Building, map[string]*openBuild{}
	s.baseBytes, s.installedAt = s.store.Bytes(store.Shared, filepath.Base(s.baseDisk)), s.store.Touched(store.Shared, filepath.Base(s.baseDisk))
	var err error
	if s.tokenKey, err = s.vault.Ensure(life, "token-key", func() ([]byte, error) { return []byte(rand.Text() + rand.Text()), nil }); err != nil {
		return nil, err
	}
	if s.egress, err = egress.New(life, config.Egress, s.db, s.vault); err != nil {
		return nil, err
	}
	s.host.Trust = s.egress.Trust()
	s.generation = s.warmGeneration()
	if err := s.loadDoors(life); err != nil {
		return nil, err
	}
	if err := s.recover(context.WithoutCancel(life)); err != nil {
		return nil, err
	}
	s.background.Go(s.guardReserve)
	s.background.Go(s.runTimers)
	s.background.Go(s.collectUnused)
	s.background.Go(func() { s.accounts.Run(life) })
	s.background.Go(func() { s.egress.Log.Run(life) })
	return s, nil
}

// Wait returns when the service's own work has ended, after its life is done.
func (s *Service) Wait() {
	s.background.Wait()
	s.flushNetworkLog()
}

// Sandbox returns one of the actor's sandboxes. It never wakes it.
func (s *Service) Sandbox(ctx context.Context, actor core.Actor, id string) (core.Sandbox, error) {
	sb, err := s.db.Sandbox(ctx, actor.TeamID, id)
	if err == nil && sb.Status == core.Deleted {
		return core.Sandbox{}, core.Errorf(core.NotFound, "sandbox %s has been deleted", id)
	}
	s.addProgress(&sb)
	return sb, err
}

// Sandboxes returns a page of the actor's sandboxes, and how many match in all.
func (s *Service) Sandboxes(ctx context.Context, actor core.Actor, filter core.SandboxFilter) ([]core.Sandbox, int, error) {
	sandboxes, total, err := s.db.Sandboxes(ctx, actor.TeamID, filter)
	for i := range sandboxes {
		s.addProgress(&sandboxes[i])
	}
	return sandboxes, total, err
}

// Delete ends a sandbox, in any status. Its snapshots and forks stay.
func (s *Service) Delete(ctx context.Context, actor core.Actor, id string) error {
	return s.change(ctx, actor, id, s.delete)
}

func (s *Service) delete(ctx context.Context, sb *core.Sandbox) (err error) {
	ctx, timed := timing.Operation(ctx, "delete")
	defer timed(&err)
	sb.Record(core.DidDelete)
	return s.discard(ctx, core.Deleted, sb)
}

// change waits for a sandbox's turn, and runs f on it as it then is. The caller's context bounds only the wait.
func (s *Service) change(ctx context.Context, actor core.Actor, id string, f func(context.Context, *core.Sandbox) error) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	// Another team must not learn of the sandbox from having to wait for it.
	if _, err := s.Sandbox(ctx, actor, id); err != nil {
		return err
	}
	unlock, err := s.locks.acquire(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	defer s.announce(id)
	ctx = context.WithoutCancel(ctx)
	sb, err := s.Sandbox(ctx, actor, id)
	if err != nil {
		return err
	}
	sb.By = actor
	if err := s.settle(ctx, &sb); err != nil {
		return err
	}
	return f(ctx, &sb)
}

// changeAndGet is change, and returns the sandbox as f left it.
func (s *Service) changeAndGet(ctx context.Context, actor core.Actor, id string, f func(context.Context, *core.Sandbox) error) (result core.Sandbox, err error) {
	err = s.change(ctx, actor, id, func(ctx context.Context, sb *core.Sandbox) error {
		defer func() { result = *sb }()
		return f(ctx, sb)
	})
	return result, err
}

// unasked is the actor for the service's own work on a sandbox.
func unasked(sb core.Sandbox, cause core.Cause) core.Actor {
	return core.Server(sb.TeamID, cause)
}

// discard records that a sandbox is deleted or has failed, and then releases all that it has.
func (s *Service) discard(ctx context.Context, end core.Status, sb *core.Sandbox) error {
	image := sb.PauseImage
	sb.PauseImage, sb.ShouldRun = "", false
	if err := s.db.Move(ctx, end, sb); err != nil {
		return err
	}
	defer timing.In(ctx, timing.Stop)()
	s.closeDoors(sb.ID)
	s.stop(sb.ID)
	s.remove(store.Images, image)
	for _, area := range ownAreas {
		s.remove(area, sb.ID)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unwanted, sb.ID)
	return nil
}

// ownAreas are where the store keeps something under each sandbox's id.
var ownAreas = []store.Area{store.Disks, store.Origins, store.Logs}

// remove deletes something that nothing refers to. What it fails to delete, the next start does.
func (s *Service) remove(area store.Area, name string) {
	if name != "" {
		logFailure(s.store.Remove(area, name), "remove", "path", s.store.Path(area, name))
	}
}

func logFailure(err error, doing string, attrs ...any) {
	// Work that the server's stopping cut short is the next start's to finish.
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.Error("failed to "+doing, append(attrs, "error", err)...)
	}
}

func activeOrPaused(sb *core.Sandbox) error {
	if sb.Status != core.Active && sb.Status != core.Paused {
		return wrongStatus(sb, "active or paused")
	}
	return nil
}

func wrongStatus(sb *core.Sandbox, wanted string) error {
	return core.Errorf(core.Conflict, "sandbox %q is %s, and must be %s for this", sb.Name, sb.Status, wanted)
}
