package ident

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"emberbox/internal/property"
)

func TestAKeyComesBackFromTheFormThatOlderClientsCheck(t *testing.T) {
	checked := regexp.MustCompile(`^e2b_[0-9a-f]+$`)
	property.Check(t, func(t *rapid.T) {
		key := rapid.StringMatching(`ss_live_[!-~]{1,40}`).Draw(t, "key")
		written := Key(key)
		if !checked.MatchString(written) || ParseKey(written+"\r\n") != key || ParseKey(key) != key {
			t.Fatalf("it is written as %s", written)
		}
	})
}

func TestASandboxIDSplitsAgainAndNoPathKeepsItsSecret(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		id := uuid.UUID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "id")).String()
		secret := rapid.StringMatching(`([a-z2-7]{25})?`).Draw(t, "secret")
		joined := SandboxID(id, secret)
		if gotID, gotSecret := ParseSandboxID(" " + strings.ToUpper(joined)); gotID != id || gotSecret != secret {
			t.Fatalf("%s splits into %s and %s", joined, gotID, gotSecret)
		}
		if got := WithoutSecret("/v2/sandboxes/" + joined + "/connect"); got != "/v2/sandboxes/"+id+"/connect" {
			t.Fatalf("the path is %s", got)
		}
	})
}
