// Package orm has the small helpers over GORM that every group of queries uses. They work on SQLite and PostgreSQL.
package orm

import (
	"errors"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"emberbox/core"
	"emberbox/internal/search"
)

// A statement's parameters are kept to a few hundred, because SQLite's driver binds them in quadratic time.
const (
	// RowBatch is how many rows one statement inserts.
	RowBatch = 25
	// IDBatch is how many ids one statement looks for.
	IDBatch = 200
)

// These clauses lock the rows that a query returns, until the transaction ends. SQLite needs no locks, and ignores them.
var (
	// ToChange keeps others from changing or deleting a row. They can still add rows that refer to it.
	ToChange = clause.Locking{Strength: "NO KEY UPDATE"}
	// ToDelete also keeps others from adding rows that refer to it.
	ToDelete = clause.Locking{Strength: "UPDATE"}
	// ToReferTo only keeps others from deleting a row.
	ToReferTo = clause.Locking{Strength: "KEY SHARE"}
)

// Lock locks the rows that a query selects, in the order of their ids, and returns those ids.
func Lock(query *gorm.DB, purpose clause.Locking) (ids []string, err error) {
	err = query.Clauses(purpose).Order("id").Pluck("id", &ids).Error
	return ids, err
}

// Put stores a row, in place of any row with the same primary key.
func Put(g *gorm.DB, row any) error {
	return g.Clauses(clause.OnConflict{UpdateAll: true}).Create(row).Error
}

// Add stores a row, unless there is a row with the same primary key.
func Add(g *gorm.DB, row any) error {
	return g.Clauses(clause.OnConflict{DoNothing: true}).Create(row).Error
}

// Missing turns GORM's error for a failed lookup into a core.NotFound. It returns any other error as it is.
func Missing(err error, what, id string) error {
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return NotFound(what, id)
	}
	return err
}

// NotFound is the error for a row that is not there.
func NotFound(what, id string) error {
	return core.Errorf(core.NotFound, "there is no %s %q", what, id)
}

// Changed returns the error of an update, or ifNone if the update matched no row.
func Changed(update *gorm.DB, ifNone error) error {
	if update.Error == nil && update.RowsAffected == 0 {
		return ifNone
	}
	return update.Error
}

// One returns a query's row as a domain value, or core.NotFound.
func One[Row, Value any](query *gorm.DB, what, id string, convert func(Row) Value) (Value, error) {
	var row Row
	err := query.Take(&row).Error
	return convert(row), Missing(err, what, id)
}

// All returns a query's rows as domain values.
func All[Row, Value any](query *gorm.DB, convert func(Row) Value) ([]Value, error) {
	var rows []Row
	err := query.Find(&rows).Error
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = convert(row)
	}
	return values, err
}

// Page returns one page of a query's rows as domain values, and how many rows there are in all.
func Page[Row, Value any](query *gorm.DB, page core.Page, order string, convert func(Row) Value) ([]Value, int, error) {
	query = query.Model(new(Row)).Session(&gorm.Session{})
	var total int64
	if err := query.Count(&total).Error; err != nil {
		return nil, 0, err
	}
	if page.Limit > 0 {
		query = query.Limit(page.Limit)
	}
	values, err := All(query.Offset(page.Offset).Order(order), convert)
	return values, int(total), err
}

// Micros returns a time as it is stored: microseconds since the Unix epoch, or zero for the zero time.
func Micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// Now is Micros of the present.
func Now() int64 { return time.Now().UnixMicro() }

// Time undoes Micros.
func Time(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

// Containing narrows a query to the rows whose column holds text, in any letter case. The column must be in lower case.
// The query fails with core.BadRequest if the text is not one that can be searched for.
func Containing(query *gorm.DB, column, text string) *gorm.DB {
	if text == "" {
		return query
	}
	if err := search.Check(text); err != nil {
		refused := query.Session(&gorm.Session{})
		_ = refused.AddError(err) // It returns what it was given.
		return refused
	}
	return query.Where(column+" LIKE ? ESCAPE '!'", Anywhere(strings.ToLower(text)))
}

// Anywhere returns the pattern that finds a text within another, for LIKE with ESCAPE '!'.
func Anywhere(text string) string {
	return "%" + strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`).Replace(text) + "%"
}

// WithinReach narrows a query to the rows whose column names a sandbox that a restricted key may see.
func WithinReach(query *gorm.DB, column string, reach core.Reach) *gorm.DB {
	if reach.KeyID == "" {
		return query
	}
	shared := column + " IN (SELECT subject_id FROM shares WHERE key_id = ?)"
	return query.Where("("+shared+" OR "+column+" IN ?)", reach.KeyID, reach.Lent)
}
