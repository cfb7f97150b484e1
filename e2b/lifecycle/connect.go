package lifecycle

import (
	"cmp"
	"net/http"

	"emberbox/core"
	"emberbox/e2b/rest"
)

type connectRequest struct {
	Timeout  *int  `json:"timeout"`
	Memory   *bool `json:"memory"`
	CPUCount *int  `json:"cpuCount"`
	MemoryMB *int  `json:"memoryMB"`
}

// connect resumes a paused sandbox with a new timeout, and only ever lengthens a running one's.
// A sandbox that has no deadline, because another front end made it, gets none.
func (h handlers) connect(c rest.Call) error {
	var body connectRequest
	if err := c.Decode(&body); err != nil {
		return err
	}
	deadline, err := deadlineOf(c, body.Timeout)
	if err != nil {
		return err
	}
	sb, address, err := h.find(c)
	if err != nil {
		return err
	}
	wasPaused := stateOf(sb) == paused
	if err := h.wake(c, sb, body); err != nil {
		return err
	}
	deadline.OnlyLater = true
	deadline.Resumed = wasPaused
	if sb, err = h.all.Timers.SetDeadline(c.Ctx, c.Actor, sb.ID, deadline); err != nil {
		return err
	}
	if wasPaused {
		return c.Send(http.StatusCreated, h.showConnection(c.Actor, sb, address))
	}
	return c.Send(http.StatusOK, h.showConnection(c.Actor, sb, address))
}

func (h handlers) wake(c rest.Call, sb core.Sandbox, body connectRequest) error {
	request := core.SizeRequest{VCPU: body.CPUCount, MemoryMiB: body.MemoryMB}
	if stateOf(sb) == paused && isFalse(body.Memory) {
		_, err := h.all.Sandboxes.Restart(c.Ctx, c.Actor, sb.ID, request)
		return err
	}
	if size, err := request.Over(sb.Size); err != nil || size != sb.Size {
		return cmp.Or(err, core.Errorf(core.BadRequest,
			"a sandbox changes size only when it boots; pause it, and connect with memory set to false"))
	}
	_, err := h.all.Sandboxes.Activate(c.Ctx, c.Actor, sb.ID)
	return err
}
