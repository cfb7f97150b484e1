// Package buildsecrets binds a team's secrets to a build, through the same broker as a sandbox's.
//
// A build's stand-in for a secret is the same in every build, because a cached step may have written it to a file
// that a later step reads. That does no harm: a stand-in only selects among the keys that its own gateway has.
package buildsecrets

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/internal/jobs"
	"emberbox/internal/tick"
	"emberbox/secrets"
	"emberbox/secrets/keyring"
)

const (
	// maxSecrets is how many secrets one build may have.
	maxSecrets = 32
	// followInterval is how long a running build may go on with a key that has been revoked or rotated, on any node.
	followInterval = time.Second
)

// Set is the secrets of one build. The zero value has none.
type Set struct {
	keyring *keyring.Service
	// Bindings are in the order of their variables.
	Bindings []core.Binding
}

// Bind finds the secret that is named for each variable. It refuses those that the actor may not use.
func Bind(ctx context.Context, ring *keyring.Service, actor core.Actor, names map[string]string) (Set, error) {
	if err := core.CheckRange("the number of secrets", len(names), 0, maxSecrets); err != nil {
		return Set{}, err
	}
	set := Set{keyring: ring}
	for _, variable := range slices.Sorted(maps.Keys(names)) {
		if err := secrets.CheckBindable(variable); err != nil {
			return Set{}, err
		}
		secret, err := ring.Find(ctx, actor, names[variable])
		if core.IsNotFound(err) || secret.Inline {
			return Set{}, core.Errorf(core.BadRequest,
				"%s: the vault has no secret %.80q; add it %s",
				variable, names[variable], core.Advice("with emberbox secret set", "under Secrets"))
		}
		if err != nil {
			return Set{}, err
		}
		binding := core.Binding{EnvKey: variable, StandIn: secrets.SteadyStandIn(secret, variable), Secret: secret}
		set.Bindings = append(set.Bindings, binding)
	}
	return set, nil
}

// Env returns the variables of a build's steps: the stand-ins, and what git and AWS's clients need beside them.
func (s Set) Env() map[string]string { return secrets.Env(nil, s.Bindings) }

// StandIns returns the stand-ins, and a time before which no file can have had any of them.
func (s Set) StandIns() (standIns []string, since time.Time) {
	since = time.Now()
	for _, binding := range s.Bindings {
		standIns = append(standIns, binding.StandIn)
		if binding.Secret.CreatedAt.Before(since) {
			since = binding.Secret.CreatedAt
		}
	}
	// A guest's clock is only near the host's.
	return standIns, since.Add(-10 * time.Second)
}

// Follow calls apply with the keys, and again whenever they change, until stop.
func (s Set) Follow(ctx context.Context, apply func([]secrets.Key)) (stop func()) {
	applied := s.keys(ctx)
	apply(applied)
	if len(s.Bindings) == 0 {
		return func() {}
	}
	return tick.Every(ctx, followInterval, func() {
		if now := s.keys(ctx); !reflect.DeepEqual(now, applied) {
			applied = now
			apply(now)
		}
	})
}

// keys reads the secrets as they are now. One that cannot be read counts as revoked.
func (s Set) keys(ctx context.Context) []secrets.Key {
	var keys []secrets.Key
	for _, binding := range s.Bindings {
		key, err := s.key(ctx, binding)
		if err != nil {
			key = secrets.Key{Binding: binding}
			key.Secret.Revoked = true
		}
		if !core.IsNotFound(err) {
			jobs.LogFailure(err, "read a build's secret", "secret", binding.Secret.ID)
		}
		keys = append(keys, key)
	}
	return keys
}

func (s Set) key(ctx context.Context, binding core.Binding) (key secrets.Key, err error) {
	key.Binding = binding
	key.Secret, err = s.keyring.Find(ctx, core.Server(binding.Secret.TeamID, core.ByHost), binding.Secret.ID)
	if err != nil {
		return key, err
	}
	// Each use changes this, and is no reason to give the gateway new keys.
	key.Secret.LastUsedAt = time.Time{}
	key.SecretValue, err = s.keyring.Value(ctx, binding.Secret.ID)
	return key, err
}
