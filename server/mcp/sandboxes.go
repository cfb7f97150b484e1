package mcp

import (
	"cmp"
	"path"
	"reflect"
	"strings"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/server/show"
)

var sandboxTools = []tool{
	define("sandbox_create", "Create a sandbox", adds|reachesOut, toCreate, call.create,
		"Start a Linux microVM. With no arguments it is Debian with Python, Node and git, and may reach the whole "+
			"public internet, or all of it that you are allowed. The first of an image, an agent or a size needs a build "+
			"or a boot, and may come back as starting, with next. It runs until it is paused or killed. The agents are "+
			strings.Join(agents.Names, ", ")+"."),
	define("sandbox_list", "List sandboxes", reads, anywhere, call.listSandboxes,
		"List the sandboxes that you made or were given, newest first, with their ids and statuses. It wakes none."),
	define("sandbox_info", "Describe a sandbox", reads, anywhere, call.info,
		"Get a sandbox's status, size, working directory, repo, agent, network rules, timers and the names of its secrets, "+
			"or wait for one that is starting. It does not wake it."),
	define("sandbox_update", "Change a sandbox's settings", destroys|repeatable, toUpdate, call.update,
		"Change a sandbox's name, metadata, network rules, timers or default preview access. What is given replaces "+
			"what was there, and the rest stays. It does not wake it."),
	define("sandbox_pause", "Pause a sandbox", repeatable, toStop, call.pause,
		"Save a sandbox and free its CPU and memory. Its files, memory and processes are kept, and go on when it is "+
			"resumed. One with auto_delete_seconds is deleted that long after."),
	define("sandbox_resume", "Resume a sandbox", repeatable, toWake, call.resume,
		"Run a paused sandbox on from where it was. Commands, file tools and agent runs do this by themselves."),
	define("sandbox_restart", "Restart a sandbox", destroys, toChange, call.restart,
		"Boot a sandbox from its disk. Its files stay, and its memory and processes are lost. This is the cure for "+
			"guest_unresponsive and vm_stalled, and for a sandbox that has unresponsive_since."),
	define("sandbox_kill", "Delete a sandbox", destroys|repeatable, toStop, call.kill,
		"Delete a sandbox for good, with its files, processes and logs. Its snapshots and forks stay. To keep it for "+
			"later, use sandbox_pause."),
}

// settings are what a sandbox can be given both at first and later.
type settings struct {
	Name          *string           `json:"name,omitempty" jsonschema:"A name, which stands for its id while no other sandbox has it."`
	Metadata      map[string]string `json:"metadata,omitempty" jsonschema:"Labels that sandbox_list can find it by."`
	AllowOut      []string          `json:"allow_out,omitempty" jsonschema:"What it may reach. Once anything is allowed, all else is refused; an empty list restricts nothing. For example packages.example.com, *.example.com, 203.0.113.0/24, https://api.example.com/v1/ or github:owner/repo. For a client that pins certificates, tcp://host:port."`
	DenyOut       []string          `json:"deny_out,omitempty" jsonschema:"Addresses or CIDRs that it may not reach, unless they are allowed. 0.0.0.0/0, with no allow_out, closes everything."`
	AutoPause     core.Setting[int] `json:"timeout_seconds,omitzero" jsonschema:"Pause it this long after each start or resume, busy or not. Null for never."`
	Idle          core.Setting[int] `json:"idle_timeout_seconds,omitzero" jsonschema:"Pause it after this long unused. Null for never."`
	AutoDelete    core.Setting[int] `json:"auto_delete_seconds,omitzero" jsonschema:"Delete it once it has been paused for this long; 0 deletes it on pausing. Null for never."`
	PreviewAccess *core.Access      `json:"preview_access,omitempty" jsonschema:"Whether ports that sandbox_preview_url publishes from now on are open to anybody, or need a link with a token. Default private; a restricted caller cannot choose public."`
}

func (s settings) timers() core.TimersUpdate {
	return core.TimersUpdate{AutoPause: s.AutoPause, Idle: s.Idle, AutoDelete: s.AutoDelete}
}

func (s settings) network() *core.Network {
	if s.AllowOut == nil && s.DenyOut == nil {
		return nil
	}
	// In an update, the old allow list would otherwise stay, and override this denial.
	if s.AllowOut == nil && rules.Shuts(core.Network{DenyOut: s.DenyOut}) {
		s.AllowOut = []string{}
	}
	return &core.Network{AllowOut: s.AllowOut, DenyOut: s.DenyOut}
}

type sizing struct {
	Size      string `json:"size,omitempty" jsonschema:"small (1 vCPU, 1 GiB of memory, 4 GiB of disk), medium (2, 2, 8) or large (4, 8, 32). The figures below override its parts."`
	VCPU      *int   `json:"vcpu,omitempty" jsonschema:"The number of CPUs."`
	MemoryMiB *int   `json:"memory_mib,omitempty" jsonschema:"Memory in MiB, 256 or more."`
	DiskMiB   *int   `json:"disk_mib,omitempty" jsonschema:"Disk in MiB, 1024 or more."`
}

