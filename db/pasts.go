package db

import (
	"context"
	"reflect"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// past is a snapshot's core.Past, or a sandbox's. A sandbox's has only what it inherited, since its own runs have rows.
type past struct {
	Subject string    `gorm:"primaryKey"`
	Body    core.Past `gorm:"serializer:json"`
}

func (r past) core() core.Past { return r.Body }

// storedPast returns a subject's row, and whether it has one.
func (q Runs) storedPast(ctx context.Context, subject string) (_ core.Past, found bool, err error) {
	stored, err := orm.One(q.conn.With(ctx).Where("subject = ?", subject), "past of", subject, past.core)
	if core.IsNotFound(err) {
		return core.Past{}, false, nil
	}
	return stored, err == nil, err
}

// Inherited returns the runs that a sandbox has from other sandboxes, newest first.
func (q Runs) Inherited(ctx context.Context, sandboxID string) ([]core.Run, error) {
	stored, _, err := q.storedPast(ctx, sandboxID)
	return stored.Inherited, err
}

// PastOfSnapshot returns the conversation that led to a snapshot.
func (q Runs) PastOfSnapshot(ctx context.Context, snapshotID string) (core.Past, error) {
	stored, _, err := q.storedPast(ctx, snapshotID)
	return stored, err
}

// PastOfSandbox returns the conversation that has led to a sandbox's present. The caller holds the sandbox's lock.
func (q Runs) PastOfSandbox(ctx context.Context, sandboxID string) (core.Past, error) {
	inherited, err := q.Inherited(ctx, sandboxID)
	if err != nil {
		return core.Past{}, err
	}
	standing := q.of(ctx, sandboxID).Where("ended AND NOT undone")
	own, err := orm.All(standing.Order("created DESC").Limit(core.MaxPastRuns), run.core)
	if err != nil {
		return core.Past{}, err
	}
	own = slices.DeleteFunc(own, func(r core.Run) bool { return r.StartedAt.IsZero() })
	present := core.Past{Inherited: inherited, Own: core.PastRuns(own), Undone: map[string]core.Undoing{}}
	undone, err := orm.All(q.of(ctx, sandboxID).Where("undone"), run.core)
	for _, r := range undone {
		if r.Undone != nil { // an older node of a fleet saves a run without it
			present.Undone[r.ID] = *r.Undone
		}
	}
	return present, err
}

// addPastOfSnapshot gives a snapshot the present conversation of its sandbox, if that has an agent.
func addPastOfSnapshot(ctx context.Context, tx engine.Tx, s core.Snapshot) error {
	if s.Agent.Spec.Name == "" {
		return nil
	}
	present, err := Runs{tx.Conn()}.PastOfSandbox(ctx, s.SandboxID)
	if err != nil {
		return err
	}
	return orm.Put(tx.DB, &past{s.ID, present})
}

func addInherited(tx engine.Tx, sb *core.Draft) error {
	if len(sb.PastRuns) == 0 {
		return nil
	}
	return setInherited(tx, sb.ID, sb.PastRuns)
}

// setInherited replaces the runs that a sandbox has from other sandboxes.
func setInherited(tx engine.Tx, sandboxID string, runs []core.Run) error {
	if len(runs) == 0 {
		return removePasts(tx, sandboxID)
	}
	return orm.Put(tx.DB, &past{sandboxID, core.Past{Inherited: runs}})
}

func removePasts(tx engine.Tx, subjects ...string) error {
	return deleteFrom(tx, "subject", subjects, &past{})
}

// rollBackRuns makes a locked sandbox's runs agree with a snapshot that it goes back to. Those whose work the snapshot
// lacks are undone, those whose work it has are no longer undone, and the sandbox inherits what the snapshot did.
func rollBackRuns(ctx context.Context, tx engine.Tx, sandboxID string, to core.Snapshot) error {
	q := Runs{tx.Conn()}
	then, known, err := q.storedPast(ctx, to.ID)
	if err != nil {
		return err
	}
	runs, _, err := q.List(ctx, sandboxID, core.Page{})
	if err != nil {
		return err
	}
	var shared []core.Span
	if to.SandboxID != sandboxID {
		if shared, err = on(tx.Conn()).spansBehind(ctx, to, sandboxID); err != nil {
			return err
		}
	}
	now := time.Now()
	for _, r := range runs {
		undone := then.UndoingOf(r, to, shared, now)
		if reflect.DeepEqual(undone, r.Undone) {
			continue
		}
		r.Undone = undone
		if err := saveRun(tx, sandboxID, r); err != nil {
			return err
		}
	}
	switch {
	case to.SandboxID != sandboxID:
		isOwn := func(r core.Run) bool { return r.SandboxID == sandboxID }
		return setInherited(tx, sandboxID, slices.DeleteFunc(then.ForFork(), isOwn))
	case known:
		return setInherited(tx, sandboxID, then.Inherited)
	}
	return nil // a pause that a fleet has stored has no past of its own
}
