//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"emberbox/testenv"
)

func TestSlowTheFilesTabFollowsMakesAndMoves(t *testing.T) {
	cli := newOperator(t)
	sb := cli.server.client(t).create(nil)
	b := signedIn(cli, "member", "Flo Files")
	b.open(sb, "Files")
	b.shows(".files", "This directory is empty")
	sb.sh("echo first >/workspace/notes.txt; echo other >/workspace/other.txt")
	b.shows(".files", "other.txt")

	b.click("New directory")
	b.fill("Name", " made ")
	b.audit()
	b.click("Make the directory")
	b.shows(".files", "made")

	b.expected.Store("409", nil)
	b.click("More for notes.txt", "Move or rename notes.txt")
	b.fill("New name or path", "other.txt")
	b.click("Move")
	b.shows("#move .form-error", "exists already")
	b.fill("New name or path", "made/")
	b.click("Move")
	b.lacks("#move")
	b.follow("made")
	b.follow("notes.txt")
	b.shows(".source", "first")
	sb.sh("echo second >>/workspace/made/notes.txt")
	b.shows(".source", "second")

	downloads := t.TempDir()
	_, err := chromedp.Call(b.tab, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
	})
	must(t, err)
	b.click("Download")
	testenv.Eventually(t, "the file is downloaded", func() bool {
		text, _ := os.ReadFile(filepath.Join(downloads, "notes.txt"))
		return string(text) == "first\nsecond\n"
	})

	b.follow("made")
	sb.sh("truncate -s 3G /workspace/made/huge")
	b.shows(".files", "huge")
	b.expected.Store("413", nil)
	b.click("Download")
	b.shows("#toasts", "It cannot be downloaded")
}
