// Package identity has the queries for teams, their people and keys, and what restricted keys may see.
//
// Callers reach them through the fields of a db.DB. A change to accounts reads and writes several of these tables,
// so callers make it inside db.DB.Transact, where it is alone.
package identity

import "emberbox/db/internal/engine"

// Tables has this package's groups of queries.
type Tables struct {
	Teams       Teams
	Users       Users
	Members     Members
	Invitations Invitations
	Keys        Keys
	EndedKeys   EndedKeys
	Shares      Shares
}

// On returns the groups for a database or a transaction.
func On(conn *engine.Conn) Tables {
	return Tables{Teams{conn}, Users{conn}, Members{conn}, Invitations{conn}, Keys{conn}, EndedKeys{conn}, Shares{conn}}
}
