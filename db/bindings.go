package db

import (
	"context"
	"errors"
	"maps"
	"slices"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/identity"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/db/logs"
)

// Bindings has the queries for the secrets that are bound to an owner, which is a sandbox or a snapshot.
type Bindings struct{ conn *engine.Conn }

type binding struct {
	OwnerID, EnvKey, SecretID, StandIn string
	Secret                             secret `gorm:"->"`
}

func (r binding) core() core.Binding {
	return core.Binding{EnvKey: r.EnvKey, StandIn: r.StandIn, Secret: r.Secret.core()}
}

type pastMode struct {
	OwnerID string `gorm:"primaryKey"`
	EnvKey  string `gorm:"primaryKey"`
	Mode    core.Mode
}

// List returns an owner's bindings, in the order of their variables.
func (q Bindings) List(ctx context.Context, ownerID string) ([]core.Binding, error) {
	return orm.All(q.conn.With(ctx).Preload("Secret").Where("owner_id = ?", ownerID).Order("env_key"), binding.core)
}

// PastModes returns, by variable, the modes of the keys that were unbound from a sandbox or from its ancestors.
func (q Bindings) PastModes(ctx context.Context, ownerID string) (map[string]core.Mode, error) {
	var rows []pastMode
	err := q.conn.With(ctx).Where("owner_id = ?", ownerID).Find(&rows).Error
	modes := map[string]core.Mode{}
	for _, row := range rows {
		modes[row.EnvKey] = row.Mode
	}
	return modes, err
}

// NetworkState returns all that forks take from a sandbox or a snapshot, beside its row.
func (q Bindings) NetworkState(ctx context.Context, ownerID string) (state core.NetworkState, err error) {
	state.Bindings, err = q.List(ctx, ownerID)
	if err != nil {
		return state, err
	}
	state.Book, err = readAddressBook(q.conn.With(ctx), ownerID)
	if err != nil {
		return state, err
	}
	state.PastModes, err = q.PastModes(ctx, ownerID)
	return state, err
}

// Inheritance gives sb the rules that it has now, and returns its network state of the same moment.
// Rules and bindings change without the sandbox's lock, so whoever captures a sandbox calls this afterwards.
func (q Bindings) Inheritance(ctx context.Context, sb *core.Sandbox) (state core.NetworkState, err error) {
	err = q.conn.Write(ctx, func(tx engine.Tx) error {
		// Every change of rules or bindings locks this row too.
		var row sandbox
		if err := tx.Clauses(orm.ToChange).Select("network", "agent").Where("id = ?", sb.ID).Take(&row).Error; err != nil {
			return orm.Missing(err, "sandbox", sb.ID)
		}
		sb.Network = row.Network
		sb.Agent = row.Agent
		state, err = Bindings{tx.Conn()}.NetworkState(ctx, sb.ID)
		return err
	})
	return state, err
}

// Add gives a sandbox one more binding, and stores its unsaved events.
func (q Bindings) Add(ctx context.Context, sb *core.Edit, b core.Binding) error {
	return changePolicy(ctx, q.conn, sb, func(tx engine.Tx) error { return addBinding(tx, sb.ID, b) })
}

// Remove takes a binding from a sandbox, and stores its unsaved events. It remembers the key's mode, unless that is empty.
func (q Bindings) Remove(ctx context.Context, sb *core.Edit, envKey string, mode core.Mode) error {
	return changePolicy(ctx, q.conn, sb, func(tx engine.Tx) error {
		if mode != "" {
			if err := orm.Put(tx.DB, &pastMode{OwnerID: sb.ID, EnvKey: envKey, Mode: mode}); err != nil {
				return err
			}
		}
		return unbind(tx, "owner_id = ? AND env_key = ?", sb.ID, envKey)
	})
}

// SetNetwork stores a sandbox's rules, its agent's rules, and its unsaved events.
func (q Sandboxes) SetNetwork(ctx context.Context, sb *core.Edit) error {
	return changePolicy(ctx, q.conn, sb, func(tx engine.Tx) error {
		return tx.Select("network", "agent").Updates(&sandbox{ID: sb.ID, Network: sb.Network, Agent: sb.Agent}).Error
	})
}

