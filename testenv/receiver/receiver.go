// Package receiver is the far end of webhooks in tests. It checks signatures with the Standard Webhooks library.
package receiver

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"emberbox/testenv"
)

// Receiver is a handler that keeps every request. It answers 200, until it is told otherwise.
type Receiver struct {
	mu       sync.Mutex
	requests []Request
	answer   http.HandlerFunc
}

// Request is a request as it came, with the fields of the standard format, if its body has them.
type Request struct {
	Path   string      `json:"-"`
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
	Type   string
	Data   struct {
		ID           int64
		SandboxID    string `json:"sandbox_id"`
		Metadata     map[string]string
		Error        string
		DashboardURL string `json:"dashboard_url"`
	}
}

// ID is the id of the request's delivery.
func (r Request) ID() string { return r.Header.Get(standardwebhooks.HeaderWebhookID) }

// Verify returns an error unless the request was signed with a secret, in the last few minutes.
func (r Request) Verify(secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(r.Body, r.Header)
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	got := Request{Path: request.URL.RequestURI(), Header: request.Header.Clone()}
	got.Body, _ = io.ReadAll(request.Body) // A test of a broken body fails on its fields.
	_ = json.Unmarshal(got.Body, &got)
	r.mu.Lock()
	r.requests = append(r.requests, got)
	answer := r.answer
	r.mu.Unlock()
	if answer != nil {
		answer(w, request)
	}
}

// AnswerWith sets how later requests are answered.
func (r *Receiver) AnswerWith(answer http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Answer has later requests answered with a status, and with headers in name and value pairs.
// The body repeats the request's path, as many error pages do.
func (r *Receiver) Answer(status int, headers ...string) {
	r.AnswerWith(func(w http.ResponseWriter, request *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		http.Error(w, request.URL.Path, status)
	})
}

// Hang leaves later requests unanswered for as long as their sender waits.
func (r *Receiver) Hang() {
	r.AnswerWith(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
}

// Requests returns all so far, oldest first.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Await returns the requests once there are so many.
func (r *Receiver) Await(t testing.TB, count int) []Request {
	t.Helper()
	testenv.Eventually(t, "the receiver has its requests", func() bool { return len(r.Requests()) >= count })
	return r.Requests()
}

// AwaitType returns the first request of a type, once there is one.
func (r *Receiver) AwaitType(t testing.TB, eventType string) Request {
	t.Helper()
	first := -1
	testenv.Eventually(t, "the receiver has "+eventType, func() bool {
		first = slices.IndexFunc(r.Requests(), func(request Request) bool { return request.Type == eventType })
		return first >= 0
	})
	return r.Requests()[first]
}
