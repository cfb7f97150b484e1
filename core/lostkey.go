package core

// KeyLosses is what goes with a master key that is given up, beside every token and the certificate authorities.
type KeyLosses struct {
	Secrets, Webhooks []Belonging
	// Sandboxes, Snapshots and Templates are those that only a fleet's bucket has, encrypted.
	Sandboxes, Snapshots, Templates []Belonging
	// Held has, by a node's name, the sandboxes, snapshots and templates that are lost too unless that node still has its data.
	Held map[string][]Belonging
}

// Belonging names something of a team's for a person to read. Its Name may be empty.
type Belonging struct {
	Team, Name, ID string
}
