package quick

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"emberbox/core"
)

const checkout = "../../.."

func TestEachFrontEndWordsAnErrorInItsOwnTerms(t *testing.T) {
	s := start(t)
	member, c := s.person("member"), s.cli()
	b := s.paused(object{"disk_mib": 4096})

	s.Call("PATCH", b.Path(""), object{"timeout_seconds": 691200}).
		Fails(400, "bad_request", "timeout_seconds must be between 1 and 604800, not 691200")
	s.cli().Fails(1, "between 1s and 7d, not 8d", "preview", b.ID, "3000", "--expires", "8d")
	s.cli().Fails(1, "put -- before that command", "exec", b.ID, "uname", "-s")
	c.Fails(1, "--pause-after must be between 1s and 7d, not 8d", "update", b.Name, "--pause-after", "8d")
	member.Submit(b.Path("/settings"), "auto_pause", "8d").
		Says(400, "“Pause after running for” must be between 1s and 7d, not 8d")

	s.Call("POST", b.Path("/restart"), object{"disk_mib": 2048}).Fails(400, "bad_request", "disk_mib must be 4096 or more")
	c.Fails(1, "--disk must be 4096 MiB or more", "restart", b.Name, "--disk", "2G")
	member.Submit(b.Path("/restart"), "disk", "2048").Says(400, "“Disk, MiB” must be 4096 or more")

	// The cure is inside an error that another has wrapped.
	s.Call("POST", b.Path("/network/allow"), object{"rules": []string{"none"}}).Fails(400, "bad_request", "in deny_out")
	c.Fails(1, `emberbox: "none" is not a host name; to close everything, give --deny`, "network", "allow", b.Name, "none")
	member.Submit(b.Path("/network/allow"), "rule", "none").Says(400, "choose None, or Close everything")
	// The CLI finds this one by itself.
	c.Fails(1, "is not in the allow list", "create", "--allow", "a.test", "--deny", "b.test")
}

func TestAFailedStartNamesNoCommandOnItsPage(t *testing.T) {
	s := start(t)
	b := s.seedRow(core.Failed, func(sb *core.Sandbox) {
		sb.LastError = "step_failed: step 1 failed" + core.BuildLogAdvice + "emberbox template logs emberbox/cached-4961"
	})
	page := s.person("member").Page(b.Path(""))
	reads(page, "Step 1 failed")
	omits(page, "cached-4961", "step_failed")
}

// sourcesUnder returns the text of the files with an extension, by their paths. It leaves out tests and generated code.
func sourcesUnder(t *testing.T, extension string, dirs ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, dir := range dirs {
		must(t, filepath.WalkDir(filepath.Join(checkout, dir), func(path string, _ fs.DirEntry, err error) error {
			skipped := strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, "_templ.go")
			if err != nil || skipped || filepath.Ext(path) != extension {
				return err
			}
			text, err := os.ReadFile(path)
			texts[path] = string(text)
			return err
		}))
	}
	return texts
}

func TestFieldNamesAreRealFlagsAndLabels(t *testing.T) {
	t.Parallel()
	isIn := func(texts map[string]string, part string) bool {
		for _, text := range texts {
			if strings.Contains(text, part) {
				return true
			}
		}
		return false
	}
	commands, pages := sourcesUnder(t, ".go", "cmd/internal/cli"), sourcesUnder(t, ".templ", "web/view")
	for field, name := range core.FieldNames {
		if name.Flag != "" && !isIn(commands, strconv.Quote(name.Flag)) {
			t.Errorf("%s: no command has --%s", field, name.Flag)
		}
		if name.Label != "" && !isIn(pages, strconv.Quote(name.Label)) && !isIn(pages, ">"+name.Label+"<") {
			t.Errorf("%s: no form has the label %q", field, name.Label)
		}
		if phrase := core.Field(field); phrase.CLI == "" || phrase.Page == "" {
			t.Errorf("%s needs words for a front end that has no flag or label for it", field)
		}
	}
}

