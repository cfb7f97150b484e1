//go:build slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// signedIn opens a tab as a new member of the shared server's first team.
func signedIn(cli operator, role, name string) tab {
	b := newTab(cli)
	b.join(cli.server.client(cli.T).Invite(role), name, "Join the team")
	return b
}

func (b tab) open(sb box, name string) {
	b.t.Helper()
	b.visit(evaluate[string](b, `document.querySelector(".brand").href`) + "/" + sb.ID)
	b.follow(name)
}

func TestSlowLogsFilesAndRefusedHosts(t *testing.T) {
	cli := newOperator(t)
	b := signedIn(cli, "member", "Lin Logs")
	b.follow("Choose its settings")
	b.click("Custom", "Allow list")
	b.expected.Store("400", nil)
	b.fill("Name", "made", "Memory, MiB", "256", "Disk, MiB", "2048",
		"Allowed hosts and URLs, one on each line", " good.test \r\r", "Pause when idle for", "7")
	b.click("Create the sandbox")
	b.shows(".form-error", "“Pause when idle for” must be a time with its unit")
	b.await(`document.activeElement.name`, "idle_timeout")
	b.fill("Pause when idle for", "2 H")
	b.follow("Create the sandbox")
	b.shows("#status", "Active")
	b.shows(".facts", "Pauses after 2h idle")
	b.await(`document.querySelectorAll(".chart .line").length`, "3")
	c := cli.server.client(t)
	sb := c.find(c.list("q=made")[0].ID)

	// Saving sends only what was edited, and never deletes.
	b.follow("Settings")
	b.fill("Delete at the age of", "1s")
	b.click("Save")
	b.shows(".form-error", "would delete it at once")
	sb.Call("PATCH", sb.Path(""), object{"timeout_seconds": 9999}).Is(204)
	b.fill("Delete at the age of", "7d", "Name", "renamed")
	b.click("Save")
	b.shows("h1", "renamed")
	if timeout := sb.get().Timeout; timeout == nil || *timeout != 9999 {
		t.Errorf("a timer that was set meanwhile is %v", timeout)
	}

	b.follow("Processes")
	b.click("Start a process")
	b.fill("Command", `printf '10%%\r20%%\rfirst\n'; until [ -e go ]; do sleep 0.1; done; `+
		`printf '\033[31m%s\n' '`+hostile+`' >&2; exit 3`)
	b.follow("Start")
	b.await(`document.querySelector("ember-log").innerText`, "first\n")
	sb.sh("touch /workspace/go")
	b.shows("ember-log", "first\n"+hostile+"\n[ended with exit code 3]")
	b.shows("table", "Exit 3")

	b.follow("Network")
	sb.fetches("https://other.test/dashboard; getent hosts all; curl -sS http://other.test", "Could not resolve")
	b.shows("table", "other.test")
	b.await(`[...document.querySelectorAll("#refused li")].map((e) => e.id)`, "refused-other.test")
	b.click("Allow other.test")
	b.shows("#refused", "Nothing")
	sb.fetches("-o /dev/null -w %{http_code} https://other.test/dashboard", "200")

	sb.sh("cd /workspace; mkdir sub; echo '<script>alert(1)</script>' >'sub/" + hostile + ".html'")
	b.follow("Files")
	b.follow("sub")
	local := filepath.Join(t.TempDir(), "a b&c#.txt")
	must(t, os.WriteFile(local, []byte("uploaded"), 0o600))
	b.shows(".files", hostile)
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[data-upload]"), []string{local}))
	b.shows(".files", "a b&c#.txt")
	sb.expect("cat '/workspace/sub/a b&c#.txt'", "uploaded")
	b.follow(hostile + ".html")
	b.shows(".source", "<script>alert(1)</script>")
	b.await(`document.querySelectorAll("main img, main script").length`, "0")
	download := evaluate[string](b, `fetch(document.querySelector("[download]").href)`+
		`.then(async (r) => r.headers.get("content-disposition") + await r.text())`)
	if !strings.HasPrefix(download, "attachment") || !strings.HasSuffix(download, "</script>\n") {
		t.Errorf("the download is %q", download)
	}
}

func TestSlowForkCompareAndRollBack(t *testing.T) {
	cli := newOperator(t)
	c := cli.server.client(t)
	trunk, b := c.create(object{"name": "trunk"}), signedIn(cli, "member", "Fay Forks")
	trunk.sh("cd /workspace; printf 'one\\ntwo\\n' >plan; echo old >gone")
	b.open(trunk, "Branches")
	b.click("Snapshot")
	b.fill("Name", "start")
	b.click("Take the snapshot")
	for n := range 2 {
		b.click("Fork start")
		b.await(`[document.querySelectorAll(".snapshot + ul .state.good").length, document.querySelector(".htmx-request")]`,
			fmt.Sprint(n+1, ","))
	}
	forks := c.list("q=start&order=asc")
	for i, change := range []string{"sed -i s/two/left/ plan; rm gone", "sed -i s/two/right/ plan; echo '" + hostile + "' >new"} {
		c.find(forks[i].ID).sh("cd /workspace; " + change)
		b.click("Select " + forks[i].Name)
	}
	b.follow("Compare")
	b.shows("#comparison", "2 files changed")
	b.await(`[...document.querySelectorAll(".sides tbody")]`+
		`.map((file) => [file.rows[0].innerText, ...[...file.rows[1].cells].map((cell) =>
		cell.querySelector(".state")?.innerText + `+
		`[...cell.querySelectorAll("del, ins")].map((line) => " " + line.localName + " " + line.innerText).join(""))])`+
		`.join("; ")`,
		"gone,Removed del old,undefined; new,undefined,Added ins "+hostile+"; "+
			"plan,Changed del two ins left,Changed del two ins right")

	trunk.sh("echo ruined >/workspace/plan")
	b.open(trunk, "Branches")
	b.click("More for start", "Roll back trunk to start", "Roll back")
	b.shows("#toasts", "Rolled trunk back")
	trunk.expect("cat /workspace/plan", "one\ntwo")
	b.click("More for start", "Delete", "Delete")
	b.lacks(".snapshot")
	b.await(`document.querySelectorAll(".tree > li > ul > li").length`, "2")
}

