package db

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
)

// inEncryptedBundle is a condition on sandboxes, snapshots or templates.
const inEncryptedBundle = "parcel IN (SELECT id FROM parcels WHERE encryption = '" + string(core.Encrypted) + "')"

const lostSandboxError = "it is lost: only the object store had it, encrypted under a master key that has been given up"

// bucketSurvey sorts what the bucket has encrypted by whether a node has it too.
type bucketSurvey struct {
	core.KeyLosses
	held      []heldCopy
	nodeNames map[string]string // by id
}

// heldCopy is a snapshot or a template that a node can store again.
type heldCopy struct {
	table, id string
	// subject is the id under which the node has a copy.
	subject, node string
}

// KeyLosses returns what DiscardSealed would give up.
func (d *DB) KeyLosses(ctx context.Context) (core.KeyLosses, error) {
	g := d.conn.With(ctx)
	survey, err := surveyBucket(g)
	if err != nil {
		return core.KeyLosses{}, err
	}
	survey.Secrets, err = belongings(g, "secrets", "NOT revoked")
	if err != nil {
		return core.KeyLosses{}, err
	}
	survey.Webhooks, err = belongings(g, "webhooks", "TRUE")
	return survey.KeyLosses, err
}

// DiscardSealed deletes every encrypted value. So it revokes every secret, removes every webhook, and gives up all that
// the bucket has encrypted. What a node has too is no longer stored, and that node sends it again.
func (d *DB) DiscardSealed(ctx context.Context) error {
	return d.Sealed.rewrite(ctx, func(tx engine.Tx) error {
		survey, err := surveyBucket(tx.DB)
		if err != nil {
			return err
		}
		for _, c := range survey.held {
			unstored := map[string]any{"parcel": "", "node": c.node}
			if err := tx.Table(c.table).Where("id = ?", c.id).Updates(unstored).Error; err != nil {
				return err
			}
			if err := removeCopy(tx.DB, c.node, c.subject); err != nil {
				return err
			}
		}
		const owned = "node <> '' AND " + inEncryptedBundle
		const unowned = "node = '' AND " + inEncryptedBundle
		for _, statement := range []string{
			// No node may take its files of these sandboxes for a mere copy any more, and delete them.
			"DELETE FROM copies WHERE subject IN (SELECT id FROM sandboxes WHERE " + inEncryptedBundle + ")",
			"DELETE FROM checkpoints WHERE sandbox_id IN (SELECT id FROM sandboxes WHERE " + owned + ")",
			"UPDATE sandboxes SET parcel = '', stored = FALSE, stored_at = 0 WHERE " + owned,
			"UPDATE sandboxes SET should_run = FALSE, last_error = '" + lostSandboxError + "' WHERE " + unowned,
			fmt.Sprintf("UPDATE parcels SET encryption = '%s' WHERE encryption = '%s'", core.KeyLost, core.Encrypted),
			"UPDATE secrets SET revoked = TRUE",
			"DELETE FROM deliveries",
			"DELETE FROM webhooks",
			"DELETE FROM sealed_values",
		} {
			if err := tx.Exec(statement).Error; err != nil {
				return err
			}
		}
		return nil
	})
}

func surveyBucket(g *gorm.DB) (s bucketSurvey, err error) {
	var nodes []struct{ ID, Name string }
	if err := g.Table("nodes").Select("id, name").Scan(&nodes).Error; err != nil {
		return s, err
	}
	s.nodeNames = map[string]string{}
	for _, node := range nodes {
		s.nodeNames[node.ID] = node.Name
		// A sandbox's node always has its files.
		owned, err := belongings(g, "sandboxes", "node = ? AND "+inEncryptedBundle, node.ID)
		if err != nil {
			return s, err
		}
		s.noteHeld(node.ID, owned...)
	}
	s.Sandboxes, err = belongings(g, "sandboxes", "node = '' AND "+inEncryptedBundle)
	if err != nil {
		return s, err
	}
	s.Snapshots, err = s.findHolders(g, "snapshots", func(id string) (string, error) { return id, nil })
	if err != nil {
		return s, err
	}
	// A template's copies go by its build's id.
	s.Templates, err = s.findHolders(g, "templates", func(id string) (string, error) {
		var row template
		err := g.Where("id = ?", id).Take(&row).Error
		return row.Ready.ID, err
	})
	return s, err
}

func (s *bucketSurvey) noteHeld(nodeID string, held ...core.Belonging) {
	for _, b := range held {
		if s.Held == nil {
			s.Held = map[string][]core.Belonging{}
		}
		s.Held[s.nodeNames[nodeID]] = append(s.Held[s.nodeNames[nodeID]], b)
	}
}

// findHolders notes a node for each of a table's encrypted rows that some node has a copy of. It returns the other rows.
func (s *bucketSurvey) findHolders(
	g *gorm.DB, table string, subjectOf func(id string) (string, error),
) (lost []core.Belonging, err error) {
	encrypted, err := belongings(g, table, inEncryptedBundle)
	if err != nil {
		return nil, err
	}
	for _, b := range encrypted {
		subject, err := subjectOf(b.ID)
		if err != nil {
			return nil, err
		}
		// A drained node may never start again, and the node that was up last is the likeliest to.
		const likeliest = `SELECT nodes.id FROM copies JOIN nodes ON nodes.id = copies.node
			WHERE subject = ? AND state <> ? ORDER BY state = ? DESC, seen DESC LIMIT 1`
		var holder string
		if err := g.Raw(likeliest, subject, core.NodeLost, core.NodeReady).Scan(&holder).Error; err != nil {
			return nil, err
		}
		if holder == "" {
			lost = append(lost, b)
		} else {
			s.held = append(s.held, heldCopy{table: table, id: b.ID, subject: subject, node: holder})
			s.noteHeld(holder, b)
		}
	}
	return lost, nil
}

func belongings(g *gorm.DB, table, condition string, args ...any) (all []core.Belonging, err error) {
	const columns = "(SELECT name FROM teams WHERE teams.id = team_id) AS team, name, id"
	err = g.Table(table).Select(columns).Where(condition, args...).Order("team, name, id").Scan(&all).Error
	return all, err
}