var (
	// apiWords finds a field's name, a route, a parameter, the API's verb for resuming, or a command that the dashboard
	// has a page for.
	apiWords = regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b|\b(GET|POST|PUT|PATCH|DELETE) /\w|\bformat=|\bactivate\b|` +
		`\bemberbox (template|secret|network|rm|snapshot|restart|resume|diff)\b`)
	// sentence finds three words in a row, which SQL and lists of arguments do not have in small letters.
	sentence = regexp.MustCompile(`[a-z]+ [a-z]+ [a-z]+`)
	// elsewhere has the files whose sentences no page shows, or whose cure only the CLI has.
	elsewhere = []string{
		"sandbox/names/names.go",  // pages give ids
		"secrets/aws.go",          // programs in a sandbox read these
		"template/oci/failure.go", // no form stores a registry's login
	}
	// forPrograms are fields that no flag and no form can send, so that only programs get errors about them.
	forPrograms = []string{"access_token", "build_spec", "idempotency_key", "mcp_servers", "per_host", "snapshot_id"}
)

// TestNoServiceLeaksTheAPIsWords reads every error in the services, since no test could provoke them all.
func TestNoServiceLeaksTheAPIsWords(t *testing.T) {
	t.Parallel()
	spec, err := os.ReadFile(filepath.Join(checkout, "server/openapi.yaml"))
	must(t, err)
	isLeak := func(word string) bool {
		return !strings.Contains(word, "_") || strings.Contains(string(spec), " "+word+":")
	}
	isForPrograms := func(word string) bool { return slices.Contains(forPrograms, word) }
	services := sourcesUnder(t, ".go", "accounts", "agents", "core", "db", "egress/rules", "fleet", "history", "sandbox",
		"secrets", "services", "template", "vm/guest", "web", "webhook")
	for path, source := range services {
		if slices.ContainsFunc(elsewhere, func(file string) bool { return strings.HasSuffix(path, file) }) {
			continue
		}
		for _, message := range messagesIn(t, path, source) {
			words := apiWords.FindAllString(message, -1)
			if at := slices.IndexFunc(words, isLeak); at >= 0 && !slices.ContainsFunc(words, isForPrograms) {
				t.Errorf("%s: people would read %q in %q; use plain words, core.Field or core.Advice", path, words[at], message)
			}
		}
	}
}

// messagesIn returns the sentences and the checked fields' names in a file, but not what is worded for each reader.
func messagesIn(t *testing.T, path, source string) (messages []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
	must(t, err)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node.(type) {
		case *ast.BasicLit, *ast.BinaryExpr:
			if text := literalsIn(node); sentence.MatchString(text) {
				messages = append(messages, text)
			}
			return false
		}
		if slices.Contains([]string{"CheckRange", "CheckSeconds", "Field"}, nameOf(node)) {
			messages = append(messages, literalsIn(node))
		}
		return !isWordedForEach(node)
	})
	return messages
}

func isWordedForEach(node ast.Node) bool { return nameOf(node) == "Phrase" || nameOf(node) == "Advice" }

// nameOf names the function of a call, or the type of a literal.
func nameOf(node ast.Node) string {
	var named ast.Expr
	switch node := node.(type) {
	case *ast.CallExpr:
		named = node.Fun
	case *ast.CompositeLit:
		named = node.Type
	}
	switch named := named.(type) {
	case *ast.Ident:
		return named.Name
	case *ast.SelectorExpr:
		return named.Sel.Name
	}
	return ""
}

func literalsIn(root ast.Node) string {
	var text strings.Builder
	ast.Inspect(root, func(node ast.Node) bool {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			value, _ := strconv.Unquote(literal.Value)
			if _, isWorded := core.FieldNames[value]; !isWorded {
				text.WriteString(value + " ")
			}
		}
		return !isWordedForEach(node)
	})
	return text.String()
}
