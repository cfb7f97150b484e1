package db

import (
	"context"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
	"emberbox/db/logs"
)

// Ports has the queries for published ports. A port's row stays when it is unpublished, so that its version never repeats.
type Ports struct{ conn *engine.Conn }

type port struct {
	SandboxID string `gorm:"primaryKey"`
	TeamID    string
	Number    int `gorm:"primaryKey;autoIncrement:false"`
	Access    core.Access
	Version   int
	Wake      bool
	Host      string
	Published bool
}

func (r port) core() core.Port {
	return core.Port{
		SandboxID: r.SandboxID, TeamID: r.TeamID, Number: r.Number, Access: r.Access, Version: r.Version, Wake: r.Wake,
		Host: r.Host,
	}
}

// Published returns the published ports of every sandbox that a node owns.
func (q Ports) Published(ctx context.Context, node string) ([]core.Port, error) {
	const onNode = "EXISTS (SELECT 1 FROM sandboxes WHERE id = sandbox_id AND node = ?)"
	return orm.All(q.conn.With(ctx).Where("published AND "+onNode, node), port.core)
}

// Of returns a sandbox's published ports, in order.
func (q Ports) Of(ctx context.Context, sandboxID string) ([]core.Port, error) {
	return orm.All(q.conn.With(ctx).Where("published AND sandbox_id = ?", sandboxID).Order("number"), port.core)
}

// Numbered returns the port with one number of each of a page of sandboxes, where it is published.
func (q Ports) Numbered(ctx context.Context, sandboxIDs []string, number int) ([]core.Port, error) {
	return orm.All(q.conn.With(ctx).Where("published AND number = ? AND sandbox_id IN ?", number, sandboxIDs), port.core)
}

// Version returns the last version that a port has had, published or not, or zero.
func (q Ports) Version(ctx context.Context, sandboxID string, number int) (int, error) {
	var row port
	err := q.conn.With(ctx).Where("sandbox_id = ? AND number = ?", sandboxID, number).Limit(1).Find(&row).Error
	return row.Version, err
}

// Save stores a port and its sandbox's unsaved events. It is core.NotFound if the sandbox has been deleted.
func (q Ports) Save(ctx context.Context, sb *core.Edit, p core.Port, published bool) error {
	events := sb.Unsaved
	sb.Unsaved = nil
	return asOwner(ctx, q.conn, sb.ID, func(tx engine.Tx) error {
		if err := tx.Select("id").Where("id = ?", sb.ID).Where(notDeleted).Take(&sandbox{}).Error; err != nil {
			return orm.Missing(err, "sandbox", sb.ID)
		}
		logs.AddAtCommit(tx, events)
		return orm.Put(tx.DB, &port{
			SandboxID: p.SandboxID, TeamID: p.TeamID, Number: p.Number, Access: p.Access, Version: p.Version,
			Wake: p.Wake, Host: p.Host, Published: published,
		})
	})
}
