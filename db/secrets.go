package db

import (
	"context"
	"errors"

	"gorm.io/gorm"

	"emberbox/core"
	"emberbox/db/internal/engine"
	"emberbox/db/internal/orm"
)

// maxNamesakes bounds how many of the secrets that have had one name are looked at.
const maxNamesakes = 1000

// Secrets has the queries for secrets. Their values are in Sealed.
type Secrets struct{ conn *engine.Conn }

type secret struct {
	ID, TeamID, Name, Provider string
	Prefix                     string
	Auth                       core.Auth      `gorm:"serializer:json"`
	Hosts                      []string       `gorm:"serializer:json"`
	Endpoint                   *core.Endpoint `gorm:"serializer:json"`
	Inline, Revoked, IsDefault bool
	Created, Updated, LastUsed int64
}

func (r secret) core() core.Secret {
	return core.Secret{
		ID: r.ID, TeamID: r.TeamID, Name: r.Name, Provider: r.Provider, Auth: r.Auth, Hosts: r.Hosts,
		Inline: r.Inline, Revoked: r.Revoked, Default: r.IsDefault, Prefix: r.Prefix, Endpoint: r.Endpoint,
		CreatedAt: orm.Time(r.Created), UpdatedAt: orm.Time(r.Updated), LastUsedAt: orm.Time(r.LastUsed),
	}
}

// SealedSecret is the name of a secret's sealed value.
func SealedSecret(id string) string { return "secret/" + id }

// Add stores a secret with its sealed value. It is a core.Conflict if the team has a secret of that name.
func (q Secrets) Add(ctx context.Context, s core.Secret, sealed string) error {
	err := q.conn.Write(ctx, func(tx engine.Tx) error { return addSecret(tx, s, sealed) })
	if errors.Is(err, gorm.ErrDuplicatedKey) {
		return core.Errorf(core.Conflict,
			"there is a secret named %s already; give it a new value, or choose another name", s.Name)
	}
	return err
}

func addSecret(tx engine.Tx, s core.Secret, sealed string) error {
	row := secret{
		ID: s.ID, TeamID: s.TeamID, Name: s.Name, Provider: s.Provider, Prefix: s.Prefix, Auth: s.Auth, Hosts: s.Hosts,
		Endpoint: s.Endpoint, Inline: s.Inline, Created: orm.Micros(s.CreatedAt), Updated: orm.Micros(s.UpdatedAt),
	}
	if err := tx.Create(&row).Error; err != nil {
		return err
	}
	return putSealed(tx.DB, SealedSecret(s.ID), sealed)
}

// named selects a team's secrets by a name or an id. An inline secret can be found only by its id.
func (q Secrets) named(ctx context.Context, teamID, ref string) *gorm.DB {
	return q.conn.With(ctx).Where("team_id = ? AND (name = ? AND NOT inline OR id = ?)", teamID, ref, core.CleanID(ref))
}

// Get returns a team's unrevoked secret, by its name or its id.
func (q Secrets) Get(ctx context.Context, teamID, ref string) (core.Secret, error) {
	return orm.One(q.named(ctx, teamID, ref).Where("NOT revoked"), "secret", ref, secret.core)
}

// Ever is Get for revoked secrets too, of which a name may have had several. The newest comes first.
func (q Secrets) Ever(ctx context.Context, teamID, ref string) ([]core.Secret, error) {
	return orm.All(q.named(ctx, teamID, ref).Order("created DESC").Limit(maxNamesakes), secret.core)
}

// List returns a page of a team's vault, by name, and how many secrets it has in all.
func (q Secrets) List(ctx context.Context, teamID string, page core.Page) ([]core.Secret, int, error) {
	return orm.Page(q.conn.With(ctx).Where("team_id = ? AND NOT inline AND NOT revoked", teamID), page, "name", secret.core)
}

// Revoked returns a page of the secrets that a team has revoked, the latest first, and how many there are in all.
func (q Secrets) Revoked(ctx context.Context, teamID string, page core.Page) ([]core.Secret, int, error) {
	query := q.conn.With(ctx).Where("team_id = ? AND NOT inline AND revoked", teamID)
	return orm.Page(query, page, "updated DESC, id", secret.core)
}

