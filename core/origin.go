package core

import "cmp"

// Defaults are what a template gives the commands of its sandboxes. They are on its disk, as JSON.
type Defaults struct {
	Env  map[string]string `json:"env,omitempty"`
	User string            `json:"user,omitempty"`
	Dir  string            `json:"dir,omitempty"`
	// Layout may be overridden by a sandbox's Origin.
	Layout Layout `json:"layout,omitempty"`
}

// MaxDefaultsBytes bounds a template's variables, user and directory together.
const MaxDefaultsBytes = 256 << 10

// Bytes is the length of all their text.
func (d Defaults) Bytes() int {
	n := len(d.User) + len(d.Dir)
	for key, value := range d.Env {
		n += len(key) + len(value)
	}
	return n
}

// Origin is the template that a sandbox's disk stems from, and the repository that was put on it.
// The zero value is BaseTemplate.
type Origin struct {
	TemplateID string `json:"template_id,omitempty"`
	Template   string `json:"template,omitempty"`
	Image      string `json:"image,omitempty"`
	User       string `json:"user,omitempty"`
	Dir        string `json:"dir,omitempty"`
	Layout     Layout `json:"layout,omitempty"`
	// Repo is on the disk too, so it goes with snapshots, forks and rollbacks.
	Repo Repo `json:"repo,omitzero"`
}

// WorkingDir is where commands start. In SuperserveLayout that may hold only for durable processes and agents.
func (o Origin) WorkingDir() string { return cmp.Or(o.Repo.Dir, o.Dir, Workspace) }
