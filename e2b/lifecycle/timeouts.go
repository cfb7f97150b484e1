package lifecycle

import (
	"strings"

	"emberbox/core"
	"emberbox/e2b/rest"
)

// defaultTimeout is E2B's, in seconds.
const defaultTimeout = 300

// deadlineOf reads the timeout of a create, a connect or a fork. The clients that use the routes without /v2 fill in
// the default themselves, so there it cannot be told from a choice, and is taken for none.
func deadlineOf(c rest.Call, timeout *int) (core.DeadlineRequest, error) {
	mayBeFilledIn := !strings.HasPrefix(c.Request.URL.Path, "/v2/")
	if timeout == nil || mayBeFilledIn && *timeout == defaultTimeout {
		return core.DeadlineRequest{Seconds: defaultTimeout, Assumed: true}, nil
	}
	return core.DeadlineRequest{Seconds: *timeout}, checkTimeout(*timeout)
}

func checkTimeout(seconds int) error { return core.CheckRange("timeout", seconds, 0, core.MaxSeconds) }

func (h handlers) setTimeout(c rest.Call) error {
	var body struct {
		Timeout *int `json:"timeout"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	if body.Timeout == nil {
		return core.Errorf(core.BadRequest, "give timeout, in seconds from now")
	}
	if err := checkTimeout(*body.Timeout); err != nil {
		return err
	}
	_, err := h.all.Timers.SetDeadline(c.Ctx, c.Actor, idOf(c), core.DeadlineRequest{Seconds: *body.Timeout})
	return c.Done(err)
}

// minRetention is E2B's, in seconds.
const minRetention = 3600

func checkRetention(seconds *int) error {
	return core.CheckSeconds("pausedRetentionSeconds", seconds, minRetention, core.MaxAutoDelete)
}

func retentionUpdate(seconds *int) core.TimersUpdate {
	return core.TimersUpdate{AutoDelete: core.Setting[int]{Given: true, Value: seconds}}
}

func (h handlers) setRetention(c rest.Call) error {
	var body struct {
		Seconds *int `json:"pausedRetentionSeconds"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	if err := checkRetention(body.Seconds); err != nil {
		return err
	}
	return c.Done(h.all.Policies.Update(c.Ctx, c.Actor, idOf(c), core.SandboxUpdate{TimersUpdate: retentionUpdate(body.Seconds)}))
}
