package core

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// BaseTemplate is the template that sandboxes start from, unless they name another.
const BaseTemplate = SystemPrefix + "base"

// SystemPrefix begins the names of the server's own templates.
const SystemPrefix = "emberbox/"

// CachedPrefix begins the names of the templates that the server makes for a create that names an image or adds an agent.
const CachedPrefix = SystemPrefix + "cached-"

// Limits on a team's templates.
const (
	MaxTemplates  = 200 // of the team's own; it may have as many cached ones too
	MaxOpenBuilds = 8
	MaxKeptBuilds = 100 // of each template
)

// TemplateOwner says who made a template, and so who removes it.
type TemplateOwner string

// The owners.
const (
	TeamTemplate   TemplateOwner = "team"
	SystemTemplate TemplateOwner = "system"
	// CachedTemplate was built for a create that named an image or an agent.
	CachedTemplate TemplateOwner = "cache"
)

// TemplateStatus is whether a template can be used.
type TemplateStatus string

// The statuses of a template. A template that has been ready stays so, whatever becomes of later builds.
const (
	TemplatePending  TemplateStatus = "pending"
	TemplateBuilding TemplateStatus = "building"
	TemplateReady    TemplateStatus = "ready"
	TemplateFailed   TemplateStatus = "failed"
)

// Template is a disk that sandboxes start from, and how to build it.
type Template struct {
	ID, TeamID, Name string
	Owner            TemplateOwner
	Size             Size // of its sandboxes, unless they ask for another
	Spec             BuildSpec
	// Ready is the build that sandboxes start from, and Latest the newest. Either may have no ID.
	Ready, Latest Build
	CreatedAt     time.Time
}

// Status follows from its builds.
func (t Template) Status() TemplateStatus {
	switch {
	case t.Ready.ID != "":
		return TemplateReady
	case t.Latest.Open():
		return TemplateBuilding
	case t.Latest.Error != nil:
		return TemplateFailed
	}
	return TemplatePending
}

// Title is the template's name. A cached template's name is a hash, so its title says what it was made from.
func (t Template) Title() string {
	if t.Owner != CachedTemplate {
		return t.Name
	}
	source, _, _ := strings.Cut(cmp.Or(t.Spec.From, t.Spec.FromTemplate, "snapshot "+t.Spec.FromSnapshot), "@")
	if t.Spec.Dockerfile != nil {
		source = t.Spec.Dockerfile.Name
	}
	if t.Spec.Agent != nil {
		return source + " + " + t.Spec.Agent.Name
	}
	return source
}

// Network returns the rules that its sandboxes start with, or nil if it has none.
func (t Template) Network() *Network {
	if t.Ready.ID == "" {
		return t.Spec.Network
	}
	return t.Ready.Product.Network
}

// TemplateSorts lists the fields that templates can be ordered by; the first is the default.
var TemplateSorts = []string{"created_at", "name", "status", "size", "built_at"}

// TemplateFilter selects and orders a team's templates.
type TemplateFilter struct {
	Page
	Owners        []TemplateOwner
	Prefix, Query string // the start and any part of the name
	Sort          string
	Ascending     bool
}

// TemplateSpec describes a template to create.
type TemplateSpec struct {
	Name string `json:"name"`
	SizeRequest
	Build BuildSpec `json:"build_spec"`
	// NoCache makes every step run, even if another template's build has run it.
	NoCache bool `json:"no_cache,omitempty"`
	// BuildID is set if the server has given out the build's id beforehand.
	BuildID string `json:"-"`
}

var templateName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._/-]{0,126}[a-z0-9])?(:[a-z0-9_][a-z0-9._-]{0,63})?$`)

// CleanTemplateName returns a name as it is stored. Superserve's prefix stands for SystemPrefix.
func CleanTemplateName(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if rest, ok := strings.CutPrefix(name, "superserve/"); ok {
		return SystemPrefix + rest
	}
	return name
}

// CheckTemplateName returns a BadRequest for a clean name that a team's template may not have.
func CheckTemplateName(name string) error {
	switch {
	case !templateName.MatchString(name):
		return Errorf(BadRequest, "a template's name must have 1 to 128 letters, digits and . _ / -, "+
			"begin and end with a letter or digit, and may have a tag such as :v1 after it, unlike %.140q", name)
	case strings.HasPrefix(name, SystemPrefix):
		return Errorf(BadRequest, "names under emberbox/ and superserve/ are the system's; choose another")
	}
	return nil
}

// Clean folds the name and returns a BadRequest for the first fault.
func (s *TemplateSpec) Clean() error {
	s.Name = CleanTemplateName(s.Name)
	if err := CheckTemplateName(s.Name); err != nil {
		return err
	}
	if _, err := s.Over(DefaultSize); err != nil {
		return err
	}
	return s.Build.Clean()
}

// TemplateChange changes the fields that are not nil, for a template's next build.
type TemplateChange struct {
	SizeRequest
	Build *BuildSpec `json:"build_spec,omitempty"`
	// NoCache makes every step run again. So does a rebuild that changes nothing at all.
	NoCache bool `json:"no_cache,omitempty"`
	// BuildID is set if the server has given out the build's id beforehand.
	BuildID string `json:"-"`
}

// Clean returns a BadRequest for the first fault.
func (c TemplateChange) Clean() error {
	if c.Build == nil || c.Build.IsRulesOnly() {
		return nil
	}
	return c.Build.Clean()
}

// Over returns the spec that a template has after the change. A change that has only rules changes only the rules.
func (c TemplateChange) Over(old BuildSpec) BuildSpec {
	switch {
	case c.Build == nil:
		return old
	case c.Build.IsRulesOnly():
		old.Network = c.Build.Network
		return old
	}
	return *c.Build
}
