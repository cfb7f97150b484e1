package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"emberbox/core"
	"emberbox/e2b/rest"
	"emberbox/fleet/route"
)

type newSandbox struct {
	TemplateID      string            `json:"templateID"`
	CPUCount        *int              `json:"cpuCount"`
	MemoryMB        *int              `json:"memoryMB"`
	Metadata        map[string]string `json:"metadata"`
	EnvVars         map[string]string `json:"envVars"`
	Timeout         *int              `json:"timeout"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	PausedRetention     *int          `json:"pausedRetentionSeconds"`
	AllowInternetAccess *bool         `json:"allow_internet_access"`
	Network             networkConfig `json:"network"`
	// Secure changes nothing: every sandbox needs its access token, which clients send whenever they are given one.
	Secure bool `json:"secure"`
	// MCP asks nothing of the server. The client itself starts the gateway, with a command.
	MCP          map[string]any `json:"mcp"`
	IAM          map[string]any `json:"iam"`
	VolumeMounts []any          `json:"volumeMounts"`
}

func (n newSandbox) check() error {
	switch {
	case len(n.IAM) > 0:
		return rest.Unsupported("workload identity (iam)", "give the sandbox a secret instead, with: emberbox secret bind")
	case len(n.VolumeMounts) > 0:
		return rest.Unsupported("volumes", "upload the files, or build them into a template")
	case n.AutoResume.Enabled && n.ending() != core.EndInPause:
		return core.Errorf(core.BadRequest, "autoResume needs autoPause, and a pause that keeps the memory")
	}
	return cmp.Or(checkRetention(n.PausedRetention), n.Network.check())
}

func (n newSandbox) ending() core.Ending {
	switch {
	case !n.AutoPause:
		return core.EndInDelete
	case isFalse(n.AutoPauseMemory):
		return core.EndInShutdown
	}
	return core.EndInPause
}

func isFalse(given *bool) bool { return given != nil && !*given }

// creation is a create in Emberbox's terms.
type creation struct {
	spec     core.SandboxSpec
	address  core.AddressSpec
	deadline core.DeadlineRequest
}

func (h handlers) readCreate(c rest.Call) (made creation, err error) {
	var body newSandbox
	if err := c.Decode(&body); err != nil {
		return made, err
	}
	if err := body.check(); err != nil {
		return made, err
	}
	if made.deadline, err = deadlineOf(c, body.Timeout); err != nil {
		return made, err
	}
	made.deadline.Then = body.ending()
	made.address = body.Network.address()
	made.address.Wake = body.AutoResume.Enabled

	from, err := h.findSource(c, body.TemplateID)
	if err != nil {
		return made, err
	}
	made.spec = core.SandboxSpec{
		FromTemplate: from.template, FromSnapshot: from.snapshotID, Metadata: body.Metadata, Env: body.EnvVars,
		SizeRequest:  core.SizeRequest{VCPU: body.CPUCount, MemoryMiB: body.MemoryMB},
		TimersUpdate: retentionUpdate(body.PausedRetention),
	}
	// With no rules of its own, a sandbox keeps its template's or its snapshot's.
	if network := body.Network.network(body.AllowInternetAccess); len(network.AllowOut)+len(network.DenyOut) > 0 {
		made.spec.Network = &network
	}
	if key := c.Request.Header.Get("Idempotency-Key"); key != "" {
		made.spec.Key = new("idempotency-" + key)
	}
	return made, nil
}

func (h handlers) toCreate(c rest.Call) route.Target {
	made, err := h.readCreate(c)
	if err != nil {
		return route.Anywhere{} // The handler refuses it.
	}
	return route.CreateSandbox{Spec: made.spec}
}

func (h handlers) create(c rest.Call) error {
	made, err := h.readCreate(c)
	if err != nil {
		return err
	}
	sb, isNew, err := h.all.Creator.Create(c.Ctx, c.Actor, made.spec, false)
	if err != nil {
		return err
	}
	// A create that is sent again must not undo a longer timeout that was set since.
	made.deadline.OnlyLater = sb.Timers.Deadline != nil
	shown, err := h.equip(c, sb, made.address, made.deadline)
	if err != nil && isNew {
		return errors.Join(err, h.discard(c, sb))
	}
	if err != nil {
		return err
	}
	return c.Send(http.StatusCreated, shown)
}

// equip gives a new sandbox its address and its deadline, which counts from now: a template's first boot may have taken minutes.
// It goes on if the caller has left, so that no sandbox is left running for ever.
func (h handlers) equip(c rest.Call, sb core.Sandbox, spec core.AddressSpec, deadline core.DeadlineRequest) (connection, error) {
	ctx := context.WithoutCancel(c.Ctx)
	address, err := h.all.Ports.OpenAddress(ctx, c.Actor, sb.ID, spec)
	if err != nil {
		return connection{}, err
	}
	if sb, err = h.all.Timers.SetDeadline(ctx, c.Actor, sb.ID, deadline); err != nil {
		return connection{}, err
	}
	return h.showConnection(c.Actor, sb, address), nil
}

// discard deletes new sandboxes whose ids their maker will never learn.
func (h handlers) discard(c rest.Call, sandboxes ...core.Sandbox) (err error) {
	for _, sb := range sandboxes {
		err = errors.Join(err, h.all.Sandboxes.Delete(context.WithoutCancel(c.Ctx), c.Actor, sb.ID))
	}
	return err
}

type forkResult struct {
	Sandbox connection `json:"sandbox"`
}

// fork makes all the forks or none, so no entry of its answer has an error.
func (h handlers) fork(c rest.Call) error {
	var body struct {
		Timeout *int `json:"timeout"`
		Count   *int `json:"count"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	deadline, err := deadlineOf(c, body.Timeout)
	if err != nil {
		return err
	}
	parent, address, err := h.find(c)
	if err != nil {
		return err
	}
	if parent.Timers.Deadline != nil {
		deadline.Then = parent.Timers.Deadline.Then
	}
	// A fork opens no more than its parent does.
	spec := core.AddressSpec{Access: cmp.Or(address.Access, core.PrivateAccess), Wake: address.Wake, Host: address.Host}

	forks, err := h.all.Creator.Fork(c.Ctx, c.Actor, parent.ID, core.ForkSpec{Count: body.Count})
	if err != nil {
		return err
	}
	results := make([]forkResult, len(forks))
	for i, fork := range forks {
		if results[i].Sandbox, err = h.equip(c, fork, spec, deadline); err != nil {
			return errors.Join(err, h.discard(c, forks...))
		}
	}
	return c.Send(http.StatusCreated, results)
}
