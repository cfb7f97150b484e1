//go:build slow && !firecracker

package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/testenv"
	"emberbox/testenv/github"
	"emberbox/testenv/receiver"
	"emberbox/testenv/registry"
	"emberbox/vm/image"
	"emberbox/vm/tool"
)

func TestSlowGuides(t *testing.T) {
	for _, path := range slices.Sorted(maps.Keys(guides)) {
		if path == firstGuide {
			continue
		}
		name := strings.TrimSuffix(filepath.Base(path), ".md")
		t.Run(name, func(t *testing.T) {
			r := newReader(t, guides[path])
			sharedWorld(t).Point(goodAddr, "example.com", "example.org")
			for _, prepare := range preparations[name] {
				prepare(r)
			}
			r.follow("../" + path)
		})
	}
}

// preparations has, for each guide, the parts of the reader's project and of the internet that it takes for granted.
// Every key that the reader types is modelKey.
var preparations = map[string][]func(*reader){
	"README":            {(*reader).hasParserModel},
	"api-keys":          {(*reader).hasParserModel},
	"coming-from-e2b":   {(*reader).hasE2BSDK},
	"dev-containers":    {(*reader).hasNodeImage},
	"docker":            {(*reader).hasDockerImages, (*reader).pullsFromTheTestRegistry},
	"dockerfiles":       {(*reader).hasDockerImages},
	"evaluations":       {(*reader).hasHarbor},
	"lock-the-network":  {(*reader).hasGitHub},
	"long-running-work": {(*reader).hasParserModel},
	"model-endpoints":   {(*reader).hasGateway},
	"repositories":      {(*reader).hasParserModel, (*reader).hasGitHub},
	"webhooks":          {(*reader).hasReceivers},
}

// hasParserModel has the mock model act on the guides' prompts. The checkout's test fails for the PEG alone.
func (r *reader) hasParserModel() {
	r.sh(`echo '{"scripts": {"test": "grep -v PEG src/parser"}}' >package.json; git commit -qam 'Refuse a PEG'`)
	orders := strings.NewReplacer(
		"Port the parser to TypeScript", "RUN<<mkdir -p src; echo typed >src/parser; echo ok>>",
		"Use a PEG", "RUN<<echo PEG >src/parser; echo ok>>",
		"Use recursive descent", "RUN<<echo descent >src/parser; echo ok>>",
		"Use a Pratt parser", "RUN<<echo Pratt >src/parser; echo ok>>",
	)
	w, model := sharedWorld(r.t), offerAnthropic()
	r.t.Cleanup(func() { w.keep("api.anthropic.com", stalling(model)) })
	w.keep("api.anthropic.com", http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // The model refuses a body that is cut short.
		request.Body = io.NopCloser(bytes.NewBufferString(orders.Replace(string(body))))
		model.ServeHTTP(out, request)
	}))
}

// hasGateway serves the mock model behind a host that takes the key as a bearer token.
func (r *reader) hasGateway() {
	sharedWorld(r.t).handle(r.t, "llm.example.com", func(out http.ResponseWriter, request *http.Request) {
		if key, ok := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer "); ok {
			request.Header.Set("X-Api-Key", key)
			offerAnthropic().ServeHTTP(out, request)
			return
		}
		out.WriteHeader(http.StatusUnauthorized)
	})
}

// hasGitHub serves the checkout as the private repository acme/site, with the branches main and next.
func (r *reader) hasGitHub() {
	w, hub := sharedWorld(r.t), github.New(r.t, modelKey)
	hub.InitGit(hub.Add("acme/site"))
	w.handle(r.t, "github.com", hub.ServeHTTP)
	r.sh("git branch next")
	r.publish(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		request.Host = "github.com"
		hub.ServeHTTP(out, request)
	}), modelKey)
}

var webhookLibrary = testenv.Want("test-standardwebhooks-1", func(ctx context.Context, _ image.Assets, dir string) error {
	_, err := tool.Program{Name: "python3"}.Run(ctx, "-m", "pip", "install", "--quiet", "--target", dir, "standardwebhooks")
	return err
})

// hasReceivers serves a mock of Slack, and the HTTPS proxy that is in front of the guide's own receiver.
func (r *reader) hasReceivers() {
	w := sharedWorld(r.t)
	w.Point(goodAddr, "hooks.slack.com")
	w.handle(r.t, "hooks.slack.com", new(receiver.Receiver).ServeHTTP)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:9000"})
	w.handle(r.t, "ci.example.com", proxy.ServeHTTP)
	r.env = append(r.env, "PYTHONPATH="+webhookLibrary)
}

// The tests cannot pull public images. Under their names is busybox, with scripts in place of the language's programs.

func shellScript(path, text string) registry.Entry {
	return registry.Entry{Header: tar.Header{Name: path, Mode: 0o755}, Content: "#!/bin/sh\n" + text + "\n"}
}

var onPath = v1.Config{Env: []string{"PATH=/usr/bin:/bin"}}

func (r *reader) hasNodeImage() {
	npm := shellScript("bin/npm", `case "$*" in ci) mkdir node_modules ;; "run dev") exec httpd -f -p 3000 ;; *) exit 1 ;; esac`)
	tinyImage(r.t, "library/node:22", onPath, r.gitLayer(), registry.Layer(r.t, npm))
	shared(r.t).bareOperator(r.t).dropsTemplate("site")
}

func (r *reader) hasDockerImages() {
	withDocker(r.t)
	tinyImage(r.t, "library/python:3.13-slim", onPath, registry.Layer(r.t,
		shellScript("bin/python", `exec httpd -f -p "$3"`), shellScript("bin/pip", `test -f "$3"`),
		symlink("bin/echo", "busybox"), shellScript("bin/printenv", `env | grep "^$1=" | cut -d= -f2-`),
	))
	debian := []v1.Layer{registry.TreeLayer(r.t, bareTree)}
	sharedWorld(r.t).images.Push(r.t, "library/buildpack-deps:curl", debian, v1.Config{})
	r.sh("touch requirements.txt")
	for _, name := range []string{"api", "sdk", "stack"} {
		shared(r.t).bareOperator(r.t).dropsTemplate(name)
	}
}

// pullsFromTheTestRegistry is for a sandbox's own Docker, which knows nothing of the server's mirror.
func (r *reader) pullsFromTheTestRegistry() {
	r.swaps = append(r.swaps, "python:3.13-slim", registryHost+"/library/python:3.13-slim")
}
