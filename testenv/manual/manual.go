// Package manual reads the repository's Markdown as GitHub does, so that tests can check its links and run its commands.
//
// A page gives commands in two kinds of fenced block. In an "sh" block, every line is a command. In a "console" block,
// a command follows "$ ", and the lines under it are its output. A block whose fence says title="NAME" is the file NAME.
package manual

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// Page is one Markdown file.
type Page struct {
	Path string
	// Anchors has the name by which a link reaches each heading.
	Anchors map[string]bool
	// Links has the targets of links and images.
	Links []string
	// Spans has the pieces of code that stand within sentences.
	Spans  []string
	Blocks []Block
}

// Block is a block of code, fenced or indented.
type Block struct {
	Language string
	// File is the name under which the reader is to save the block, if any.
	File string
	Text string
}

// Files lists the checkout's files that match a pattern of git's, committed or new, by their absolute paths.
func Files(t testing.TB, pattern string) (paths []string) {
	t.Helper()
	list := exec.Command("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", pattern)
	list.Dir = Root(t)
	names, err := list.Output()
	if err != nil || len(names) == 0 {
		t.Fatalf("git lists no %s: %v", pattern, err)
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names), "\x00"), "\x00") {
		path := filepath.Join(list.Dir, name)
		// Git also lists deleted files, and links to directories.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		}
	}
	return paths
}

// Root returns the top directory of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	root, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		t.Fatalf("the manual's tests need a git checkout: %v", err)
	}
	return strings.TrimSpace(string(root))
}

// Read parses a Markdown file.
func Read(t testing.TB, path string) Page {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := Page{Path: path, Anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	walk(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			page.addAnchor(textOf(node, source))
		case *ast.Link:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.Image:
			page.Links = append(page.Links, string(node.Destination))
		case *ast.CodeSpan:
			page.Spans = append(page.Spans, strings.ReplaceAll(textOf(node, source), "\n", " "))
		case *ast.CodeBlock:
			page.Blocks = append(page.Blocks, Block{Text: string(node.Lines().Value(source))})
		case *ast.FencedCodeBlock:
			page.Blocks = append(page.Blocks, fenced(node, source))
		}
	})
	return page
}

var title = regexp.MustCompile(`title="([^"]+)"`)

func fenced(node *ast.FencedCodeBlock, source []byte) Block {
	block := Block{Language: string(node.Language(source)), Text: string(node.Lines().Value(source))}
	if node.Info == nil {
		return block
	}
	if match := title.FindSubmatch(node.Info.Value(source)); match != nil {
		block.File = string(match[1])
	}
	return block
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor names a heading by GitHub's rule, which numbers the headings that repeat an earlier one.
func (p Page) addAnchor(heading string) {
	name := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := name
	for n := 1; p.Anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", name, n)
	}
	p.Anchors[anchor] = true
}

func textOf(parent ast.Node, source []byte) string {
	var all bytes.Buffer
	walk(parent, func(node ast.Node) {
		if piece, ok := node.(*ast.Text); ok {
			all.Write(piece.Value(source))
		}
	})
	return all.String()
}

func walk(root ast.Node, visit func(ast.Node)) {
	// Walk fails only if the function does.
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			visit(node)
		}
		return ast.WalkContinue, nil
	})
}
