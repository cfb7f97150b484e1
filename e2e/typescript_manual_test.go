//go:build !firecracker

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// typeScriptExample is a block of code in docs/reference/typescript.md.
type typeScriptExample struct {
	section, code string
	// short says that it expects a client and a sandbox to be there.
	short bool
}

const typeScriptPrelude = `import { Emberbox } from "@emberbox/sdk";
const client = new Emberbox();
const box = await client.sandboxes.get(process.env.BOX ?? "");
`

func typeScriptExamples(t *testing.T) (examples []typeScriptExample) {
	page, err := os.ReadFile("../docs/reference/typescript.md")
	must(t, err)
	section := ""
	for _, found := range regexp.MustCompile("(?ms)^#+ ([^\n]+)|^```ts\n(.*?)^```").FindAllStringSubmatch(string(page), -1) {
		if code := found[2]; code == "" {
			section = found[1]
		} else {
			examples = append(examples, typeScriptExample{section, code, !strings.Contains(code, "createSandbox")})
		}
	}
	return examples
}

func typeScriptExampleIn(t *testing.T, section string) typeScriptExample {
	for _, example := range typeScriptExamples(t) {
		if example.section == section {
			return example
		}
	}
	t.Fatalf("the manual has no example under %q", section)
	return typeScriptExample{}
}

func (u typeScriptUser) save(name string, example typeScriptExample) {
	code := example.code
	if example.short {
		code = typeScriptPrelude + code
	}
	must(u.t, os.WriteFile(filepath.Join(u.project, name), []byte(code), 0o600))
}

// runs runs an example, which must print the lines that its comments promise. It finds the server as the CLI does.
func (u typeScriptUser) runs(r typeScriptRuntime, example typeScriptExample) string {
	u.t.Helper()
	u.save("example.ts", example)
	output := u.prints("", `cd "$PROJECT"; `+r.run+"example.ts")
	rest := "\n" + strings.ReplaceAll(output, "\r", "\n")
	for _, promise := range regexp.MustCompile(`// => (.*)`).FindAllStringSubmatch(example.code, -1) {
		_, after, found := strings.Cut(rest, "\n"+promise[1]+"\n")
		if !found {
			u.t.Errorf("it did not go on to print %q:\n%s", promise[1], output)
		}
		rest = "\n" + after
	}
	return output
}

// tries is a subtest, after which the team has no sandbox.
func (u typeScriptUser) tries(name string, try func(typeScriptUser, client)) {
	u.t.Run(name, func(t *testing.T) {
		u.t = t
		c := u.server.client(t)
		c.deleteEverything()
		defer c.deleteEverything()
		try(u, c)
	})
}

func (u typeScriptUser) typeChecksTheManual() {
	u.tries("types", func(u typeScriptUser, _ client) {
		for i, example := range typeScriptExamples(u.t) {
			u.save("typed-"+strconv.Itoa(i)+".ts", example)
		}
		u.prints("", `tsc=$PWD/node_modules/.bin/tsc; cd "$PROJECT"; `+
			`"$tsc" --noEmit --strict --module nodenext --types node typed-*.ts`)
	})
}

func (u typeScriptUser) runsTheQuickstart(r typeScriptRuntime) {
	u.tries(r.name+"/quickstart", func(u typeScriptUser, _ client) {
		example := typeScriptExampleIn(u.t, "TypeScript")
		code, err := os.ReadFile("../sdk/typescript/examples/quickstart.ts")
		if must(u.t, err); string(code) != example.code {
			u.t.Error("the manual's first example is not examples/quickstart.ts")
		}
		if got := u.runs(r, example); got != "Linux\n\nwritten before the fork\n" {
			u.t.Errorf("it printed %q", got)
		}
	})
}

func (u typeScriptUser) runsTheTour(r typeScriptRuntime) {
	u.tries(r.name+"/tour", func(u typeScriptUser, c client) {
		if got := u.runs(r, typeScriptExampleIn(u.t, "A tour")); !strings.Contains(got, "make: ") {
			u.t.Errorf("the output of make is not in %q", got)
		}
		if left := len(c.list("")); left != 0 {
			u.t.Errorf("%d sandboxes are left", left)
		}
	})
}
