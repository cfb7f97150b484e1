package e2e

type apiKey struct {
	ID, Key, Role string
	LastUsedAt    string `json:"last_used_at"`
}

const ourTeam = "/teams/current"

// newKey makes an API key for the test, and returns a client that has it.
func (c client) newKey(fields object) (client, apiKey) {
	c.t.Helper()
	if fields["name"] == nil {
		fields["name"] = "test"
	}
	key := as[apiKey](c.call("POST", ourTeam+"/keys", fields).is(201))
	c.t.Cleanup(func() { c.call("DELETE", ourTeam+"/keys/"+key.ID, nil) })
	return c.with("X-API-Key", key.Key), key
}

type team struct {
	ID     string
	APIKey string `json:"api_key"`
	Used   struct{ Sandboxes, Snapshots int }
}

// newTeam returns a client of a team that has nothing yet. Its first sandbox waits for a boot.
func (c client) newTeam() (client, team) {
	made := as[team](c.call("POST", "/teams", object{"name": "other"}).is(201))
	return c.with("X-API-Key", made.APIKey), made
}

// otherTeam returns a client of the server's second team.
func (c client) otherTeam() client {
	if c.server.otherTeam == "" {
		_, made := c.newTeam()
		c.server.otherTeam = made.APIKey
	}
	return c.with("X-API-Key", c.server.otherTeam)
}
