//go:build slow

package e2e

import (
	"strings"
	"testing"
)

func TestSlowAPhoneShowsThatAKeyIsExpiredAndRestricted(t *testing.T) {
	server := shared(t)
	brief, _ := server.client(t).NewKey(object{"name": strings.Repeat("long ", 12), "restricted": true, "expires_in_seconds": 1})
	eventually(t, "the key has expired", func() bool { return brief.Call("GET", "/sandboxes", nil).Status == 401 })
	b := signedIn(server.operator(t), "admin", "Pocket Admin")
	b.follow("Team")
	b.follow("API keys")
	b.resize(390, 844)
	b.await(`[...document.querySelector("tbody tr").querySelectorAll(".state, .tag")]
		.filter((e) => e.checkVisibility() && e.getBoundingClientRect().right <= e.closest("td").getBoundingClientRect().right)
		.map((e) => e.innerText.trim())`, "Expired,restricted")
	b.inspect("team-expired-key")
	b.follow("Audit log")
	b.shows("#events", "the key has expired")
	b.inspect("team-refusals")
}
