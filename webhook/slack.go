package webhook

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"emberbox/core"
)

// maxSlackText is how many characters of a text are shown. Escaping makes five of one at most, and Slack takes 3,000.
const maxSlackText = 500

// slackMessage is a body for one of Slack's incoming webhooks.
type slackMessage struct {
	// Text is what notifications show.
	Text        string       `json:"text"`
	Markdown    bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

// slackEscapes are for the characters with which Slack writes mentions and links.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackMessageOf puts all that a guest or a user has written in plain text, which cannot mention, link or format.
func slackMessageOf(e core.Event, link string) slackMessage {
	title := e.Headline()
	if subject := cmp.Or(e.SandboxName, e.Details["name"]); subject != "" {
		title += ": " + subject
	}
	message := slackMessage{Text: forSlack(title)}
	for _, text := range []string{title, e.Error, facts(e)} {
		if strings.TrimSpace(text) != "" {
			message.add(slackText{Type: "plain_text", Text: forSlack(text), Emoji: new(false)})
		}
	}
	if link != "" {
		message.add(slackText{Type: "mrkdwn", Text: "<" + slackEscapes.Replace(link) + "|Open in Emberbox>", Verbatim: true})
	}
	return message
}

func (m *slackMessage) add(text slackText) {
	m.Blocks = append(m.Blocks, slackBlock{Type: "section", Text: text})
}

func forSlack(text string) string {
	if short := fmt.Sprintf("%.*s", maxSlackText, text); short != text {
		text = short + "…"
	}
	return slackEscapes.Replace(text)
}

// facts lists an event's details, and who or what caused it. It leaves out ids, and the name that the title has.
func facts(e core.Event) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(e.Details)) {
		inTitle := name == "name" && e.SandboxName == ""
		if !inTitle && !strings.HasSuffix(name, "_id") {
			parts = append(parts, name+": "+e.Details[name])
		}
	}
	if e.ActorName != "" {
		parts = append(parts, "by: "+e.ActorName)
	} else {
		parts = append(parts, "cause: "+string(e.Cause))
	}
	return strings.Join(parts, " · ")
}
