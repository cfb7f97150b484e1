package eventtext

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/internal/duration"
)

// details are an event's details that have not been put into words yet.
type details map[string]string

// take returns a detail, or "", and counts it as told.
func (d details) take(name string) string {
	value := d[name]
	delete(d, name)
	return value
}

// say takes a detail, and puts it in place of a phrase's % sign. It returns "" if there is no such detail.
func (d details) say(name, phrase string) string { return fill(phrase, d.take(name)) }

func fill(phrase, value string) string {
	if value == "" {
		return ""
	}
	return strings.Replace(phrase, "%", value, 1)
}

// untold are the details that Subject tells of, or that mean nothing to a person.
var untold = []string{"name", "title", "secret_name", "email", "member_name", "host", "node_seen_at"}

// phrases are for the details that mean the same in every event.
var phrases = map[string]string{
	"access":         "%",
	"ceiling":        "%",
	"env_key":        "as %",
	"exit_code":      "exit code %",
	"from":           "from %",
	"members":        "members removed: %",
	"node":           "node %",
	"port":           "port %",
	"preview_access": "previews are % by default",
	"reason":         "%",
	"role":           "% role",
	"size":           "%",
	"skipped":        "% more before this were not logged",
	"unanswered":     "disk only, since the guest did not answer",
	"unbound":        "secrets left unbound: %",
	"with_key":       "along with the key %",
	"with_member":    "along with the member %",
}

// Facts puts each of an event's details into words, but for its subject. Ids are left to the API.
func Facts(e core.Event) []string {
	d := details(maps.Clone(e.Details))
	facts := ownFacts(e, d)
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if !slices.Contains(untold, name) && !strings.HasSuffix(name, "_id") {
			facts = append(facts, d.say(name, cmp.Or(phrases[name], words(name)+": %")))
		}
	}
	return present(facts)
}

// ownFacts takes the details that an action has its own words for.
func ownFacts(e core.Event, d details) []string {
	switch e.Action {
	case core.DidUpdate:
		return append([]string{renaming(d)}, timers(d.take("timers"))...)
	case core.DidChangeTeam:
		return []string{
			d.say("old_name", "renamed from %"), fill("quota: %", quota(d.take("quota"))), d.say("old_quota", "before: %"),
		}
	case core.DidChangeNetwork:
		return networkChange(d)
	case core.DidRefuseHost:
		d.take("kind")
		reason := d.take("reason")
		return []string{d.say("port", "port %"), core.TrafficReason(reason)}
	case core.DidPublishPort, core.DidUnpublishPort, core.DidRotatePort:
		return []string{strings.Replace(d.say("port", "port %"), "port all", "all ports", 1)}
	case core.DidAddRepo:
		return []string{d.take("path"), d.take("branch"), fmt.Sprintf("%.12s", d.take("commit"))}
	case core.DidStartTry, core.DidEndTry:
		return []string{attempts(d.take("attempts")), d.say("succeeded", "% succeeded"), d.say("passed", "% passed the check")}
	case core.DidEndRun:
		d.take("status") // The headline has it.
	case core.DidEndProcess:
		// Any other status is plain from the headline or the exit code.
		if d.take("status") == string(core.ProcessLost) {
			return []string{"lost"}
		}
	case core.DidRecover:
		return []string{d.say("node", "node % was lost"), checkpoint(d)}
	case core.DidCreateKey:
		expiry := fill("expires %", moment(d.take("expires_at")))
		return []string{d.say("role", "% role"), expiry, d.say("restricted", "restricted")}
	case core.DidChangeRole, core.DidLowerKey:
		return []string{d.say("old_role", "was %, ") + d.say("role", "now %")}
	case core.DidFailSignIn, core.DidRefuseCall:
		d.take("reason") // The error has it.
		return []string{refusedCall(d)}
	}
	return nil
}

// renaming has no old name to tell of in the events of earlier releases.
func renaming(d details) string {
	if d["old_name"] == "" {
		return d.say("name", "named %")
	}
	return d.say("old_name", "renamed from %") + d.say("name", " to %")
}

func attempts(count string) string {
	if count == "1" {
		return "1 attempt"
	}
	return fill("% attempts", count)
}

func checkpoint(d details) string {
	text := fill("went back to the checkpoint of %", moment(d.take("checkpoint_at")))
	if age, err := strconv.Atoi(d.take("age_seconds")); err == nil {
		text += ", which was " + duration.Format(age) + " old"
	}
	return text
}

// moment rewrites a time of the API. It returns any other text as it is.
func moment(text string) string {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return text
	}
	return at.UTC().Format("2 Jan 2006, 15:04 UTC")
}

var frontEnds = map[string]string{"api": "the API", "dashboard": "the dashboard", "mcp": "MCP", "e2b": "E2B's API"}

func refusedCall(d details) string {
	via := d.take("via")
	return d.say("call", "% ") + fill("through %", cmp.Or(frontEnds[via], via))
}
