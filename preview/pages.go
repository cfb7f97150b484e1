package preview

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"

	"emberbox/core"
)

// page says why a request did not reach the app. Anyone may see one, so it tells nothing of the sandbox.
type page struct {
	status         int
	reason         string
	title, explain string
	command        string // what the owner can do
	// retries has a browser try again by itself.
	retries bool
}

var (
	unpublished = page{
		status:  http.StatusNotFound,
		reason:  "not_published",
		title:   "There is no preview here",
		explain: "Port {port} is not published, or its sandbox has been deleted. Its owner can publish it with:",
		command: "emberbox preview SANDBOX {port}",
	}
	unauthorised = page{
		status: http.StatusUnauthorized,
		reason: "not_authorised",
		title:  "You are not authorised to see this preview",
		explain: "It is private, and your link is missing, has expired or has been revoked. " +
			"Its owner can make a new one with:",
		command: "emberbox preview SANDBOX {port}",
	}
	privateAddress = page{
		status:  http.StatusForbidden,
		reason:  "not_authorised",
		title:   "This sandbox takes no public traffic",
		explain: "Send its traffic access token in the header E2B-Traffic-Access-Token.",
	}
	crossOrigin = page{
		status: http.StatusForbidden,
		reason: "cross_origin",
		title:  "This request is not authorised",
		explain: "A private preview's cookie is good only for requests from its own pages. " +
			"Any other client must send the token in the header " + TokenHeader + ".",
	}
	paused = page{
		status:  http.StatusServiceUnavailable,
		reason:  "paused",
		title:   "This sandbox is paused",
		explain: "Its owner can resume it, or have visits to this port wake it:",
		command: "emberbox resume SANDBOX\nemberbox preview SANDBOX {port} --wake",
		retries: true,
	}
	wakeFailed = page{
		status:  http.StatusServiceUnavailable,
		reason:  "wake_failed",
		title:   "This sandbox is paused, and did not wake",
		explain: "Its host may be full, or about to restart. Its owner will be told why by:",
		command: "emberbox resume SANDBOX",
		retries: true,
	}
	unreachable = page{
		status:  http.StatusServiceUnavailable,
		reason:  "node_unavailable",
		title:   "This sandbox cannot be reached",
		explain: "The machine that has it is not answering. An operator can see why with:",
		command: "emberbox node ls",
		retries: true,
	}
	busy = page{
		status:  http.StatusServiceUnavailable,
		reason:  "busy",
		title:   "This preview is too busy",
		explain: "It has as many requests and connections as a sandbox may have at once.",
		retries: true,
	}
	notListening = page{
		status: http.StatusBadGateway,
		reason: "not_listening",
		title:  "Nothing is listening on port {port}",
		explain: "The sandbox is running, but no server has this port open. " +
			"Its owner can see what does listen, or start a server that stays up:",
		command: "emberbox preview SANDBOX\nemberbox start SANDBOX -- COMMAND",
		retries: true,
	}
	noAnswer = page{
		status:  http.StatusBadGateway,
		reason:  "no_answer",
		title:   "The server on port {port} did not answer",
		explain: "It closed the connection, or does not speak plain HTTP. Anything else can be reached with:",
		command: "emberbox forward SANDBOX {port}",
		retries: true,
	}
)

// pageFor picks the page for an error by its code.
func pageFor(err error, otherwise page) page {
	switch core.CodeOf(err) {
	case core.Unavailable:
		return paused
	case core.RateLimited:
		return busy
	case core.NotFound:
		return unpublished
	case core.NodeUnavailable:
		return unreachable
	default:
		return otherwise
	}
}

//go:embed page.html
var pageHTML string

var pageTemplate = template.Must(template.New("page").Parse(pageHTML))

func (p page) show(w http.ResponseWriter, r *http.Request, port int) {
	fill := strings.NewReplacer("{port}", strconv.Itoa(port)).Replace
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Emberbox-Preview-Error", p.reason)
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, strings.TrimSpace(fill(fmt.Sprintf("%s.\n%s\n%s", p.title, p.explain, p.command))), p.status)
		return
	}
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:")
	w.WriteHeader(p.status)
	_ = pageTemplate.Execute(w, map[string]any{ // it fails only if the visitor has gone
		"Title": fill(p.title), "Explain": fill(p.explain), "Command": fill(p.command),
		"Status": p.status, "Retries": p.retries && r.Method == http.MethodGet,
	})
}
