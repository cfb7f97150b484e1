//go:build !firecracker

package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"emberbox/testenv"
)

// typeScriptRuntime has the commands that run a program and a file of tests.
type typeScriptRuntime struct{ name, run, test string }

var (
	underNode = typeScriptRuntime{"node", "tsx ", "tsx --test-reporter=spec "}
	underBun  = typeScriptRuntime{"bun", "bun ", "bun test --timeout 900000 "}
)

// typeScriptUser has a laptop with the documented set-up for previews, and a project there that has installed the SDK's tarball.
type typeScriptUser struct {
	laptop
	server  *server
	project string
}

func newTypeScriptUser(t *testing.T) typeScriptUser {
	s := shared(t)
	if _, err := os.Stat("../sdk/typescript/tools/sdk.tgz"); err != nil {
		t.Fatal("the TypeScript SDK is not built; run: make typescript")
	}
	u := typeScriptUser{newLaptop(t, s), s, t.TempDir()}
	u.env = append(u.env, "DO_NOT_TRACK=1", "PROJECT="+u.project)
	u.prints("can open previews", "scripts/local-previews install")
	// With no registry to ask, its dependencies are links to the checkout's.
	u.prints("", `root=$PWD; cd "$PROJECT"; echo '{"type": "module"}' >package.json; mkdir -p node_modules/@emberbox/sdk
		tar -xzf "$root/sdk/typescript/tools/sdk.tgz" -C node_modules/@emberbox/sdk --strip-components=1
		for name in @types $(node -p `+
		`'Object.keys(require("./node_modules/@emberbox/sdk/package.json").dependencies).join(" ")'); do
			ln -s "$root/node_modules/$name" node_modules/
		done`)
	t.Cleanup(s.client(t).deleteEverything)
	return u
}

// passes runs one of the SDK's files of tests, and kills or starts the server when that asks.
func (u typeScriptUser) passes(r typeScriptRuntime, file string) {
	s := u.server
	u.t.Run(r.name+"/"+file, func(t *testing.T) {
		orders, obeyed := make(chan string), make(chan struct{})
		operator := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			orders <- r.URL.Path
			<-obeyed
		}))
		defer operator.Close()
		defer close(obeyed)
		ctx, cancel := context.WithTimeout(t.Context(), 5*testenv.Patience())
		defer cancel()
		cmd := u.command(ctx, r.test+"./sdk/typescript/test/"+file+".test.ts")
		cmd.Env = append(cmd.Env, "EMBERBOX_URL="+s.url, "EMBERBOX_API_KEY="+bootstrapKey, "TEST_OPERATOR_URL="+operator.URL)
		cmd.Stdout = t.Output()
		cmd.Stderr = cmd.Stdout
		var err error
		go func() {
			err = cmd.Run()
			close(orders)
		}()
		for order := range orders {
			if order == "/kill" {
				s.kill()
			} else {
				s.start(t)
			}
			obeyed <- struct{}{}
		}
		select {
		case <-s.exited:
			s.start(t)
		default:
		}
		must(t, err)
	})
}

func TestTheTypeScriptSDK(t *testing.T) {
	u := newTypeScriptUser(t)
	for _, file := range []string{"input", "copying", "contexts", "sandbox", "webhooks", "faults"} {
		u.passes(underNode, file)
	}
	u.typeChecksTheManual()
	u.runsTheQuickstart(underBun)
	u.runsTheTour(underNode)
}