func (s sizing) request() (core.SizeRequest, error) {
	if strings.TrimSpace(s.Size) == "" {
		return core.SizeRequest{VCPU: s.VCPU, MemoryMiB: s.MemoryMiB, DiskMiB: s.DiskMiB}, nil
	}
	name, err := edge.OneOf("size", s.Size, "small", "medium", "large")
	named := core.NamedSizes[name]
	return core.SizeRequest{
		VCPU:      cmp.Or(s.VCPU, &named.VCPU),
		MemoryMiB: cmp.Or(s.MemoryMiB, &named.MemoryMiB),
		DiskMiB:   cmp.Or(s.DiskMiB, &named.DiskMiB),
	}, err
}

// described is one sandbox, in full.
type described struct {
	api.Sandbox
	Next *next `json:"next,omitempty"`
}

// showBriefly is for an answer that must hold up to a hundred sandboxes.
func showBriefly(sb core.Sandbox) object {
	return object{"id": sb.ID, "name": sb.Name, "status": sb.Status}
}

// describe answers with a sandbox, unless there is an error.
func (c call) describe(sb core.Sandbox, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	bindings, err := c.Policies.Bindings(c.ctx, sb)
	answer := described{Sandbox: show.Sandbox(sb)}
	answer.Secrets = show.All(bindings, show.Binding)
	if sb.Status == core.Starting {
		const why = "The sandbox is still starting. Wait for it; do not create another."
		answer.Next = &next{why, "sandbox_info", object{"sandbox_id": sb.ID, "wait_seconds": usualWait}}
	}
	if !sb.UnresponsiveSince.IsZero() {
		const why = "The guest does not answer. Unless it recovers, restart it, which keeps its files and ends its processes."
		answer.Next = &next{why, "sandbox_restart", object{"sandbox_id": sb.ID}}
	}
	return answer, err
}

type createArguments struct {
	FromTemplate string            `json:"from_template,omitempty" jsonschema:"A template's name or id, from sandbox_template_list. Give at most one of from_template, from_snapshot and image."`
	FromSnapshot string            `json:"from_snapshot,omitempty" jsonschema:"A snapshot's id or name. The sandbox has its files, memory, processes and size."`
	Image        string            `json:"image,omitempty" jsonschema:"A container image to start from, such as python:3.13-slim."`
	Repo         string            `json:"repo,omitempty" jsonschema:"The URL of a git repository to clone, which becomes the working_dir. Add #NAME for a branch or a tag. A private one needs a secret for its host."`
	Agent        *core.AgentSpec   `json:"agent,omitempty" jsonschema:"A coding agent to install for sandbox_agent_run: its name, or an object with name, model and provider. For a program of your own give command, where an argument {prompt} stands for the prompt."`
	Env          map[string]string `json:"env_vars,omitempty" jsonschema:"Variables for every command. Never keys: use secrets."`
	Secrets      map[string]string `json:"secrets,omitempty" jsonschema:"For each variable, the name of a secret from secret_list. The sandbox gets a stand-in, which becomes the real key only on the way to that secret's hosts."`
	settings
	sizing
	starting
}

func (in createArguments) spec() (core.SandboxSpec, error) {
	size, err := in.request()
	spec := core.SandboxSpec{
		SizeRequest:   size,
		TimersUpdate:  in.timers(),
		Name:          in.Name,
		FromTemplate:  in.FromTemplate,
		FromSnapshot:  in.FromSnapshot,
		Image:         in.Image,
		Agent:         in.Agent,
		Metadata:      in.Metadata,
		Env:           in.Env,
		PreviewAccess: in.PreviewAccess,
		Secrets:       in.Secrets,
	}
	if strings.TrimSpace(in.Repo) != "" {
		spec.Repo = &core.RepoSpec{URL: in.Repo}
	}
	// Models send empty lists for what they leave out, and those must not open a locked template or snapshot.
	if len(in.AllowOut)+len(in.DenyOut) > 0 {
		spec.Network = in.network()
	}
	return spec, err
}

func (c call) create(in createArguments) (any, error) {
	spec, err := in.spec()
	if err != nil {
		return nil, err
	}
	sb, _, err := c.Creator.Create(c.ctx, c.actor, spec, true)
	if err != nil {
		return nil, err
	}
	sb, err = c.Sandboxes.WaitStarted(c.ctx, c.actor, sb.ID, in.patience().duration())
	if err == nil && sb.Status == core.Failed {
		return nil, c.whyFailed(sb)
	}
	return c.describe(sb, err)
}

// whyFailed returns the error for a failed sandbox. It has the code of the build, if a build is what failed.
func (c call) whyFailed(sb core.Sandbox) error {
	code := core.Unavailable
	if t, _ := c.Templates.Get(c.ctx, c.actor, sb.Origin.TemplateID); t.Status() == core.TemplateFailed {
		code = t.Latest.Error.Code
	}
	reason, cloneFailed := strings.CutPrefix(sb.LastError, core.CloneFailedPrefix)
	if cloneFailed {
		code = core.GitFailed
	}
	return core.Errorf(code, "sandbox %s failed to start: %s; delete it with sandbox_kill", sb.ID, reason)
}

