//go:build slow

package e2e

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestSlowATemplateIsBuiltInTheBrowser(t *testing.T) {
	cli := newOperator(t)
	_, made := cli.server.client(t).NewTeam()
	c := cli.server.client(t).with("X-API-Key", made.APIKey)
	image := tinyImage(t, "browsed:1", v1.Config{})
	t.Cleanup(c.deleteEverything)
	b := newTab(cli)
	b.join(c.Invite("member"), "Tem Plate", "Join the team")
	b.follow("Templates")
	b.follow("New template")
	b.click("Custom")
	b.expected.Store("400", nil)
	b.fill("Name", "My Site", "Image", image, "Memory, MiB", "256", "Disk, MiB", "2048",
		"Step", "echo $((6 * 7)) '"+hostile+"'; sleep 999")
	b.click("Build the template")
	b.shows(".form-error", "name must have")
	b.fill("Name", "Site")
	b.follow("Build the template")
	b.shows(".log", "42 "+hostile)
	b.shows("#status", "Building")
	b.do(chromedp.Reload())
	b.shows(".log", "42 "+hostile)
	b.click("Cancel the build", "Cancel the build")
	b.shows("#builds", "Cancelled")
	b.await(`[document.querySelector(".log").dataset.state, document.querySelectorAll("main img").length]`, "ended,0")

	b.click("More for site")
	b.follow("Change")
	b.fill("Step", "echo made >/made; wget -q http://other.test/; echo finished $((1 + 1))")
	b.click("Allow list")
	b.fill("Allowed hosts and URLs, one on each line", "good.test")
	b.click("Add a step after this")
	b.keys("exit 7")
	b.follow("Build it again")
	b.shows("#last-error", "7")
	b.follow("Change the template")
	b.clickOne(".step-rows li:nth-child(2) button", "Remove this step")
	b.click("Build without the cache")
	b.follow("Build it again")
	b.shows("#status", "Ready")
	b.shows(".log", "finished 2")
	b.shows(".facts", "Only good.test")
	b.choose("verdict", "blocked")
	b.shows("#traffic", "other.test")
	b.follow("Rebuild")
	b.await(`[...document.querySelectorAll("#builds .state")].map((e) => e.innerText)`, "Ready,Ready,Failed,Cancelled")
	b.follow(evaluate[string](b, `document.querySelector("#builds tr:last-child a").innerText`))
	b.shows(".log", "42 "+hostile)

	b.follow("Create a sandbox")
	b.follow("Create the sandbox")
	b.shows("#status", "Active")
	sb := c.find(c.list("")[0].ID)
	sb.expect("cat /made; ! wget -q http://other.test/", "made")
	b.follow("site")
	b.expected.Store("409", nil)
	b.click("More for site", "Delete", "Delete")
	b.shows("#toasts", "has sandboxes")
	sb.remove()
	b.click("More for site", "Delete", "Delete")
	b.shows("#own", "No templates of your own yet")

	b.follow("Team")
	b.follow("Audit log")
	b.choose("category", "template")
	b.await(`[...new Set([...document.querySelectorAll("#events tbody tr")].map((row) => row.cells[2].innerText))]`,
		"Template deleted,Template built,Template build started,Template build failed,Template build cancelled,Template created")

	b.follow("Sandboxes")
	b.follow("Choose its settings")
	b.click("An image", "Custom")
	b.fill("Image", " "+image+" ", "Memory, MiB", "256", "Disk, MiB", "2048")
	b.follow("Create the sandbox")
	b.shows("#status", "Active")
	b.shows(".facts", image)
	b.follow("Templates")
	b.shows("#cached", image)
}

// chooseArchive packs a directory that a script fills, and chooses the archive as the template form's context.
func (b tab) chooseArchive(name, script string) {
	b.t.Helper()
	archive := filepath.Join(b.t.TempDir(), name)
	pack := exec.CommandContext(b.t.Context(), "sh", "-ec", script+`; tar -czf "$0" .`, archive)
	pack.Dir = b.t.TempDir()
	must(b.t, pack.Run())
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[data-context]"), []string{archive}))
	b.shows("#context-note", name+" is uploaded")
}

func TestSlowFilesAndSnapshotsBecomeTemplatesInTheBrowser(t *testing.T) {
	cli := newOperator(t)
	_, made := cli.server.client(t).NewTeam()
	c := cli.server.client(t).with("X-API-Key", made.APIKey)
	image := tinyImage(t, "copied:1", v1.Config{})
	t.Cleanup(c.deleteEverything)
	b := newTab(cli)
	b.join(c.Invite("member"), "Con Text", "Join the team")
	b.follow("Templates")
	b.follow("New template")
	b.click("A Dockerfile")
	b.fill("Dockerfile", "FROM hidden")
	b.audit()
	b.click("An image", "Custom")
	b.choose("step_kind", "copy")
	b.fill("Name", "files", "Image", image, "Memory, MiB", "256", "Disk, MiB", "2048", "Ports", "3000",
		"Step", "hello", "Where to", "/app/")
	b.click("Add a step after this")
	b.keys("/app/hello; sleep 17")
	b.chooseArchive("wrong.tgz", "touch wrong")
	b.expected.Store("400", nil)
	b.click("Remove the files", "Build the template")
	b.shows(".form-error", "choose an archive")
	b.chooseArchive("site.tgz", `printf '#!/bin/sh\necho hello $((6 * 7))\n' >hello; chmod +x hello`)
	b.audit()
	b.follow("Build the template")
	b.shows(".log", "hello 42")
	b.shows(".log", "(15s so far)")
	b.shows("#status", "Ready")
	b.shows(".facts", "hello → /app/")

	b.click("More for files")
	b.follow("Rebuild with the cache")
	b.await(`[...document.querySelectorAll("#builds .state")].map((e) => e.innerText)`, "Ready,Ready")
	b.await(`((log) => [log.dataset.state, log.innerText.includes("hello 42")])(document.querySelector(".log"))`, "ended,false")

	sb := c.create(object{"from_template": "files"})
	sb.expect("echo kept >/kept; cat /kept", "kept")
	c.Call("POST", sb.Path("/snapshot"), object{"name": "tuned"}).Is(201)
	b.follow("Snapshots")
	b.click("More for tuned")
	b.follow("Make a template")
	b.fill("Name", "kept")
	b.follow("Build the template")
	b.shows("#status", "Ready")
	c.create(object{"from_template": "kept"}).expect("cat /kept; /app/hello", "kept\nhello 42")
}
