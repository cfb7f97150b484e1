package webhook

import (
	"encoding/json"
	"html"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
)

func TestNoTextOfAnEventIsMarkupForSlack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"<!channel>", "<@U024BE7LH>", "<https://evil.test|Open>", "&lt;", "*bold*", "`", "@here", "\n", " ", "é", "\xff",
		strings.Repeat("&", 700),
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	property.Check(t, func(t *rapid.T) {
		event := core.Event{
			TeamID: "team", SandboxID: "box", Action: rapid.SampledFrom(core.Actions).Draw(t, "action"),
			SandboxName: text.Draw(t, "sandbox"), ActorName: text.Draw(t, "actor"), Error: text.Draw(t, "error"),
			Details: map[string]string{"name": text.Draw(t, "name"), "status": text.Draw(t, "status")},
		}
		body, err := render(core.SlackFormat, event, "https://app.test")
		var message slackMessage
		if err != nil || json.Unmarshal(body, &message) != nil {
			t.Fatalf("got %s: %v", body, err)
		}
		if message.Markdown || strings.ContainsAny(message.Text, "<>") {
			t.Errorf("the notification is markup: %s", body)
		}
		last := len(message.Blocks) - 1
		if link := message.Blocks[last].Text.Text; !strings.HasPrefix(link, "<https://app.test/app/team/") {
			t.Errorf("the link is %s", link)
		}
		for _, block := range message.Blocks[:last] {
			shown := block.Text.Text
			length := utf8.RuneCountInString(shown)
			if block.Text.Type != "plain_text" || strings.ContainsAny(shown, "<>") || length < 1 || length > 3000 {
				t.Errorf("Slack would parse or refuse %+v", block)
			}
		}
	})
}

func TestASlackMessageSaysWhatHappened(t *testing.T) {
	edit := core.Edit{Sandbox: core.Sandbox{ID: "box", TeamID: "team", Name: "port"}, By: core.Server("team", core.ByGuest)}
	const said = "tests <!here> failed & stopped"
	edit.RecordRunEnd(core.Run{ID: "run", Status: core.RunFailed, Error: &core.Error{Message: said}})
	var lines []string
	for _, block := range slackMessageOf(edit.Unsaved[0], "").Blocks {
		lines = append(lines, html.UnescapeString(block.Text.Text))
	}
	if got := strings.Join(lines, "\n"); got != "Run failed: port\n"+said+"\nBy: The sandbox" {
		t.Errorf("it reads:\n%s", got)
	}
}

func TestASlackURLGetsTheSlackFormat(t *testing.T) {
	for address, want := range map[string]core.WebhookFormat{
		"HTTPS://Hooks.Slack.com/services/T0/B0/x": core.SlackFormat,
		"https://hooks.slack.com.example.test/x":   core.StandardFormat,
	} {
		hook, _, err := define(core.WebhookSpec{Name: "chat", URL: " " + address + "\r\n"})
		if err != nil || hook.Format != want {
			t.Errorf("%q has the format %q: %v", address, hook.Format, err)
		}
	}
}