// usable returns the sandbox, or an error if it is still starting or has failed.
func (c call) usable() (core.Sandbox, error) {
	if err := c.actor.Require(core.Member); err != nil {
		return core.Sandbox{}, err
	}
	sb, err := c.Sandboxes.Get(c.ctx, c.actor, c.id)
	switch sb.Status {
	case core.Starting:
		err = core.Errorf(core.Unavailable,
			"sandbox %q is still starting; wait for it with sandbox_info and wait_seconds", sb.Name)
	case core.Failed:
		err = c.whyFailed(sb)
	}
	return sb, err
}

// locate returns a path in a usable sandbox. A relative one starts from its working directory.
func (c call) locate(name string) (string, error) {
	sb, err := c.usable()
	if err != nil {
		return "", err
	}
	if !path.IsAbs(name) {
		// Not path.Join, which would hide a ".." from the check.
		name = show.Sandbox(sb).WorkingDir + "/" + name
	}
	return core.CleanPath(name)
}

func (c call) listSandboxes(in struct {
	Metadata map[string]string `json:"metadata,omitempty" jsonschema:"Keep only those that have all these labels."`
	Query    string            `json:"name,omitempty" jsonschema:"Keep only those with this in their name."`
	paged
},
) (any, error) {
	if err := core.CheckMetadata(in.Metadata); err != nil {
		return nil, err
	}
	filter := core.SandboxFilter{
		Page:     in.page(),
		Metadata: in.Metadata,
		Query:    strings.TrimSpace(in.Query),
		Sort:     core.SandboxSorts[0],
	}
	sandboxes, total, err := c.Sandboxes.List(c.ctx, c.actor, filter)
	return list(c, "sandboxes", in.paged, sandboxes, total, show.Sandbox), err
}

func (c call) info(in struct {
	sandboxRef
	Wait patience `json:"wait_seconds,omitempty" jsonschema:"How long to wait while it is starting. Default 0."`
},
) (any, error) {
	sb, err := c.Sandboxes.WaitStarted(c.ctx, c.actor, c.id, in.Wait.duration())
	if err != nil {
		return nil, err
	}
	return c.describe(c.Sandboxes.WithReclaimable(c.ctx, sb))
}

type updateArguments struct {
	sandboxRef
	settings
}

func (c call) update(in updateArguments) (any, error) {
	if reflect.ValueOf(in.settings).IsZero() {
		return nil, core.Errorf(core.BadRequest,
			"nothing to change; give name, metadata, allow_out, deny_out, preview_access or a timer")
	}
	// The other settings are checked first, so that the rules do not change if those are refused.
	update := core.SandboxUpdate{TimersUpdate: in.timers(), Name: in.Name, Metadata: in.Metadata, PreviewAccess: in.PreviewAccess}
	if err := c.Policies.CheckUpdate(c.ctx, c.actor, c.id, update); err != nil {
		return nil, err
	}
	if network := in.network(); network != nil {
		if err := c.Policies.ReplaceRules(c.ctx, c.actor, c.id, *network); err != nil {
			return nil, err
		}
	}
	if !reflect.ValueOf(update).IsZero() {
		if err := c.Policies.Update(c.ctx, c.actor, c.id, update); err != nil {
			return nil, err
		}
	}
	return c.describe(c.Sandboxes.Get(c.ctx, c.actor, c.id))
}

func (c call) pause(sandboxRef) (any, error) {
	// The tool's hint says that it destroys nothing.
	if sb, _ := c.Sandboxes.Get(c.ctx, c.actor, c.id); sb.Timers.AutoDelete != nil && *sb.Timers.AutoDelete == 0 {
		return nil, core.Errorf(core.Conflict, "its auto_delete_seconds is 0, so a pause would delete it; "+
			"use sandbox_kill, or first change that with sandbox_update")
	}
	err := c.Sandboxes.Pause(c.ctx, c.actor, c.id)
	if core.CodeOf(err) == core.Conflict {
		if sb, _ := c.Sandboxes.Get(c.ctx, c.actor, c.id); sb.Status == core.Paused {
			err = nil
		}
	}
	return object{"id": c.id, "status": core.Paused}, err
}

func (c call) resume(sandboxRef) (any, error) {
	if _, err := c.usable(); err != nil {
		return nil, err
	}
	return c.describe(c.Sandboxes.Activate(c.ctx, c.actor, c.id))
}

func (c call) restart(sandboxRef) (any, error) {
	return c.describe(c.Sandboxes.Restart(c.ctx, c.actor, c.id, core.SizeRequest{}))
}

func (c call) kill(sandboxRef) (any, error) {
	return object{"id": c.id, "status": core.Deleted}, c.Sandboxes.Delete(c.ctx, c.actor, c.id)
}
