// Package view holds what the dashboard's pages share: the Page, the layout, forms, parts and formats. The packages
// under it draw the pages of one subject each. templ escapes all that they are given.
//
// What a role cannot do is left out of a page for tidiness alone: the services refuse it. The
// _templ.go files are made from the .templ ones by `make templates`.
package view

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
)

const (
	// Root is where the pages of teams are. The API has the other paths.
	Root = "/app/"
	// PageSize is how many rows a list shows at once.
	PageSize = 50
)

// Page is what every page knows of its request.
type Page struct {
	URL    *url.URL
	Origin string // the server's address, as this browser reaches it
	API    string // the same, for a program
	Domain string // of previews and of E2B's protocol, with its port
	Assets string // the path of the scripts and styles
	// Version and Driver are the server's.
	Version, Driver string

	// These are zero until somebody is signed in.
	Actor       core.Actor
	Memberships []core.Membership
	// HasNodes is set for the operators of a fleet.
	HasNodes bool
}

// Member is the place of whoever is signed in, in the page's team.
func (p Page) Member() core.Membership {
	if at := slices.IndexFunc(p.Memberships, func(m core.Membership) bool { return m.ID == p.Actor.MemberID }); at >= 0 {
		return p.Memberships[at]
	}
	return core.Membership{}
}

// Can reports whether whoever is signed in has a role's rights.
func (p Page) Can(role core.Role) bool { return p.Actor.Role.Includes(role) }

// OwnTerminal is the name of the shell that somebody gets unless they ask for another.
func (p Page) OwnTerminal() string { return "shell-" + ShortID(p.Actor.UserID) }

// ShortID is the first 8 characters of an id.
func ShortID(id string) string { return id[:min(len(id), 8)] }

// TeamHome is the address of a team's sandboxes. The team is in every address, so that tabs and links never mix teams up.
func TeamHome(team core.Team) string { return Page{Actor: core.Actor{TeamID: team.ID}}.To("sandboxes") }

// To returns an address in the page's team.
func (p Page) To(segments ...string) string {
	return Root + ShortID(p.Actor.TeamID) + "/" + strings.Join(segments, "/")
}

// With returns an address with parameters, in name and value pairs, in place of those that it has. An empty value removes one.
func With(address string, pairs ...string) string {
	path, rest, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rest)
	for pair := range slices.Chunk(pairs, 2) {
		if name, value := pair[0], pair[1]; value == "" {
			query.Del(name)
		} else {
			query.Set(name, value)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// Here is this page's address, with some parameters changed.
func (p Page) Here(pairs ...string) string { return With(p.URL.RequestURI(), pairs...) }

// Param returns a parameter of this page's address.
func (p Page) Param(name string) string { return p.URL.Query().Get(name) }

// Offset is how many rows of a list come before this page.
func (p Page) Offset() int {
	offset, _ := strconv.Atoi(p.Param("offset"))
	return max(offset, 0)
}

// IsAt reports whether this is the page at an address.
func (p Page) IsAt(address string) bool {
	return strings.EqualFold(strings.TrimSuffix(p.URL.Path, "/"), address)
}

func (p Page) isUnder(address string) bool { return strings.HasPrefix(p.URL.Path+"/", address+"/") }

func (p Page) isAboutSandboxes() bool {
	return p.isUnder(p.To("sandboxes")) || p.IsAt(p.To("compare")) || p.isUnder(p.To("tries"))
}

// ToSandbox returns an address under a sandbox.
func (p Page) ToSandbox(id string, segments ...string) string {
	return p.To(append([]string{"sandboxes", id}, segments...)...)
}

// KeyPlaceholder stands for an API key, whose text is shown only when it is made.
const KeyPlaceholder = "ss_live_..."

// Exports returns the shell commands that point a program at this server, with an API key.
func (p Page) Exports(key string) string {
	return "export EMBERBOX_URL=" + p.API + "\nexport EMBERBOX_API_KEY=" + key
}

// E2BExports is Exports for E2B's SDKs.
func (p Page) E2BExports(key string) string {
	return "export E2B_DOMAIN=" + p.Domain + "\nexport E2B_API_KEY=" + key
}

// Choice is an option of a select.
type Choice struct{ Value, Label string }

// Act is a button that posts to an address.
type Act struct {
	Label, Icon, To string
	// About ends the label for those who cannot see which row it is in.
	About string
	// Confirm, if set, is asked first.
	Confirm string
	Style   string
}

// Input is a labelled text field.
type Input struct {
	Label, Name, Value, Placeholder, Hint string
	Kind, Autocomplete                    string
	Required, Readonly, Mono              bool
}
