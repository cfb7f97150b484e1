package apitest

import (
	"crypto/rand"
	"net/http"
)

// OurTeam is the path of the caller's own team.
const OurTeam = "/teams/current"

// APIKey is a key as the API shows it.
type APIKey struct {
	ID, Name, Key, Role string
	ParentID            string `json:"parent_id"`
	MCP                 bool
	LastUsedAt          string `json:"last_used_at"`
}

// NewKey makes an API key for the rest of the test, and returns a client that has it.
func (c Client) NewKey(fields Object) (Client, APIKey) {
	c.T.Helper()
	if fields["name"] == nil {
		fields["name"] = "test"
	}
	key := As[APIKey](c.Call("POST", OurTeam+"/keys", fields).Is(http.StatusCreated))
	c.T.Cleanup(func() { c.Call("DELETE", OurTeam+"/keys/"+key.ID, nil) })
	return c.WithKey(key.Key), key
}

// Team is a team as the API shows it.
type Team struct {
	ID     string
	APIKey string `json:"api_key"`
	Used   struct{ Sandboxes, Snapshots int }
}

// Team returns the client's own team.
func (c Client) Team() Team {
	c.T.Helper()
	return Get[[]Team](c, "/teams")[0]
}

// NewTeam returns a client of a team that has nothing yet.
func (c Client) NewTeam() (Client, Team) {
	c.T.Helper()
	made := As[Team](c.Call("POST", "/teams", Object{"name": "other-" + rand.Text()[:8]}).Is(http.StatusCreated))
	return c.WithKey(made.APIKey), made
}

// Invite returns a link that joins the client's team with a role.
func (c Client) Invite(role string) string {
	c.T.Helper()
	made := c.Call("POST", OurTeam+"/invitations", Object{"role": role}).Is(http.StatusCreated)
	return As[struct{ URL string }](made).URL
}

// UserID finds a member of the client's team.
func (c Client) UserID(email string) string {
	c.T.Helper()
	type member struct {
		UserID string `json:"user_id"`
		Email  string
	}
	for _, m := range Get[struct{ Members []member }](c, OurTeam+"/members").Members {
		if m.Email == email {
			return m.UserID
		}
	}
	return ""
}