// changePolicy commits a change to a sandbox's rules or secrets, with its unsaved events. The caller need not hold
// the sandbox, whose status may have moved on. It is core.NotFound if the sandbox has been deleted, and
// a core.Conflict if it has failed or changed hands since the caller saw it.
func changePolicy(ctx context.Context, conn *engine.Conn, sb *core.Edit, change func(engine.Tx) error) error {
	events := sb.Unsaved
	sb.Unsaved = nil
	return conn.Insist(ctx, func(tx engine.Tx) error {
		rows, err := lockSandboxes(tx, sb.ID)
		if err != nil {
			return err
		}
		row, found := rows[sb.ID]
		switch {
		case !found, row.Status == core.Deleted:
			return orm.NotFound("sandbox", sb.ID)
		case row.Status == core.Failed:
			return core.Errorf(core.Conflict, "sandbox %s has failed to start", sb.ID)
		case row.Node != sb.Node, row.Epoch != sb.Epoch:
			return errDisowned
		}
		if err := identity.TakeCharge(tx, sb); err != nil {
			return err
		}
		logs.AddAtCommit(tx, events)
		return change(tx)
	})
}

// addNetworkStates stores the states of new owners, by the owners' ids.
func addNetworkStates(tx engine.Tx, states map[string]core.NetworkState) error {
	// Each new binding would lock its secret anyway, but in the order of the variables.
	secretIDs := map[string]bool{}
	for _, state := range states {
		for _, b := range state.Bindings {
			secretIDs[b.Secret.ID] = true
		}
	}
	if len(secretIDs) > 1 {
		bound := tx.Model(&secret{}).Where("id IN ?", slices.Collect(maps.Keys(secretIDs)))
		if _, err := orm.Lock(bound, orm.ToReferTo); err != nil {
			return err
		}
	}
	for ownerID, state := range states {
		if err := addNetworkState(tx, ownerID, state); err != nil {
			return err
		}
	}
	return nil
}

func addNetworkState(tx engine.Tx, ownerID string, state core.NetworkState) error {
	for _, b := range state.Bindings {
		if err := addBinding(tx, ownerID, b); err != nil {
			return err
		}
	}
	for envKey, mode := range state.PastModes {
		if err := orm.Put(tx.DB, &pastMode{OwnerID: ownerID, EnvKey: envKey, Mode: mode}); err != nil {
			return err
		}
	}
	if state.Book.Next == 0 {
		return nil
	}
	return orm.Put(tx.DB, &addressBook{ownerID, state.Book})
}

func addBinding(tx engine.Tx, ownerID string, b core.Binding) error {
	if b.Sealed != "" {
		if err := addSecret(tx, b.Secret, b.Sealed); err != nil {
			return err
		}
	}
	row := binding{OwnerID: ownerID, EnvKey: b.EnvKey, SecretID: b.Secret.ID, StandIn: b.StandIn}
	err := tx.Omit("Secret").Create(&row).Error
	if errors.Is(err, gorm.ErrForeignKeyViolated) {
		return core.Errorf(core.Conflict,
			"the credential in %s was just deleted, along with the last sandbox or snapshot that had it", b.EnvKey)
	}
	return err
}

// removeNetworkStates deletes the bindings, past modes and address books of some owners.
func removeNetworkStates(tx engine.Tx, ownerIDs ...string) error {
	if err := deleteFrom(tx, "owner_id", ownerIDs, &pastMode{}, &addressBook{}); err != nil {
		return err
	}
	return unbind(tx, "owner_id IN ?", ownerIDs)
}

// unbind deletes the bindings that meet a condition, and the inline secrets that nothing else is bound to.
func unbind(tx engine.Tx, condition string, args ...any) error {
	// Without this lock, two owners that gave up a secret at once would each see the other's binding, and leave it.
	bound := tx.Model(&secret{}).Where("inline AND id IN (SELECT secret_id FROM bindings WHERE "+condition+")", args...)
	inlineIDs, err := orm.Lock(bound, orm.ToDelete)
	if err != nil {
		return err
	}
	if err := tx.Where(condition, args...).Delete(&binding{}).Error; err != nil {
		return err
	}
	for _, id := range inlineIDs {
		gone := tx.Where("NOT EXISTS (SELECT 1 FROM bindings WHERE secret_id = secrets.id)").Delete(&secret{ID: id})
		if gone.Error != nil {
			return gone.Error
		}
		if gone.RowsAffected == 0 {
			continue
		}
		if err := tx.Delete(&sealedValue{Name: SealedSecret(id)}).Error; err != nil {
			return err
		}
	}
	return nil
}
