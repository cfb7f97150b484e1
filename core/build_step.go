package core

import (
	"path"
	"regexp"
	"strings"
)

// Step has exactly one of its fields set. All but Run and Copy also set a default for the template's sandboxes.
type Step struct {
	Run     string    `json:"run,omitempty"`
	Env     *StepEnv  `json:"env,omitempty"`
	Workdir string    `json:"workdir,omitempty"`
	User    *StepUser `json:"user,omitempty"`
	Copy    *StepCopy `json:"copy,omitempty"`
}

// StepEnv sets a variable.
type StepEnv struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// StepUser makes a user, unless there is one of that name.
type StepUser struct {
	Name string `json:"name"`
	Sudo bool   `json:"sudo,omitempty"`
}

// StepCopy copies files of the build's context into the template.
type StepCopy struct {
	// From is a file, a directory or a pattern such as *.json, in the context. Of a directory, the content is copied.
	From string `json:"from"`
	// To is relative to the working directory. It is a directory if it ends with a slash, or if From is not one file.
	To string `json:"to"`
}

var userName = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,30}$`)

// Clean trims what may be trimmed, and returns a BadRequest for the first fault.
func (s *Step) Clean() error {
	s.Workdir = strings.TrimSpace(s.Workdir)
	if err := cleanScript(&s.Run); err != nil {
		return err
	}
	switch *s {
	case Step{}:
	case Step{Run: s.Run}:
		return nil
	case Step{Workdir: s.Workdir}:
		return Shell(s.Workdir).Check()
	case Step{Env: s.Env}:
		s.Env.Key = strings.TrimSpace(s.Env.Key)
		return CheckEnv(map[string]string{s.Env.Key: s.Env.Value})
	case Step{Copy: s.Copy}:
		return s.Copy.clean()
	case Step{User: s.User}:
		s.User.Name = strings.TrimSpace(s.User.Name)
		if !userName.MatchString(s.User.Name) {
			return Errorf(BadRequest, "a user's name must have 1 to 31 small letters, digits, _ or -, "+
				"and begin with a letter or _, unlike %.40q", s.User.Name)
		}
		return nil
	}
	return Errorf(BadRequest, "give exactly one of run, copy, env, workdir and user")
}

func (c *StepCopy) clean() error {
	c.To = strings.TrimSpace(c.To)
	if strings.TrimSpace(c.From) == "" || c.To == "" {
		return Errorf(BadRequest, "copy needs from, a path in the context, and to, a path in the template")
	}
	if err := cleanContextPath("from", &c.From); err != nil {
		return err
	}
	if _, err := path.Match(c.From, ""); err != nil {
		return Errorf(BadRequest, "from has a [ that is not closed; write \\[ for the character itself")
	}
	return Shell(c.To).Check()
}
