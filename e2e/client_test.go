package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"emberbox/internal/testenv"
	served "emberbox/server"
)

type object = map[string]any

var spec = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromData(served.OpenAPI)
	if err != nil {
		panic(err)
	}
	router, err := gorillamux.NewRouter(doc)
	if err != nil {
		panic(err)
	}
	return doc, router
})

// client calls a server, and holds every answer to the OpenAPI file.
type client struct {
	t      testing.TB
	server *server
	header http.Header
	ctx    context.Context
}

func (s *server) client(t testing.TB) client {
	return client{t: t, server: s, header: http.Header{}, ctx: context.Background()}.with("X-API-Key", bootstrapKey)
}

func (c client) with(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

// forMCP adds the headers that Streamable HTTP asks for.
func (c client) forMCP() client {
	return c.with("Content-Type", "application/json").with("Accept", "application/json, text/event-stream")
}

// open sends a request and leaves the answer unread. A body that is not text or a reader goes as JSON.
func (c client) open(method, path string, body any) (*http.Response, error) {
	var reader io.Reader
	switch body := body.(type) {
	case nil:
	case io.Reader:
		reader = body
	case string:
		reader = strings.NewReader(body)
	default:
		text, _ := json.Marshal(body)
		reader = bytes.NewReader(text)
	}
	request, err := http.NewRequestWithContext(c.ctx, method, c.server.url+path, reader)
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = c.header.Clone(), cmp.Or(c.header.Get("Host"), request.Host)
	return (&http.Client{Timeout: testenv.Patience()}).Do(request)
}

type answer struct {
	t      testing.TB
	what   string
	status int
	header http.Header
	body   []byte
}

// call reports faults without ending the test, so that other goroutines may use it.
func (c client) call(method, path string, body any) answer {
	c.t.Helper()
	a := answer{t: c.t, what: method + " " + path}
	response, err := c.open(method, path, body)
	if err == nil {
		defer response.Body.Close()
		a.status, a.header = response.StatusCode, response.Header
		a.body, err = io.ReadAll(response.Body)
	}
	if _, benchmark := c.t.(*testing.B); err == nil && !benchmark {
		err = conforms(response, a.body)
	}
	if err != nil {
		c.t.Errorf("%s: %.1000v", a.what, err)
	}
	return a
}

func conforms(response *http.Response, body []byte) error {
	_, router := spec()
	route, _, err := router.FindRoute(response.Request)
	if err != nil {
		if response.StatusCode < http.StatusBadRequest && response.Request.Method != http.MethodOptions {
			return err
		}
		return nil
	}
	return openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: response.Request, Route: route},
		Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
}

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: got %d %.500s, want %d", a.what, a.status, a.body, status)
	}
	return a
}

func (a answer) code() string {
	var failure struct{ Error struct{ Code string } }
	_ = json.Unmarshal(a.body, &failure)
	return failure.Error.Code
}

// fails checks an error's status and code, and that its message names the cause.
func (a answer) fails(status int, code, cause string) {
	a.t.Helper()
	if a.status != status || a.code() != code || !strings.Contains(string(a.body), cause) {
		a.t.Errorf("%s: got %d %.500s, want %d %s naming %q", a.what, a.status, a.body, status, code, cause)
	}
}

func as[T any](a answer) (value T) {
	a.t.Helper()
	if err := json.Unmarshal(a.body, &value); err != nil {
		a.t.Fatalf("%s: %v in %.500s", a.what, err, a.body)
	}
	return value
}

// box is a sandbox, with a client that has its token.
type box struct {
	ID, Name, Status, Key, Progress string
	VCPU                            int `json:"vcpu_count"`
	MemoryMiB                       int `json:"memory_mib"`
	Metadata                        map[string]string
	ParentID                        string `json:"parent_id"`
	SourceSnapshotID                string `json:"source_snapshot_id"`
	DiskBoots                       int    `json:"disk_boots"`
	LastError                       string `json:"last_error"`
	Timeout                         *int   `json:"timeout_seconds"`
	AutoDeleteAt                    string `json:"auto_delete_at"`
	Token                           string `json:"access_token"`
	Template, Image, User           string
	TemplateID                      string `json:"template_id"`
	WorkingDir                      string `json:"working_dir"`
	DiskMiB                         int    `json:"disk_mib"`
	Agent                           struct {
		Name     string
		AllowOut []string `json:"allow_out"`
	}
	Network rules
	Secrets []binding

	client
}

