package egress

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"emberbox/core"
	"emberbox/egress/github"
	"emberbox/egress/rules"
	"emberbox/internal/webproxy"
	"emberbox/secrets"
)

// failure is why something did not get through: a rule, or else a fault.
type failure struct {
	secrets.Refusal
	rule rules.Decision
	hint string // for the log
}

func newFailure(status int, code, message string, rule rules.Decision) *failure {
	return &failure{Refusal: secrets.Refusal{Status: status, Code: code, Message: message}, rule: rule}
}

// describe puts the failure in a row of the log.
func (f *failure) describe(event *core.NetworkEvent) {
	event.ErrorCode = f.Code
	switch {
	case f.Status == http.StatusBadGateway:
		event.Verdict = core.Unreachable
	case f == abandoned:
		event.Verdict = core.Allowed
	default:
		event.Verdict = core.Blocked
	}
	if f.rule.Kind != "" {
		event.MatchRule, event.Rule = f.rule.Kind, f.rule.Rule
	}
	if f.hint != "" {
		event.Hint = f.hint
	}
}

// abandoned is a request whose connection ended first. Its status is the one that proxies log for that.
var abandoned = newFailure(499, "cancelled", "the request was given up, or cut, before its answer came", rules.Decision{})

const closedAddress = "its address is private or the server's own, which only the operator can open, with --egress-allow-private"

// blocked words a rule's refusal of what the guest wanted from host.
func blocked(set *rules.Set, rule rules.Decision, wanted, host string) *failure {
	why := "no rule in allow_out allows it"
	switch about := set.About(host); {
	case rule.Kind == internalIP:
		why = closedAddress
	case rule.Rule != "":
		why = fmt.Sprintf("deny_out has %s, and %s", rule.Rule, why)
	case about != nil:
		why += fmt.Sprintf("; for this host it has %.1000s", strings.Join(about, ", "))
	}
	message := fmt.Sprintf("the sandbox's egress rules refuse %s (%s): %s", wanted, rule.Kind, why)
	return newFailure(http.StatusForbidden, "egress_blocked", message, rule)
}

func mismatch(said, dialled string) *failure {
	message := fmt.Sprintf("this connection is to %s, so it cannot be used for %.300q; open another", dialled, said)
	return newFailure(http.StatusForbidden, "host_mismatch", message, rules.Decision{Kind: nameMismatch})
}

func unreachable(host, why string) *failure {
	message := fmt.Sprintf("%s is allowed, but %s", host, why)
	return newFailure(http.StatusBadGateway, "upstream_unreachable", message, rules.Decision{})
}

var tooManyRequests = newFailure(http.StatusTooManyRequests, "too_many_requests",
	fmt.Sprintf("a sandbox may have %d requests in progress at most; send fewer at once", maxRequests),
	rules.Decision{Kind: overLimit})

// explain words an error without its own text, which may hold the host's addresses or what the upstream sent.
func explain(err error) string {
	if atProxy, ok := errors.AsType[*webproxy.Error](err); ok {
		return atProxy.Error()
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "the connection failed: " + errno.Error()
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("its certificate was not accepted (%.300v), so nothing was sent; "+
			"an operator can trust a private authority with --egress-ca", invalid.Err)
	}
	return "it did not answer, or not properly"
}

func (c *connection) failureOf(r *http.Request, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if fault, ok := errors.AsType[*github.Fault](err); ok {
		return unreachable(c.link.name, fault.Problem)
	}
	if refusal, ok := errors.AsType[*secrets.Refusal](err); ok {
		return &failure{Refusal: *refusal}
	}
	if err == nil {
		return nil
	}
	if r.Context().Err() != nil {
		return abandoned
	}
	f := unreachable(c.link.name, explain(err))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		f.hint = c.hint("the server does not trust the host's certificate")
	} else if c.certificateWanted.Load() {
		f.hint = c.hint(wantsCertificate)
	}
	if f.hint != "" {
		f.Message += " (" + f.hint + ")"
	}
	return f
}

// refuse answers with Superserve's headers, and a body in the shape that most clients show.
func (c *connection) refuse(w http.ResponseWriter, r *http.Request, f *failure) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Superserve-Proxy-Error", "true")
	header.Set("X-Superserve-Proxy-Reason", f.Code)
	if f.rule.Kind != "" {
		header.Set("X-Emberbox-Match-Rule", f.rule.Kind)
	}
	// The rules may have changed by the next attempt, which must then dial afresh.
	if c.link.failure != nil {
		header.Set("Connection", "close")
	}
	message := "Emberbox: " + c.policy.Load().broker.Redact(f.Message)
	// Git shows only plain text.
	if strings.HasPrefix(r.UserAgent(), "git/") {
		http.Error(w, message, f.Status)
		return
	}
	w.WriteHeader(f.Status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	body := map[string]any{"error": core.Error{Code: core.Code(f.Code), Message: message}}
	// gh and git-lfs show only the field that GitHub's own errors have.
	if strings.HasSuffix("."+c.link.name, "."+rules.GitHubHost) || rules.IsGitHubStorage(c.link.name) {
		body["message"] = message
	}
	_ = encoder.Encode(body)
}
