package preview

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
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
	unpublished = page{http.StatusNotFound, "not_published", "There is no preview here",
		"Port {port} is not published, or its sandbox has been deleted. Its owner can publish it with:", "emberbox preview SANDBOX {port}", false}
	unauthorised = page{http.StatusUnauthorized, "not_authorised", "You are not authorised to see this preview",
		"It is private, and your link is missing, has expired or has been revoked. Its owner can make a new one with:", "emberbox preview SANDBOX {port}", false}
	crossOrigin = page{http.StatusForbidden, "cross_origin", "This request is not authorised",
		"A private preview's cookie is good only for requests from its own pages. Any other client must send the token in the header " + TokenHeader + ".", "", false}
	paused = page{http.StatusServiceUnavailable, "paused", "This sandbox is paused",
		"Its owner can resume it, or have visits to this port wake it:", "emberbox resume SANDBOX\nemberbox preview SANDBOX {port} --wake", true}
	wakeFailed = page{http.StatusServiceUnavailable, "wake_failed", "This sandbox is paused, and did not wake",
		"Its host may be full, or about to restart. Its owner will be told why by:", "emberbox resume SANDBOX", true}
	unreachable = page{http.StatusServiceUnavailable, "node_unavailable", "This sandbox cannot be reached",
		"The machine that has it is not answering. An operator can see why with:", "emberbox node ls", true}
	busy = page{http.StatusServiceUnavailable, "busy", "This preview is too busy",
		"It has as many requests and connections as a sandbox may have at once.", "", true}
	notListening = page{http.StatusBadGateway, "not_listening", "Nothing is listening on port {port}",
		"The sandbox is running, but no server has this port open. Its owner can see what does listen, or start a server that stays up:",
		"emberbox preview SANDBOX\nemberbox start SANDBOX -- COMMAND", true}
	noAnswer = page{http.StatusBadGateway, "no_answer", "The server on port {port} did not answer",
		"It closed the connection, or does not speak plain HTTP. Anything else can be reached with:", "emberbox forward SANDBOX {port}", true}
)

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
		"Title": fill(p.title), "Explain": fill(p.explain), "Command": fill(p.command), "Status": p.status, "Retries": p.retries && r.Method == http.MethodGet,
	})
}