func TestSlowAnAdminsSecretIsBoundByAMemberWhoCannotReadIt(t *testing.T) {
	cli := newOperator(t)
	c, world, admin := cli.server.client(t), sharedWorld(t), signedIn(cli, "admin", "Ann Admin")
	first, second := newKey(), newKey()
	t.Cleanup(func() {
		c.Call("DELETE", "/secrets/OPENAI_API_KEY", nil)
		c.Call("DELETE", "/secrets/STRIPE_API_KEY", nil)
	})
	admin.follow("Secrets")
	admin.click("Add a secret")
	admin.choose("provider", "openai")
	admin.fill("Value", first+" ")
	admin.click("Add the secret")
	admin.shows("table", "api.openai.com")
	admin.click("Import .env")
	admin.fill("Or paste it", "STRIPE_API_KEY="+newKey()+"\rPORT=3000")
	admin.click("Import")
	admin.shows("#overlay", "Left out PORT")
	admin.click("Done")
	admin.shows("table", "api.stripe.com")

	admin.follow("Team")
	admin.click("Invite", "Make the link")
	member, sb := newTab(cli), c.create(nil)
	member.join(admin.revealed(), "Max Member", "Join the team")
	member.open(sb, "Overview")
	member.clickOne(".tabs a", "Secrets")
	member.click("Bind a secret", "Bind")
	member.shows("table", "OPENAI_API_KEY")
	sends := func(path, key string) {
		sb.sh(`curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" https://api.openai.com` + path)
		if got := world.got(t, path).Header.Get("Authorization"); got != "Bearer "+key {
			t.Errorf("the host got %q", got)
		}
	}
	sends("/before-rotation", first)

	admin.follow("Secrets")
	admin.follow("OPENAI_API_KEY")
	admin.shows("main", sb.Name)
	admin.click("Rotate")
	admin.fill("New value", second)
	admin.click("Rotate")
	admin.shows("#toasts", "Rotated")
	sends("/after-rotation", second)
	admin.shows("table", "/after-rotation")

	member.follow("Terminal")
	member.shows(".xterm-rows", "#")
	member.keys("echo is=$OPENAI_API_KEY\r")
	member.shows(".xterm-rows", "is=sk-proj-")
	for _, b := range []tab{admin, member} {
		page := evaluate[string](b,
			`document.documentElement.outerHTML + [...document.querySelectorAll("input")].map((e) => e.value)`)
		if strings.Contains(page, first) || strings.Contains(page, second) {
			t.Error("a page has the key")
		}
	}

	// Removing the member takes their open page from them.
	member.expected.Store("anything", nil)
	admin.follow("Team")
	admin.click("More for max@example.com", "Remove", "Remove")
	member.shows("h1", "Sign in")
	admin.follow("Audit log")
	admin.choose("category", "secret")
	admin.fill("Search actions and names", "max@")
	admin.await(`[...document.querySelectorAll("#events tbody tr")].map((row) => row.cells[2].innerText)`, "Secret bound")
}

func TestSlowAPreviewCannotActAsItsVisitor(t *testing.T) {
	cli := newOperator(t)
	c := cli.server.client(t)
	sb, b := c.create(nil), newTab(cli)
	sb.serveApp("127.0.0.1:3000")
	b.join(strings.Replace(c.Invite("member"), cli.server.url, cli.server.secureOrigin(sb), 1), "Val Visitor", "Join the team")
	b.open(sb, "Previews")
	page := strings.TrimSuffix(evaluate[string](b, "location.href"), "/previews")
	b.click("Publish port 3000", "More for port 3000", "Make a share link", "Make the link")
	link := b.revealed()
	b.visit(link)
	b.await(`JSON.parse(document.querySelector("pre").textContent).headers.cookie`, "undefined")

	b.expected.Store("anything", nil)
	b.await(`(document.cookie = "emberbox_session=tossed; Domain=sandbox.localhost; Secure", `+
		`window.outcomes ??= [], window.tried ??= [
		fetch("`+page+`/pause", {method: "POST", mode: "no-cors", credentials: "include"}),
		fetch("`+page+`/files/download?path=/app.js", {credentials: "include"}),
		new Promise((onopen, onerror) => Object.assign(`+
		`new WebSocket("`+strings.Replace(page, "https", "wss", 1)+`/terminal/socket"), {onopen, onerror})),
	].map((attempt) => attempt.then(() => outcomes.push("let in"), () => outcomes.push("refused"))), outcomes)`,
		"refused,refused,refused")
	evaluate[bool](b, `(document.body.appendChild(Object.assign(document.createElement("form"), `+
		`{method: "post", action: "`+page+`/delete"})).submit(), true)`)
	b.shows("body", "another site's page")
	b.visit(page)
	b.shows("#status", "Active")
}
