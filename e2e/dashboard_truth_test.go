//go:build slow

package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
)

func TestSlowARaisedLimitIsKeptAndContinuesARunThatAForkInherits(t *testing.T) {
	cli := newOperator(t)
	c, b := cli.server.client(t), signedIn(cli, "member", "Ray Sed")
	sb := c.create(object{"name": "limited", "agent": shellAgent})
	b.open(sb, "Agent")
	b.clickOne("summary", "Options")
	b.fill("Token limit", "10")
	b.prompt(`echo '{"type": "tool_call", "tool": "Edit", "input": {"path": "a.go", "lines": [1, 2]}}'; ` +
		`echo '{"type": "usage", "usage": {"input_tokens": 50}}'`)
	b.runsAre("Failed")
	b.await(`document.querySelector(".tool .input")?.textContent`, "path: a.go\nlines:\n  - 1\n  - 2")

	b.fill("Token limit", "100", "Prompt", "echo drafted")
	b.do(chromedp.Reload())
	b.await(`[...document.querySelectorAll("#ask :is(textarea, [open] [name=token_limit])")].map((e) => e.value)`,
		"echo drafted,100")
	b.click("Continue")
	b.runsAre("Failed,Succeeded")
	b.lacks(".run > footer button")
	taken := sb.snapshot(nil)
	b.click("Send")
	b.runsAre("Failed,Succeeded,Succeeded")
	sb.Call("POST", sb.Path("/rollback"), object{"snapshot_id": taken.ID}).Is(200)
	b.runsAre("Failed,Succeeded,Undone")
	b.inspect("undone-run")

	sb.start("job", "sleep 999", nil)
	b.follow("Processes")
	b.click("Stop job", "Stop")
	b.shows("tr.chosen", "Stopped")
	b.shows("tr.chosen", "by ")

	b.open(sb.fork(1)[0], "Agent")
	b.runsAre("Failed,Succeeded")
	b.shows(".events", "Edit")
	b.shows("#inheritance", "Its own runs begin here")
	b.inspect("inherited-runs")
}

func TestSlowFilesAreComparedWithTheirCommonAncestor(t *testing.T) {
	cli := newOperator(t)
	c, b := cli.server.client(t), signedIn(cli, "member", "Abe Ancestor")
	trunk := c.create(object{"name": "ancestor"})
	trunk.sh("cd /workspace; echo true >script; printf 'a\\nb\\n' >text")
	early := trunk.snapshot(object{"name": "early"})
	trunk.sh(`cd /workspace; chmod +x script; printf 'a\r\nb\r\n' >text; ln -s text link`)
	ofLate := c.create(object{"name": "of-late", "from_snapshot": trunk.snapshot(nil).ID})
	ofEarly := c.create(object{"name": "of-early", "from_snapshot": early.ID})
	b.open(trunk, "Branches")
	b.click("Select "+ofLate.Name, "Select "+ofEarly.Name)
	b.follow("Compare")
	for _, text := range []string{
		"the snapshot early", "0 files changed", "made executable", `a link to "text"`, "line ends changed from LF to CRLF",
	} {
		b.shows("#comparison", text)
	}
	b.inspect("compare-notes")

	b.expected.Store("404", nil)
	b.fill("Directory", "/nowhere")
	b.click("Compare files")
	b.shows(".form-error", "nowhere")
	b.lacks("#comparison table")

	// The parent's past goes through its rollback, and a deleted snapshot lives on in its fork's first disk.
	trunk.Call("POST", trunk.Path("/rollback"), object{"snapshot_id": early.ID}).Is(200)
	c.Call("DELETE", "/snapshots/"+early.ID, nil).Is(204)
	b.open(trunk, "Branches")
	b.click("Select "+trunk.Name, "Select "+ofLate.Name, "Select "+ofEarly.Name)
	b.follow("Compare")
	b.shows("#base", "the moment at which of-early began")
}
