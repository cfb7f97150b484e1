// Package policy owns what a sandbox may reach and which secrets it has, and reads the log of its traffic.
//
// Rules and bindings are in the database and not in the VM, so a rollback cannot rewind them. A change is stored
// first, and holds for every open connection before its call returns. A gateway whose policy cannot be read is closed.
//
// A change does not take the sandbox's lock, and so never waits for a VMM. An instance is known to its service before
// it reads its policy, so a change that races with a start or a resume either finds the instance or comes before that reading.
package policy

import (
	"context"
	"errors"
	"time"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/egress/rules"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/sandbox"
	"emberbox/secrets"
	"emberbox/secrets/keyring"
)

// retryInterval is how soon a running sandbox whose policy could not be read gets another try.
const retryInterval = time.Second

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Egress    *egress.Egress
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Secrets   *keyring.Service
	Sandboxes *sandbox.Service
	Peers     Peers
}

// Peers are the other machines, whose sandboxes may use a secret too.
type Peers interface {
	// ApplySecret has each other node call Apply for its sandboxes, which are given by node.
	// It returns an error if a node has not confirmed that.
	ApplySecret(ctx context.Context, secret core.Secret, sandboxesByNode map[string][]string) error
}

// Alone is the Peers of one machine.
type Alone struct{}

// ApplySecret does nothing.
func (Alone) ApplySecret(context.Context, core.Secret, map[string][]string) error { return nil }

// Service has the rules and the bindings of every sandbox.
type Service struct {
	db        *db.DB
	guard     confine.Guard
	log       *egress.Log
	feed      *history.Feed
	jobs      *jobs.Runner
	secrets   *keyring.Service
	sandboxes *sandbox.Service
	peers     Peers

	// changing is held, for one sandbox, from reading its rules or bindings until the new ones are stored and applied.
	changing keyed.Locks
}

// New returns the service.
func New(config Config) *Service {
	return &Service{
		db: config.DB, guard: confine.New(config.DB), log: config.Egress.Log, feed: config.Feed, jobs: config.Jobs,
		secrets: config.Secrets, sandboxes: config.Sandboxes, peers: config.Peers,
	}
}

// change lets save store a change to the rules or bindings of a sandbox that has started, and applies it.
// The actor must be a member, and the sandbox this node's. The caller's context bounds only the wait for other changes.
func (s *Service) change(ctx context.Context, actor core.Actor, id string, save func(context.Context, *core.Edit) error) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	// Another team must not learn of the sandbox from having to wait for it.
	if _, err := s.sandboxes.Get(ctx, actor, id); err != nil {
		return err
	}
	unlock, err := s.changing.Acquire(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	sb, err := s.sandboxes.GetLocal(ctx, actor, id)
	if err != nil {
		return err
	}
	if sb.Status == core.Starting || sb.Status == core.Failed {
		return sandbox.WrongStatus(sb, "active or paused")
	}
	if err := save(ctx, &core.Edit{Sandbox: sb, By: actor}); err != nil {
		return err
	}
	defer s.feed.Announce(id)
	return s.Apply(ctx, id)
}

// Start is the sandbox.StartHook that gives an instance its rules, its keys and its variables.
func (s *Service) Start(ctx context.Context, instance *sandbox.Instance) (begin func(), err error) {
	return nil, s.load(ctx, instance)
}

// Apply gives those of the sandboxes that run here the rules and keys that the database has for them now.
// After a failure the sandbox can reach nothing, and the server keeps trying.
func (s *Service) Apply(ctx context.Context, sandboxIDs ...string) (err error) {
	for _, id := range sandboxIDs {
		instance := s.sandboxes.Instance(id)
		if instance == nil {
			continue
		}
		if failure := s.load(ctx, instance); failure != nil {
			s.jobs.Go(func() { s.retry(instance) })
			err = errors.Join(err, failure)
		}
	}
	return err
}

// retry loads an instance's policy until that works. The wait doubles up to a minute.
func (s *Service) retry(instance *sandbox.Instance) {
	ctx := instance.Context()
	for wait := retryInterval; s.jobs.Sleep(ctx, wait); wait = min(2*wait, time.Minute) {
		err := s.load(ctx, instance)
		if err == nil {
			return
		}
		jobs.LogFailure(err, "open a sandbox's network; trying again", "sandbox", instance.Sandbox.ID)
	}
}

// ApplySecret gives every running sandbox that is bound to a secret what the database has for it now.
// A sandbox that is bound or resumed after this reading loads that by itself.
func (s *Service) ApplySecret(ctx context.Context, secret core.Secret) error {
	users, err := s.db.Secrets.UsersByNode(ctx, secret.ID)
	if err != nil {
		return err
	}
	// A failure here must not keep a revoked key alive elsewhere.
	hereErr := s.Apply(ctx, users[s.sandboxes.Node()]...)
	elsewhereErr := s.peers.ApplySecret(ctx, secret, users)
	return errors.Join(hereErr, elsewhereErr)
}

func (s *Service) load(ctx context.Context, instance *sandbox.Instance) error {
	return instance.LoadPolicy(func() (sandbox.Policy, error) {
		return s.read(ctx, instance.Sandbox.TeamID, instance.Sandbox.ID)
	})
}

func (s *Service) read(ctx context.Context, teamID, id string) (policy sandbox.Policy, err error) {
	sb, err := s.db.Sandboxes.Get(ctx, teamID, id)
	if err != nil {
		return policy, err
	}
	if policy.Rules, err = rules.Parse(sb.Network, AgentRules(sb)...); err != nil {
		return policy, err
	}
	bindings, err := s.db.Bindings.List(ctx, id)
	if err != nil {
		return policy, err
	}
	for _, binding := range bindings {
		key, err := s.keyOf(ctx, binding)
		if err != nil {
			return policy, err
		}
		policy.Keys = append(policy.Keys, key)
	}
	policy.Env = Env(sb, bindings)
	return policy, nil
}

func (s *Service) keyOf(ctx context.Context, binding core.Binding) (secrets.Key, error) {
	key := secrets.Key{Binding: binding}
	if binding.Secret.Revoked {
		return key, nil
	}
	value, err := s.secrets.Value(ctx, binding.Secret.ID)
	if core.IsNotFound(err) {
		key.Secret.Revoked = true // since its row was read
		return key, nil
	}
	if errors.Is(err, core.ErrOutage) {
		return key, err
	}
	if err != nil {
		jobs.LogFailure(err, "read a secret", "secret", binding.Secret.ID)
		return key, core.Errorf(core.Conflict,
			"the server cannot read the secret in %s; try again, and if it still fails, unbind or revoke it", binding.EnvKey)
	}
	key.SecretValue = value
	return key, nil
}
