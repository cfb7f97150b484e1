package transfer

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/hostname"
	"emberbox/sandbox"
	"emberbox/sandbox/policy"
)

// An export is its portable, and then each file of its image.
const (
	portableFile     = "export.json"
	exportImageDir   = "image/"
	maxPortableBytes = 8 * core.MiB
)

// Limits on what an import takes.
const (
	maxLabelBytes = 4096
	maxBookNames  = 1024
	maxBookNext   = 1 << 40
	maxHostBytes  = 256
)

// portable is what an export says of its image. Users keep it, so its fields keep their names and meanings.
// It has no id of a team, a template or a secret, which would mean something else where it is imported.
type portable struct {
	Name          string             `json:"name"`
	Size          core.Size          `json:"size"`
	Metadata      map[string]string  `json:"metadata"`
	Env           map[string]string  `json:"env_vars"`
	Timers        core.Timers        `json:"timers"`
	Network       core.StoredNetwork `json:"network"`
	PreviewAccess core.Access        `json:"preview_access"`
	Origin        core.Origin        `json:"origin"`
	Agent         core.Agent         `json:"agent"`
	Conversation  string             `json:"conversation"`
	Processes     processList        `json:"processes"`
	Book          core.AddressBook   `json:"addresses"`
	// StandIns are what its processes hold in place of secrets, by variable.
	StandIns map[string]string `json:"stand_ins"`
}

// processList is counted before it is decoded, since a few bytes of "{}" each decode to a large value.
type processList []core.Process

func (l *processList) UnmarshalJSON(text []byte) error {
	var items []struct{}
	if err := json.Unmarshal(text, &items); err != nil {
		return err
	}
	if err := core.CheckRange("the number of processes", len(items), 0, core.MaxLiveProcesses); err != nil {
		return err
	}
	return json.Unmarshal(text, (*[]core.Process)(l))
}

// portableOf leaves out an agent's run, which stops in an import as it does in a fork.
func portableOf(source core.Snapshot, state core.NetworkState) portable {
	p := portable{
		Name: source.Name, Size: source.Size, Env: source.Env, Timers: source.Timers,
		Network: core.StoredNetwork(source.Network), PreviewAccess: source.PreviewAccess,
		Origin: source.Origin, Agent: source.Agent, Conversation: source.Conversation,
		Processes: slices.DeleteFunc(slices.Clone(source.Processes), sandbox.IsRun),
		Book:      state.Book,
		StandIns:  map[string]string{},
	}
	p.Origin.TemplateID = ""
	for _, binding := range policy.FitAll(state.Bindings) {
		p.StandIns[binding.EnvKey] = binding.StandIn
	}
	return p
}

// readPortable decodes a stranger's text, and holds it to all that a create is held to.
func readPortable(text []byte) (portable, error) {
	var p portable
	if err := json.Unmarshal(text, &p); err != nil {
		return portable{}, core.Errorf(core.BadRequest, "%s: %.200v", portableFile, err)
	}
	p.Timers = p.Timers.Inherited()
	p.Origin.TemplateID = ""
	// The network comes before the agent, whose rules depend on it.
	steps := []func() error{p.cleanNetwork, p.cleanSettings, p.cleanAgent, p.cleanProcesses, p.cleanBook, p.checkTexts}
	for _, step := range steps {
		if err := step(); err != nil {
			return portable{}, err
		}
	}
	return p, nil
}

func (p *portable) cleanNetwork() error {
	network, err := rules.Clean(core.Network(p.Network))
	p.Network = core.StoredNetwork(network)
	return err
}

// cleanSettings cleans a create's spec that points into the portable, and so cleans the portable itself.
func (p *portable) cleanSettings() error {
	spec := core.SandboxSpec{
		SizeRequest: core.SizeRequest{VCPU: &p.Size.VCPU, MemoryMiB: &p.Size.MemoryMiB, DiskMiB: &p.Size.DiskMiB},
		TimersUpdate: core.TimersUpdate{
			AutoPause: core.Setting[int]{Value: p.Timers.AutoPause},
			Idle:      core.Setting[int]{Value: p.Timers.Idle},
		},
		Metadata: p.Metadata, Env: p.Env, PreviewAccess: &p.PreviewAccess,
	}
	if p.Name != "" {
		spec.Name = &p.Name
	}
	return spec.Clean()
}

