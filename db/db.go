// Package db holds the server's intent: teams and their accounts, sandboxes, snapshots and secrets.
//
// It takes and returns core types. Its SQL is the same for SQLite and PostgreSQL, except for what only one machine
// or only a fleet needs. A commit is on disk when a call returns, and an error means that there was no commit.
// A lookup by team reports another team's rows as core.NotFound.
//
// On PostgreSQL, a write locks only the rows that it changes. Package db/internal/engine gives the order of the locks.
package db

import (
	"context"

	"golang.org/x/sync/semaphore"

	"emberbox/db/identity"
	"emberbox/db/internal/engine"
	"emberbox/db/logs"
	"emberbox/db/webhooks"
)

// guestWriters is how many of a server's transactions its guests can have open. The rest stay free for its callers.
const guestWriters = engine.MaxWriters / 2

// DB is an open database, or a transaction in one. Each field has the queries for one kind of row.
type DB struct {
	conn *engine.Conn

	Sandboxes    Sandboxes
	Snapshots    Snapshots
	Processes    Processes
	Runs         Runs
	Attempts     Attempts
	Ports        Ports
	Bindings     Bindings
	AddressBooks AddressBooks
	Claims       Claims
	Space        Space

	Templates Templates
	Builds    Builds
	Secrets   Secrets
	Sealed    Sealed

	Nodes    Nodes
	Copies   Copies
	Bundles  Bundles
	Leases   Leases
	Settings Settings

	Events  logs.Events
	Traffic logs.Traffic

	Webhooks   webhooks.Webhooks
	Deliveries webhooks.Deliveries

	Teams       identity.Teams
	Users       identity.Users
	Members     identity.Members
	Invitations identity.Invitations
	Keys        identity.Keys
	EndedKeys   identity.EndedKeys
	Shares      identity.Shares
}

// on returns the queries for a database or a transaction.
func on(conn *engine.Conn) *DB {
	accounts, history, hooks := identity.On(conn), logs.On(conn), webhooks.On(conn)
	return &DB{
		conn: conn,

		Sandboxes: Sandboxes{conn}, Snapshots: Snapshots{conn}, Processes: Processes{conn}, Runs: Runs{conn},
		Attempts: Attempts{conn}, Ports: Ports{conn}, Bindings: Bindings{conn}, Claims: Claims{conn}, Space: Space{conn},
		AddressBooks: AddressBooks{conn, semaphore.NewWeighted(guestWriters)},

		Templates: Templates{conn}, Builds: Builds{conn}, Secrets: Secrets{conn}, Sealed: Sealed{conn},

		Nodes: Nodes{conn}, Copies: Copies{conn}, Bundles: Bundles{conn}, Leases: Leases{conn}, Settings: Settings{conn},

		Events: history.Events, Traffic: history.Traffic,

		Webhooks: hooks.Webhooks, Deliveries: hooks.Deliveries,

		Teams: accounts.Teams, Users: accounts.Users, Members: accounts.Members,
		Invitations: accounts.Invitations, Keys: accounts.Keys, Shares: accounts.Shares,
		EndedKeys: accounts.EndedKeys,
	}
}

// OpenSQLite opens or makes the database at path, and migrates it.
func OpenSQLite(path string) (*DB, error) {
	conn, err := engine.OpenSQLite(path)
	if err != nil {
		return nil, err
	}
	return on(conn), nil
}

// OpenPostgres connects to the database at a URL, and migrates it.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	conn, err := engine.OpenPostgres(ctx, url)
	if err != nil {
		return nil, err
	}
	return on(conn), nil
}

// Close closes the database.
func (d *DB) Close() error { return d.conn.Close() }

// Transact runs f with a DB whose writes are one commit, or none if f fails.
//
// No other transaction runs meanwhile, in the whole fleet. So f needs no locks, but this is only for what is rare.
func (d *DB) Transact(ctx context.Context, f func(*DB) error) error {
	return d.conn.WriteAlone(ctx, func(tx engine.Tx) error { return f(on(tx.Conn())) })
}

// TransactTeam is Transact that holds up only the team's other such calls. It suits counting rows and adding more.
//
// Other writes go on meanwhile, so f must not rely on a row that it has only read. To keep to the order of locks,
// f may change at most one existing sandbox, snapshot, template or secret. It cannot call Transact.
func (d *DB) TransactTeam(ctx context.Context, teamID string, f func(*DB) error) error {
	return d.conn.Write(ctx, func(tx engine.Tx) error {
		if err := takeTeamsTurn(tx, teamID); err != nil {
			return err
		}
		return f(on(tx.Conn()))
	})
}

func takeTeamsTurn(tx engine.Tx, teamID string) error { return tx.TakeTurn("team " + teamID) }

// ActAs makes every write from now on a node's, which may change no other node's sandboxes. Nothing else may be using d.
func (d *DB) ActAs(node string) { d.conn.ActAs(node) }

// Lock waits for a lock that every node of a fleet respects. It ends with its holder's connection.
// On SQLite it does nothing.
func (d *DB) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return d.conn.Lock(ctx, name)
}

// Notify passes a message, of under 8,000 bytes, to all who Listen. It needs PostgreSQL.
func (d *DB) Notify(ctx context.Context, message string) error { return d.conn.Notify(ctx, message) }

// Listen calls listening, and then hear with each message, until ctx is done or the connection fails.
func (d *DB) Listen(ctx context.Context, listening func(), hear func(message string)) error {
	return d.conn.Listen(ctx, listening, hear)
}

// LocalAddress is the address from which this machine reaches PostgreSQL, or "" if it uses a socket file.
func (d *DB) LocalAddress(ctx context.Context) (string, error) { return d.conn.LocalAddress(ctx) }