type snapshot struct {
	ID, Status string
	Name       *string
	SandboxID  string `json:"sandbox_id"`
	Automatic  bool
	ExpiresAt  string `json:"expires_at"`
	SizeBytes  int64  `json:"size_bytes"`
}

// small lays fields over a request for the tests' size.
func small(fields object) object {
	spec := object{"memory_mib": testenv.Size.MemoryMiB, "disk_mib": testenv.Size.DiskMiB}
	maps.Copy(spec, fields)
	return spec
}

// own deletes a sandbox when the test ends.
func (c client) own(b box) box {
	b.client = c.with("X-Access-Token", b.Token).with("X-Superserve-Sandbox-Id", b.ID)
	c.t.Cleanup(func() { c.call("DELETE", b.path(""), nil) })
	return b
}

func (c client) create(fields object) box {
	c.t.Helper()
	return c.own(as[box](c.call("POST", "/sandboxes", small(fields)).is(201)))
}

// find returns a sandbox that was made some other way.
func (c client) find(id string) box {
	c.t.Helper()
	return c.own(as[box](c.call("GET", "/sandboxes/"+id, nil).is(200)))
}

func (c client) forkOf(path string, count int) []box {
	c.t.Helper()
	forks := as[[]box](c.call("POST", path+"/fork", object{"count": count}).is(201))
	for i := range forks {
		forks[i] = c.own(forks[i])
	}
	if len(forks) != count {
		c.t.Fatalf("got %d forks, want %d", len(forks), count)
	}
	return forks
}

func (c client) list(query string) []box {
	c.t.Helper()
	return as[[]box](c.call("GET", "/sandboxes?"+query, nil).is(200))
}

func (b box) path(rest string) string { return "/sandboxes/" + b.ID + rest }

func (b box) get() box             { return as[box](b.call("GET", b.path(""), nil).is(200)) }
func (b box) pause()               { b.call("POST", b.path("/pause"), nil).is(204) }
func (b box) resume()              { b.call("POST", b.path("/resume"), nil).is(200) }
func (b box) remove()              { b.call("DELETE", b.path(""), nil).is(204) }
func (b box) fork(count int) []box { return b.forkOf(b.path(""), count) }

func (b box) snapshot(fields object) snapshot {
	b.t.Helper()
	s := as[snapshot](b.call("POST", b.path("/snapshot"), fields).is(201))
	b.t.Cleanup(func() { b.call("DELETE", s.path(), nil) })
	return s
}

func (s snapshot) path() string { return "/snapshots/" + s.ID }

type result struct {
	Stdout, Stderr, Error, Code string
	ExitCode                    int  `json:"exit_code"`
	TimedOut                    bool `json:"timed_out"`
	OOMKilled                   bool `json:"oom_killed"`
	Truncated, Finished         bool
}

// script is a request for a command that has all the time that a test has.
func script(text string) object {
	return object{"command": text, "timeout_s": testenv.Patience().Seconds()}
}

func (b box) exec(request object) result {
	b.t.Helper()
	return as[result](b.call("POST", "/exec", request).is(200))
}

// sh runs a script that must succeed, and returns its trimmed output.
func (b box) sh(text string) string {
	b.t.Helper()
	r := b.exec(script(text))
	if r.ExitCode != 0 {
		b.t.Fatalf("%s: exit %d: %s%s", text, r.ExitCode, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

func (b box) expect(text, want string) {
	b.t.Helper()
	if got := b.sh(text); got != want {
		b.t.Errorf("%s:\ngot  %q\nwant %q", text, got, want)
	}
}

// await waits in the guest until a shell condition holds.
func (b box) await(condition string) {
	b.t.Helper()
	b.sh("until " + condition + "; do sleep 0.1; done")
}

func files(path string) string { return "/files?path=" + url.QueryEscape(path) }

func (c client) deleteEverything() {
	for _, b := range c.list("") {
		c.call("DELETE", b.path(""), nil)
	}
	for _, s := range as[[]snapshot](c.call("GET", "/snapshots", nil).is(200)) {
		c.call("DELETE", s.path(), nil)
	}
}