func (p *portable) cleanAgent() error {
	if p.Agent.Spec.Name == "" {
		p.Agent = core.Agent{}
		return nil
	}
	if err := agents.Clean(&p.Agent.Spec); err != nil {
		return err
	}
	// An agent's rules are shown apart from the network's, and outlast edits of those, so they may open only its models.
	var allowed []string
	for _, provider := range policy.ProvidersOf(p.Agent.Spec) {
		for _, rule := range agents.Hosts(provider) {
			if slices.Contains(p.Agent.AllowOut, rule) {
				allowed = append(allowed, rule)
			}
		}
	}
	p.Agent.AllowOut = rules.Beside(core.Network(p.Network), allowed)
	return nil
}

// cleanProcesses keeps, of each process, only the fields that it has checked.
func (p *portable) cleanProcesses() error {
	ids := map[string]bool{}
	names := map[string]bool{}
	for i, given := range p.Processes {
		name, nameErr := core.CleanName(given.Name)
		// A process's id names its log's directory, so it must be a UUID and nothing else.
		id, _ := uuid.Parse(given.ID)
		malformed := id.String() != given.ID || strings.Contains(name, "/") || strings.Trim(name, ".") == ""
		if malformed || ids[given.ID] || names[name] {
			return core.Errorf(core.BadRequest, "the id or the name of process %.80q is malformed, or is used twice", given.Name)
		}
		if !couldBeLive(given) {
			return core.Errorf(core.BadRequest, "process %.80q has a state that is invalid for a running process", given.Name)
		}
		if err := cmp.Or(nameErr, given.Command.Check()); err != nil {
			return err
		}
		ids[given.ID] = true
		names[name] = true
		p.Processes[i] = core.Process{
			ID: given.ID, Name: name, Command: given.Command, Transient: given.Transient,
			Restart: cmp.Or(given.Restart, core.RestartNever), Status: given.Status, Restarts: given.Restarts,
			CreatedAt: time.Now().Add(time.Duration(i) * time.Microsecond), // which keeps their order
		}
	}
	return nil
}

func couldBeLive(p core.Process) bool {
	restartPolicies := []core.RestartPolicy{"", core.RestartNever, core.RestartOnFailure, core.RestartAlways}
	isLive := p.Status == core.ProcessRunning || p.Status == core.ProcessRestarting
	return isLive && p.Restarts >= 0 && p.Command.Timeout >= 0 && slices.Contains(restartPolicies, p.Restart)
}

func (p *portable) cleanBook() error {
	count := len(p.Book.Names)
	if count > maxBookNames || p.Book.Next < count || p.Book.Next > maxBookNext {
		return core.Errorf(core.BadRequest, "its addresses are out of bounds")
	}
	// An entry that is no host's name keeps its place in the book, and leads nowhere.
	for i, name := range p.Book.Names {
		p.Book.Names[i] = hostname.Clean(name[:min(len(name), maxHostBytes)])
	}
	return nil
}

// checkTexts checks the stand-ins, and the labels that no create can set.
func (p *portable) checkTexts() error {
	if err := cmp.Or(policy.CheckBindingCount(len(p.StandIns)), core.CheckEnv(p.StandIns)); err != nil {
		return err
	}
	for _, label := range []string{p.Origin.Template, p.Origin.Image, p.Origin.User, p.Origin.Dir, p.Conversation} {
		if len(label) > maxLabelBytes || strings.ContainsFunc(label, unicode.IsControl) {
			return core.Errorf(core.BadRequest, "%.80q is too long, or holds a control character", label)
		}
	}
	if err := p.Origin.Layout.Clean(); err != nil {
		return err
	}
	return p.Origin.Repo.Check()
}
