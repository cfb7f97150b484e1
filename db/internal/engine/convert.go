package engine

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"gorm.io/gorm"
)

// Tables are all the tables but that of the migrations, each after those that it refers to.
var Tables = []string{
	"settings", "teams", "users", "memberships", "sessions", "api_keys", "invitations", "shares", "sealed_values",
	"secrets", "sandboxes", "labels", "snapshots", "processes", "runs", "attempts", "ports", "bindings", "past_modes",
	"address_books", "events", "network_events", "templates", "builds", "build_network_events", "leases", "claims",
	"nodes", "parcels", "checkpoints", "copies", "open_tries", "webhooks", "deliveries", "ended_keys",
	"space_surveys", "space_figures", "pasts",
}

// CopyBatch is how many rows one statement copies. With the widest table, that stays under PostgreSQL's 65,535 parameters.
const CopyBatch = 500

// copyBatchBytes ends a batch of large rows early, since PostgreSQL refuses a statement of over 1 GB.
const copyBatchBytes = 16 << 20

// CopyTables copies every row of an SQLite database into a PostgreSQL one, and counts the rows.
func CopyTables(ctx context.Context, from *Conn, to Tx) (rows int64, err error) {
	// One large table may keep SQLite busy for longer than a node may be silent.
	if err := to.Exec("SET LOCAL idle_in_transaction_session_timeout = 0").Error; err != nil {
		return 0, err
	}
	for _, table := range Tables {
		copied, err := copyTable(from.With(ctx), to.DB, table)
		rows += copied
		if err != nil {
			return rows, fmt.Errorf("copy the table %s: %w", table, err)
		}
	}
	return rows, nil
}

func copyTable(from, to *gorm.DB, table string) (copied int64, err error) {
	rows, err := from.Table(table).Rows()
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	for {
		batch, err := readBatch(rows, columns)
		if err != nil || len(batch) == 0 {
			return copied, err
		}
		added := to.Table(table).Create(batch)
		if added.Error != nil {
			return copied, added.Error
		}
		copied += added.RowsAffected
	}
}

// readBatch returns the next rows, each by the names of its columns. It returns none at the end.
func readBatch(rows *sql.Rows, columns []*sql.ColumnType) ([]map[string]any, error) {
	var batch []map[string]any
	bytes := 0
	for len(batch) < CopyBatch && bytes < copyBatchBytes && rows.Next() {
		values := make([]any, len(columns))
		targets := make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := map[string]any{}
		for i, column := range columns {
			row[column.Name()] = values[i]
			switch value := values[i].(type) {
			case string:
				bytes += len(value)
			case []byte:
				bytes += len(value)
			case int64:
				// SQLite keeps truth as a number.
				if strings.EqualFold(column.DatabaseTypeName(), "BOOLEAN") {
					row[column.Name()] = value != 0
				}
			}
		}
		batch = append(batch, row)
	}
	return batch, rows.Err()
}
