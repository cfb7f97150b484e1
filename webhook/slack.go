package webhook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/internal/eventtext"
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
	title := eventtext.Headline(e)
	if subject := cmp.Or(e.SandboxName, eventtext.Subject(e)); subject != "" {
		title += ": " + subject
	}
	message := slackMessage{Text: forSlack(title)}
	for _, text := range []string{title, eventtext.Failure(e), facts(e)} {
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

// facts says what the title does not, and who or what caused the event.
func facts(e core.Event) string {
	parts := eventtext.Facts(e)
	if subject := eventtext.Subject(e); subject != "" && e.SandboxName != "" {
		parts = slices.Insert(parts, 0, subject)
	}
	return strings.Join(append(parts, "By: "+eventtext.Who(e)), " · ")
}