// Unrevoked returns every team's secrets that have a value, inline ones too.
func (q Secrets) Unrevoked(ctx context.Context) ([]core.Secret, error) {
	return orm.All(q.conn.With(ctx).Where("NOT revoked"), secret.core)
}

// SetDefault stores whether a secret is its provider's default. If it is, the team's other secrets are not.
// Endpoints have no provider, so a team has one default among them all.
func (q Secrets) SetDefault(ctx context.Context, s core.Secret) error {
	if !s.Default {
		return q.conn.With(ctx).Model(&secret{}).Where("id = ?", s.ID).Update("is_default", false).Error
	}
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		if err := takeTeamsTurn(tx, s.TeamID); err != nil {
			return err
		}
		ofProvider := func() *gorm.DB {
			return tx.Model(&secret{}).Where("team_id = ? AND provider = ? AND NOT inline", s.TeamID, s.Provider)
		}
		if _, err := orm.Lock(ofProvider(), orm.ToChange); err != nil {
			return err
		}
		return ofProvider().Update("is_default", gorm.Expr("id = ?", s.ID)).Error
	})
}

// SetPrefix stores a secret's Prefix, unless the secret has been rotated since it was read.
func (q Secrets) SetPrefix(ctx context.Context, s core.Secret) error {
	unrotated := q.conn.With(ctx).Model(&secret{}).Where("id = ? AND updated = ?", s.ID, orm.Micros(s.UpdatedAt))
	return unrotated.Update("prefix", s.Prefix).Error
}

// Rotate stores a secret's new sealed value, and its Auth and Prefix with it.
func (q Secrets) Rotate(ctx context.Context, s core.Secret, sealed string) error {
	changes := secret{ID: s.ID, Auth: s.Auth, Prefix: s.Prefix, Updated: orm.Micros(s.UpdatedAt)}
	return q.change(ctx, changes, func(tx engine.Tx) error { return putSealed(tx.DB, SealedSecret(s.ID), sealed) })
}

// SetAuth stores how a secret is sent.
func (q Secrets) SetAuth(ctx context.Context, s core.Secret) error {
	changes := secret{ID: s.ID, Auth: s.Auth, Updated: orm.Micros(s.UpdatedAt)}
	return q.change(ctx, changes, func(engine.Tx) error { return nil })
}

// Revoke deletes a secret's value, and frees its name. Its bindings stay, to say so.
func (q Secrets) Revoke(ctx context.Context, id string) error {
	return q.change(ctx, secret{ID: id, Revoked: true, Updated: orm.Now()}, func(tx engine.Tx) error {
		return tx.Delete(&sealedValue{Name: SealedSecret(id)}).Error
	})
}

// change stores the fields of changes that are not zero, and changes the sealed value while the secret's row is locked.
func (q Secrets) change(ctx context.Context, changes secret, changeValue func(engine.Tx) error) error {
	return q.conn.Write(ctx, func(tx engine.Tx) error {
		if err := orm.Changed(tx.Where("NOT revoked").Updates(&changes), orm.NotFound("secret", changes.ID)); err != nil {
			return err
		}
		return changeValue(tx)
	})
}

// Users returns the sandboxes that a secret is bound to.
func (q Secrets) Users(ctx context.Context, id string) ([]core.SecretUser, error) {
	const bound = `SELECT sandboxes.id AS sandbox_id, name AS sandbox_name, env_key, status
		FROM bindings JOIN sandboxes ON sandboxes.id = owner_id WHERE secret_id = ? ORDER BY created, env_key`
	users := []core.SecretUser{}
	err := q.conn.With(ctx).Raw(bound, id).Scan(&users).Error
	return users, err
}

// UsersByNode returns, by their nodes, the ids of the sandboxes that a secret is bound to and that may be running.
func (q Secrets) UsersByNode(ctx context.Context, secretID string) (map[string][]string, error) {
	const boundAndAwake = "id IN (SELECT owner_id FROM bindings WHERE secret_id = ?) AND status <> ?"
	var rows []sandbox
	err := q.conn.With(ctx).Select("id", "node").Where(boundAndAwake, secretID, core.Paused).Find(&rows).Error
	byNode := map[string][]string{}
	for _, row := range rows {
		byNode[row.Node] = append(byNode[row.Node], row.ID)
	}
	return byNode, err
}
