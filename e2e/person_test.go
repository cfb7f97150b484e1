package e2e

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
)

const password = "correct horse battery"

// person uses the dashboard without a browser, as its script would.
type person struct {
	visitor
	origin, root string // the second is where their team's pages are
	email        string
}

func (s *server) stranger(t testing.TB) person {
	p := person{visitor: s.visitor(t, false), origin: s.url}
	p.Jar, _ = cookiejar.New(nil)
	return p
}

// person follows an invitation's link, and makes an account.
func (s *server) person(t testing.TB, link, name string) person {
	t.Helper()
	p := s.stranger(t)
	p.email = strings.ToLower(strings.Fields(name)[0]) + "@example.com"
	return p.arrive(p.redeem(link, "name", name, "email", p.email, "password", password))
}

func (p person) redeem(link string, pairs ...string) answer {
	p.t.Helper()
	_, token, _ := strings.Cut(strings.TrimSpace(link), "token=")
	return p.post("/join", append(pairs, "token", token)...)
}

func (p person) arrive(joined answer) person {
	p.t.Helper()
	p.root = strings.TrimSuffix(joined.is(200).header.Get("HX-Redirect"), "/sandboxes")
	return p
}

// post sends a form, from name and value pairs.
func (p person) post(path string, pairs ...string) answer {
	p.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return p.send("POST", p.origin+path, strings.NewReader(form.Encode()), "Content-Type", "application/x-www-form-urlencoded", "HX-Request", "true")
}

func (p person) page(path string) answer {
	p.t.Helper()
	return p.get(p.origin + p.root + path)
}

// dial opens a WebSocket, and returns the status that it was answered with.
func (p person) dial(path string, header http.Header) (*websocket.Conn, int) {
	p.t.Helper()
	conn, response, err := (&websocket.Dialer{Jar: p.Jar}).Dial("ws"+strings.TrimPrefix(p.origin, "http")+p.root+path, header)
	if response == nil {
		p.t.Fatal(err)
	}
	response.Body.Close()
	if conn != nil {
		p.t.Cleanup(func() { conn.Close() })
	}
	return conn, response.StatusCode
}

func (c client) invite(role string) string {
	c.t.Helper()
	return as[struct{ URL string }](c.call("POST", ourTeam+"/invitations", object{"role": role}).is(201)).URL
}

// userID finds a member of the client's team.
func (c client) userID(email string) string {
	type member struct {
		UserID string `json:"user_id"`
		Email  string
	}
	for _, m := range as[struct{ Members []member }](c.call("GET", ourTeam+"/members", nil).is(200)).Members {
		if m.Email == email {
			return m.UserID
		}
	}
	return ""
}

// firstRunLink is the last that the server has printed.
func (s *server) firstRunLink() string {
	links := regexp.MustCompile(`\S+/join\?token=\S+`).FindAllString(s.log.String(), -1)
	return links[len(links)-1]
}

// secureOrigin is the dashboard's address over HTTPS, beside a sandbox's previews.
func (s *server) secureOrigin(b box) string {
	_, site, _ := strings.Cut(b.publish(object{"port": 9999}).URL, ".")
	return "https://app." + site
}
