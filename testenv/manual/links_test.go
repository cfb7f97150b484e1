package manual_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"emberbox/testenv/manual"
)

// pages has every Markdown file of the repository, by its path.
type pages map[string]manual.Page

func readPages(t *testing.T) pages {
	all := pages{}
	for _, path := range manual.Files(t, "*.md") {
		all[path] = manual.Read(t, path)
	}
	return all
}

// check follows a link from a file. Links to other sites are not followed, since the tests have no internet.
func (all pages) check(from, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	path := from
	if target.Path != "" {
		path = filepath.Join(filepath.Dir(from), target.Path)
	}
	if _, err := os.Stat(path); err != nil {
		return errors.New("there is no such file")
	}
	if page, isPage := all[path]; isPage && target.Fragment != "" && !page.Anchors[target.Fragment] {
		return fmt.Errorf("%s has no such heading", filepath.Base(path))
	}
	return nil
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := readPages(t)
	for path, page := range all {
		for _, link := range page.Links {
			if err := all.check(path, link); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			}
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	all, readme := readPages(t), filepath.Join(manual.Root(t), "README.md")
	for _, link := range []string{"nowhere.md", "#nowhere", "CONTRIBUTING.md#nowhere"} {
		if all.check(readme, link) == nil {
			t.Errorf("%s passes", link)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	docs := filepath.Join(manual.Root(t), "docs")
	index := manual.Read(t, filepath.Join(docs, "README.md"))
	for _, path := range manual.Files(t, "docs/*.md") {
		name := strings.TrimPrefix(path, docs+"/")
		if path != index.Path && !slices.Contains(index.Links, name) {
			t.Errorf("%s has no link to %s", index.Path, name)
		}
	}
}

// notOurPages has the files whose paths under docs/ are not the manual's.
var notOurPages = []string{
	"e2e/pages_test.go",              // a sandbox's files
	"sdk/testdata/dockerignore.json", // a project's files
	"vm/firecracker/release.go",      // Firecracker's manual
}

var pagePath = regexp.MustCompile(`\bdocs/[\w/-]+\.md(#[\w-]+)?`)

// pagesNamedIn returns the paths of pages in a text, but not those within another site's URL.
func pagesNamedIn(text string) (paths []string) {
	for word := range strings.FieldsSeq(text) {
		if strings.Contains(word, "docs/") && !strings.Contains(word, "://") {
			paths = append(paths, pagePath.FindAllString(word, -1)...)
		}
	}
	return paths
}

func TestEveryPageThatCodeNamesExists(t *testing.T) {
	all, root := readPages(t), manual.Root(t)
	for _, path := range manual.Files(t, "*") {
		if slices.Contains(notOurPages, strings.TrimPrefix(path, root+"/")) {
			continue
		}
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, named := range pagesNamedIn(string(content)) {
			if err := all.check(filepath.Join(root, "README.md"), named); err != nil {
				t.Errorf("%s names %s: %v", path, named, err)
			}
		}
	}
}
