//go:build slow

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"emberbox/core"
)

// prompt sends one, and waits until the box is ready for the next.
func (b tab) prompt(text string) {
	b.t.Helper()
	b.fill("Prompt", text)
	b.click("Send")
	b.await(`document.querySelector("[name=prompt]").value`, "")
}

func (b tab) runsAre(statuses string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll(".run > footer .state")].map((e) => e.innerText)`, statuses)
}

func TestSlowARunIsWatchedCancelledAndForked(t *testing.T) {
	cli := newOperator(t)
	c, b := cli.server.client(t), signedIn(cli, "member", "Wat Cher")
	b.follow("Choose its settings")
	b.choose("agent", core.CustomAgent)
	b.click("Custom")
	b.fill("Name", "watched", "Its command", "sh -c", "Memory, MiB", "256", "Disk, MiB", "2048")
	b.follow("Create the sandbox")
	sb := c.find(c.list("q=watched")[0].ID)
	b.prompt(`echo '{"type": "tool_call", "tool": "Bash", "call_id": "1", "text": "` + hostile + `"}'; ` + gated("open") +
		`; echo '{"type": "tool_result", "call_id": "1", "text": "` + hostile + ` broke", "is_error": true}'; ` +
		`echo '{"type": "usage", "usage": {"input_tokens": 1200, "cost_usd": 0.25}}'`)
	b.shows(".events", "before")
	b.shows(".tool", hostile)
	b.prompt("echo never")
	b.runsAre("Running,Queued")
	b.click("Remove the queued prompt")
	b.runsAre("Running,Cancelled")

	// Neither a prompt that is half typed nor the transcript is lost to a reload.
	b.fill("Prompt", "sleep 999")
	b.do(chromedp.Reload())
	b.shows(".events", "before")
	b.click("Fork", "Keep the agent's run going in each")
	b.follow("Fork")
	fork := c.find(c.list("order=desc")[0].ID)
	b.follow("Agent")
	sb.sh("touch open")
	b.shows(".events .said", "before\nafter")
	b.clickOne(".tool.failed strong", "Bash")
	b.shows(".tool .result", hostile+" broke")
	b.shows(".run > footer", "1,200 tokens · $0.25")
	b.await(`document.querySelectorAll("main img").length`, "0")
	b.click("Send")
	b.runsAre("Succeeded,Cancelled,Running")
	b.click("Cancel the run", "Cancel the run")
	b.runsAre("Succeeded,Cancelled,Cancelled")
	b.clickOne(".run:last-child button", "Continue")
	b.runsAre("Succeeded,Cancelled,Cancelled,Running")
	b.click("Cancel the run", "Cancel the run")

	b.clickOne("summary", "Options")
	b.expected.Store("400", nil)
	b.fill("Cost limit, $", "NaN", "Prompt", `echo '{"type": "usage", "usage": {"cost_usd": 1.5}}'; sleep 999`)
	b.click("Send")
	b.shows(".form-error", "“Cost limit, $” must be in dollars")
	b.fill("Cost limit, $", " $1 ")
	b.click("Send")
	b.shows(".run .notice", "past its budget of $1")
	b.shows("#total", "5 runs · $1.75 in all")

	fork.sh("touch open")
	fork.finish(run{ID: "latest"}, "succeeded")
	b.follow("Branches")
	b.click("Select watched", "Select "+fork.Name)
	b.follow("Compare")
	b.columnIs("outcome", "Failed; Succeeded")
	b.columnIs("cost", "$1.75; $0.25")
	b.open(sb, "Events")
	for _, headline := range []string{"Run requested", "Run told to stop", "Run succeeded", "Run failed"} {
		b.shows("#events", headline)
	}

	viewer := signedIn(cli, "viewer", "Vera Viewer")
	viewer.open(sb, "Agent")
	viewer.shows("#talk", "$1.75 in all")
	viewer.lacks("ember-transcript, #ask, .run button")
}

func TestSlowALongTranscriptIsPagedAndOutlastsTheServer(t *testing.T) {
	cli := newOperator(t)
	s := cli.server
	sb, b := s.client(t).create(object{"agent": shellAgent}), signedIn(cli, "member", "Lon Gread")
	// The lines on the page, which must be consecutive, as their first and their last.
	const window = `((lines) => lines.every((n, i) => n === lines[0] + i) ? [lines[0], lines.at(-1)] : lines)` +
		`([...document.querySelectorAll(".events .said")].map((e) => +e.innerText))`
	b.open(sb, "Agent")
	b.prompt("seq 5; until test -e go; do sleep 0.1; done; seq 6 10; until test -e more; do sleep 0.1; done; seq 11 5000")
	b.await(window, "1,5")
	b.expected.Store("anything", nil)
	s.kill()
	b.await(`document.querySelector("ember-transcript").dataset.state`, "lost")
	s.start(t)
	sb.sh("touch go")
	b.await(window, "1,10")
	b.expected.Delete("anything")

	sb.sh("touch more")
	b.await(window, "4701,5000")
	b.await(`((e) => e.scrollHeight - e.scrollTop - e.clientHeight < 8)(document.querySelector("ember-conversation"))`, "true")
	b.do(chromedp.Reload())
	b.await(window, "4851,5000")
	for _, step := range [][2]string{
		{"Earlier events", "4701,5000"}, {"Earlier events", "4551,4850"}, {"Earlier events", "4401,4700"},
		{"Later events", "4551,4850"}, {"Skip to the end", "4851,5000"},
	} {
		b.click(step[0])
		b.await(window, step[1])
	}

	// One event may be larger than what is read at a time.
	b.prompt("echo 5001; head -c 2000000 /dev/zero | tr '\\0' x; echo")
	b.runsAre("Succeeded,Succeeded")
	b.do(chromedp.Reload())
	b.shows(".run:last-child .events", "more characters]")
	for range 10 {
		sb.ask("true", nil)
	}
	b.runsAre(strings.Repeat("Succeeded,", 9) + "Succeeded")
	b.shows("#total", "12 runs")
	b.follow("Earlier runs")
	b.shows(".prompt", "seq 11 5000")
}

func TestSlowClaudeCodeIsWatchedInTheBrowser(t *testing.T) {
	cli := newOperator(t)
	c, b := cli.server.client(t), signedIn(cli, "admin", "Cla Ude")
	offerAnthropic()
	c.Secret(object{"name": "stale", "provider": "anthropic", "value": newKey()})
	c.Secret(object{"name": "paid", "provider": "anthropic", "value": modelKey})
	b.follow("Choose its settings")
	b.choose("agent", "claude-code")
	b.shows(".key-note:not([hidden])", "none is the default")
	b.follow("Secrets")
	b.click("More for paid", "Make it the default")
	b.shows("tr:has(.tag)", "paid")

	b.follow("Sandboxes")
	b.follow("Choose its settings")
	b.choose("agent", "claude-code")
	b.shows(".key-note:not([hidden])", "key, paid,")
	b.click("Custom", "Allow list")
	b.fill("Name", "claude", "Memory, MiB", "2048", "Disk, MiB", "8192", "Allowed hosts and URLs, one on each line", "good.test")
	b.follow("Create the sandbox")
	// A prompt waits for a sandbox whose template is being built.
	b.prompt("RUN<<echo $((6 * 7)) | tee answer>>")
	sb := c.started(c.find(c.list("q=claude")[0].ID))
	sb.finish(run{ID: "latest"}, "succeeded")
	b.shows(".events", "Done: 42")
	b.clickOne(".tool.done strong", "Bash")
	b.shows(".tool .result", "42")
	b.shows(".run > footer", "tokens · $")
	b.inspect("claude-code")
	sb.expect("cat answer", "42")

	b.follow("Network")
	b.shows("[id^=agent-rule]", "api.anthropic.com")
	c.Call("DELETE", "/secrets/paid", nil).Is(204)
	b.follow("Agent")
	b.shows("#keyless", "needs a key in ANTHROPIC_API_KEY")
}
