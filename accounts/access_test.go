package accounts

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/testenv"
)

func TestAccessEventsAreBoundedAndNoneGoesUncounted(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		log := newAccessLog()
		start := time.Unix(1e9, 0)
		now := start
		stored, told := 0, 0
		lastStored := map[int]time.Time{}
		refuse := func(keyID string, call int) (core.Event, bool) {
			event := core.NewEvent(core.Actor{KeyID: keyID}, core.DidRefuseCall, "call", strconv.Itoa(call))
			event.CreatedAt = now
			return event, log.admit(&event)
		}
		for i, call := range rapid.SliceOfN(rapid.IntRange(0, 40), 50, 200).Draw(t, "calls") {
			now = now.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "seconds")) * time.Second)
			if _, admitted := refuse(fmt.Sprint("other ", i), call); !admitted {
				t.Fatal("one key's refusals hide another's")
			}
			event, admitted := refuse("noisy", call)
			if !admitted {
				continue
			}
			skipped, _ := strconv.Atoi(event.Details["skipped"])
			stored++
			told += 1 + skipped
			tooMany := stored > accessBurst+int(now.Sub(start)/accessInterval)
			if tooMany || told != i+1 || now.Sub(lastStored[call]) < repeatInterval {
				t.Fatalf("after %d refusals in %v, %d events tell of %d", i+1, now.Sub(start), stored, told)
			}
			lastStored[call] = now
		}
	})
}

func TestAPasswordResetLiftsTheLockout(t *testing.T) {
	tm := newTeam(t)
	login := Login{Email: "owner@example.com", Password: "a wrong guess", From: "192.0.2.1/32"}
	testenv.Eventually(t, "the account is locked", func() bool {
		_, err := tm.SignIn(t.Context(), login)
		return core.CodeOf(err) == core.RateLimited
	})
	// The link is made and used elsewhere, as on another node.
	elsewhere := New(tm.db)
	token, err := elsewhere.ResetPassword(t.Context(), login.Email)
	testenv.Must(t, err)
	login.Password = "a new and long one"
	_, _, err = elsewhere.Join(t.Context(), token, login)
	testenv.Must(t, err)
	_, err = tm.SignIn(t.Context(), login)
	testenv.Must(t, err)
}
