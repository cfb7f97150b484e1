package builds

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"emberbox/core"
	"emberbox/e2b/rest"
)

// instructions say how E2B would build a template.
type instructions struct {
	FromImage    string         `json:"fromImage"`
	FromTemplate string         `json:"fromTemplate"`
	Registry     map[string]any `json:"fromImageRegistry"`
	Force        bool           `json:"force"`
	Steps        []instruction  `json:"steps"`
	StartCmd     string         `json:"startCmd"`
	ReadyCmd     string         `json:"readyCmd"`
}

type instruction struct {
	Type      string   `json:"type"`
	Args      []string `json:"args"`
	FilesHash string   `json:"filesHash"`
	Force     bool     `json:"force"`
	// The client has acted on these three itself, when it uploaded the files.
	ForceUpload     bool `json:"forceUpload"`
	ResolveSymlinks bool `json:"resolveSymlinks"`
	Gzip            bool `json:"gzip"`
}

// forces reports whether any step is to run again. Then all do.
func (i instructions) forces() bool {
	return i.Force || slices.ContainsFunc(i.Steps, func(step instruction) bool { return step.Force })
}

// arg returns an argument, or "" if there are fewer.
func (i instruction) arg(index int) string {
	if index >= len(i.Args) {
		return ""
	}
	return i.Args[index]
}

// upload is a COPY's archive, and where it goes in the build's context.
type upload struct {
	hash, dir string
	mode      *int64
}

// translation is a spec that is being made from instructions.
type translation struct {
	spec    core.BuildSpec
	uploads []upload
	user    string
	// atHome holds until a WORKDIR. Till then the working directory is the home of whoever the user is.
	atHome bool
}

// defaultUser is who E2B's steps and commands run as.
const defaultUser = "user"

// translate returns Emberbox's spec for instructions. Parent is the zero Template if they start from an image.
func translate(given instructions, parent core.Template) (translation, error) {
	t := translation{
		spec:   core.BuildSpec{FromTemplate: parent.Name, StartCmd: inBash(given.StartCmd), ReadyCmd: inBash(given.ReadyCmd)},
		user:   cmp.Or(parent.Ready.Product.Defaults.User, "root"),
		atHome: parent.Ready.Product.Defaults.Dir == homeOf(parent.Ready.Product.Defaults.User),
	}
	if len(given.Registry) > 0 {
		return t, rest.Unsupported("passwords for registries in a build",
			"store the password once with emberbox secret set, for the registry's host, and leave it out here")
	}
	if parent.Name == "" {
		t.spec.From = given.FromImage
	}
	// A system template may not be built yet, so its user is not known.
	if parent.Owner != core.TeamTemplate {
		t.atHome = true
		t.become(defaultUser, true)
	}
	for i, step := range given.Steps {
		if err := t.add(step); err != nil {
			return t, core.Errorf(core.CodeOf(err), "instruction %d: %v", i+1, err)
		}
	}
	return t, nil
}

func (t *translation) add(step instruction) error {
	switch strings.ToUpper(step.Type) {
	case "RUN":
		t.as(step.arg(1), core.Step{Run: inBash(step.arg(0))})
	case "COPY", "ADD":
		return t.copy(step)
	case "ENV", "ARG":
		if len(step.Args)%2 != 0 {
			return core.Errorf(core.BadRequest, "ENV needs a value after each name")
		}
		for pair := range slices.Chunk(step.Args, 2) {
			t.append(core.Step{Env: &core.StepEnv{Key: pair[0], Value: pair[1]}})
		}
	case "WORKDIR":
		t.atHome = false
		t.append(core.Step{Workdir: step.arg(0)})
	case "USER":
		t.become(step.arg(0), step.arg(1) == "true")
	default:
		return rest.Unsupported("instruction "+strconv.Quote(step.Type), "use RUN, COPY, ENV, WORKDIR and USER")
	}
	return nil
}

func (t *translation) append(steps ...core.Step) { t.spec.Steps = append(t.spec.Steps, steps...) }

func (t *translation) become(user string, sudo bool) {
	t.user = user
	t.append(core.Step{User: &core.StepUser{Name: user, Sudo: sudo}})
	if t.atHome {
		t.append(core.Step{Workdir: homeOf(user)})
	}
}

// as adds a step for another user, unless that is empty, and then goes back to the user before.
func (t *translation) as(user string, step core.Step) {
	if user == "" || user == t.user {
		t.append(step)
		return
	}
	t.append(core.Step{User: &core.StepUser{Name: user}}, step, core.Step{User: &core.StepUser{Name: t.user}})
}

var (
	filesHash = regexp.MustCompile(`^[0-9a-f]{16,128}$`)
	// patternPart is a path from its first part that has a wildcard.
	patternPart = regexp.MustCompile(`[^/]*[*?\[{].*`)
)

func checkHash(hash string) error {
	if !filesHash.MatchString(hash) {
		return core.Errorf(core.BadRequest, "the hash of a COPY's files must be 16 to 128 hexadecimal digits, not %.40q", hash)
	}
	return nil
}

// copy takes its arguments in the order source, destination, owner and mode. The client has packed only what its pattern
// matches, so all that is under the pattern's fixed part is copied.
func (t *translation) copy(step instruction) error {
	if err := checkHash(step.FilesHash); err != nil {
		return err
	}
	files := upload{hash: step.FilesHash, dir: step.FilesHash[:16] + step.arg(3)}
	if text := step.arg(3); text != "" {
		mode, err := strconv.ParseUint(text, 8, 12)
		if err != nil {
			return core.Errorf(core.BadRequest, "a COPY's mode must be octal, such as 0755, not %.20q", text)
		}
		files.mode = new(int64(mode))
	}
	owner, group, hasGroup := strings.Cut(step.arg(2), ":")
	if hasGroup && group != owner {
		return rest.Unsupported("COPY for a group that is not its user's", "copy the files, and then run chown")
	}
	if !slices.ContainsFunc(t.uploads, func(other upload) bool { return other.dir == files.dir }) {
		t.uploads = append(t.uploads, files)
	}
	source := path.Clean("/" + patternPart.ReplaceAllString(step.arg(0), ""))
	t.as(owner, core.Step{Copy: &core.StepCopy{From: path.Join(files.dir, source), To: step.arg(1)}})
	return nil
}

func homeOf(user string) string {
	if user == "root" {
		return "/root"
	}
	return "/home/" + user
}

// inBash has a script run by bash, as E2B does, and not by sh.
func inBash(script string) string {
	if strings.TrimSpace(script) == "" {
		return ""
	}
	return "exec " + shellquote.Join("bash", "-c", script)
}
