// Package eventtext puts events into plain words, the same for the dashboard, its search, the CLI and Slack.
//
// The words are made when an event is read, so they also fit the rows of earlier releases. A detail that this
// package does not know is shown by its name. The result holds users' and guests' text, which the caller must escape.
package eventtext

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"emberbox/core"
)

// headlines are for the actions whose own words would not do.
var headlines = map[core.Action]string{
	core.DidAskAgent:       "Run requested",
	core.DidCancelRun:      "Run told to stop",
	core.DidChooseSecret:   "Default secret changed",
	core.DidAnswerAgain:    "Guest answers again",
	core.DidAddRepo:        "Repository added",
	core.DidRefuseHost:     "Host refused",
	core.DidUpdate:         "Settings changed",
	core.DidRunOutOfMemory: "Ran out of memory",
	core.DidLowerKey:       "Key's role lowered",
}

// failureHeadlines are for the actions that did happen, although their events have an error.
var failureHeadlines = map[core.Action]string{
	core.DidEndBuild:   "Template build failed",
	core.DidGoSilent:   "Guest stopped answering",
	core.DidStrand:     "Stranded",
	core.DidFailSignIn: "Sign-in failed",
	core.DidRefuseCall: "Call refused",
}

// stopped is the status of a process that somebody told to stop.
const stopped = "stopped"

// Headline says what happened.
func Headline(e core.Event) string {
	switch {
	case e.Action == core.DidEndRun:
		return "Run " + e.Details["status"]
	case e.Action == core.DidEndProcess && e.Details["status"] == stopped:
		return "Process stopped"
	case e.Action == core.DidEndBuild && strings.HasPrefix(e.Error, string(core.Cancelled)):
		return "Template build cancelled"
	case e.Action == core.DidEndBuild && e.Error == "":
		return "Template built"
	case failureHeadlines[e.Action] != "":
		return failureHeadlines[e.Action]
	case e.Error != "":
		return "Not " + words(e.Action)
	}
	return cmp.Or(headlines[e.Action], capital(words(e.Action)))
}

var causes = map[core.Cause]string{
	core.ByRequest:     "A request",
	core.ByAutoPause:   "The pause timer",
	core.ByIdle:        "The idle timer",
	core.ByAutoDelete:  "The delete timer",
	core.ByMaxLifetime: "The age limit",
	core.ByDeadline:    "The client's timeout",
	core.ByCheckpoint:  "The checkpoint timer",
	core.ByExpiry:      "Its expiry",
	core.ByDrain:       "A drain of the host",
	core.ByFullHost:    "The host's full disk",
	core.ByCrash:       "A crash",
	core.ByServerStart: "The server's start",
	core.ByPreview:     "A visit to a preview",
	core.ByRunDone:     "End of the run",
	core.ByTryDone:     "End of the try",
	core.ByGuest:       "The sandbox",
	core.ByLostNode:    "A lost node",
	core.ByHost:        "The server",
}

// Who names the key or the person that asked, or else what caused the event.
func Who(e core.Event) string { return cmp.Or(e.ActorName, causes[e.Cause], capital(words(e.Cause))) }

// Details is all that an event has to say besides its headline: its subject, its facts and its failure.
func Details(e core.Event) string {
	return strings.Join(present(slices.Concat([]string{Subject(e)}, Facts(e), []string{Failure(e)})), " · ")
}

// Subject names the key, person, secret or other thing that an event is about. It is never the sandbox.
func Subject(e core.Event) string {
	d := e.Details
	switch {
	case e.Action == core.DidUpdate:
		return ""
	case d["member_name"] != "":
		return d["member_name"] + " (" + d["email"] + ")"
	case d["title"] != "":
		return "the cached image " + d["title"]
	case strings.HasPrefix(d["name"], core.CachedPrefix):
		return aCachedImage
	}
	return cmp.Or(d["name"], d["secret_name"], d["email"], d["host"])
}

const aCachedImage = "a cached image"

var cachedName = regexp.MustCompile(`(?:template )?"?` + regexp.QuoteMeta(core.CachedPrefix) + `[0-9a-f]+"?`)

// Failure is an event's error, without the code that a build's has in front.
func Failure(e core.Event) string {
	text := e.Error
	if e.Action == core.DidEndBuild {
		code, message, _ := strings.Cut(text, ": ")
		text = cmp.Or(message, words(strings.Replace(code, "_cmd_", "_command_", 1)))
	}
	text = cachedName.ReplaceAllString(text, aCachedImage)
	return strings.Join(strings.Fields(text), " ")
}

// words turns a code such as idle_timeout into text.
func words[T ~string](code T) string { return strings.ReplaceAll(string(code), "_", " ") }

// capital is for the words of a code, which are ASCII.
func capital(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}

// present leaves out the parts that are empty.
func present(parts []string) []string {
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}
