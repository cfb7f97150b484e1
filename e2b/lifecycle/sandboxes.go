package lifecycle

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"emberbox/core"
	"emberbox/e2b/rest"
)

// find returns the sandbox in a call's path, and its address, which is zero if it has none.
func (h handlers) find(c rest.Call) (core.Sandbox, core.Port, error) {
	sb, err := h.all.Sandboxes.Get(c.Ctx, c.Actor, idOf(c))
	if err != nil {
		return sb, core.Port{}, err
	}
	if sb.Status == core.Failed {
		return sb, core.Port{}, core.Errorf(core.NotFound, "sandbox %q never started: %s", sb.Name, sb.LastError)
	}
	addresses, err := h.all.Ports.Addresses(c.Ctx, sb)
	return sb, addresses[sb.ID], err
}

func (h handlers) get(c rest.Call) error {
	sb, address, err := h.find(c)
	if err != nil {
		return err
	}
	return c.Send(http.StatusOK, h.showDetail(c.Actor, sb, address))
}

func (h handlers) kill(c rest.Call) error {
	return c.Done(h.all.Sandboxes.Delete(c.Ctx, c.Actor, idOf(c)))
}

// pause answers 409 only for a sandbox that is paused, because clients take any 409 to mean so.
func (h handlers) pause(c rest.Call) error {
	var body struct {
		Memory              *bool `json:"memory"`
		RequireHealthyGuest bool  `json:"requireHealthyGuest"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	sb, _, err := h.find(c)
	if err != nil {
		return err
	}
	switch needsAnswer := body.RequireHealthyGuest || isFalse(body.Memory); {
	case needsAnswer && !sb.UnresponsiveSince.IsZero():
		err = core.Errorf(core.GuestUnresponsive, "the guest of sandbox %q does not answer; try again, or restart it", sb.Name)
	case isFalse(body.Memory):
		err = h.all.Sandboxes.ShutDown(c.Ctx, c.Actor, sb.ID)
	default:
		err = h.all.Sandboxes.Pause(c.Ctx, c.Actor, sb.ID)
	}
	if rest.StatusOf(err) != http.StatusConflict {
		return c.Done(err)
	}
	if now, _ := h.all.Sandboxes.Get(c.Ctx, c.Actor, sb.ID); now.Status == core.Paused {
		return err
	}
	return core.Errorf(core.Unavailable, "%s", core.Public(err).Message)
}

type metric struct {
	Time       time.Time `json:"timestamp"`
	Unix       int64     `json:"timestampUnix"`
	CPUCount   int       `json:"cpuCount"`
	CPUPercent float64   `json:"cpuUsedPct"` // where 100 is all its CPUs
	MemoryUsed int64     `json:"memUsed"`
	Memory     int64     `json:"memTotal"`
	PageCache  int64     `json:"memCache"` // Clients need the field. It is not measured, and stays 0.
	DiskUsed   int64     `json:"diskUsed"`
	Disk       int64     `json:"diskTotal"`
}

func (h handlers) metrics(c rest.Call) error {
	start, startErr := unixTime(c, "start")
	end, endErr := unixTime(c, "end")
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	sb, _, err := h.find(c)
	if err != nil {
		return err
	}
	metrics := []metric{}
	for _, sample := range h.all.Usage.Samples(sb) {
		if at := sample.At.Unix(); at < start || end != 0 && at > end {
			continue
		}
		metrics = append(metrics, metric{
			Time: sample.At.UTC(), Unix: sample.At.Unix(),
			CPUCount: sb.Size.VCPU, CPUPercent: sample.CPUPercent / float64(sb.Size.VCPU),
			MemoryUsed: sample.MemoryUsedBytes, Memory: sb.Size.MemoryBytes(),
			DiskUsed: sample.DiskUsedBytes, Disk: sb.Size.DiskBytes(),
		})
	}
	return c.Send(http.StatusOK, metrics)
}

// unixTime reads a parameter of the query. It is 0 if that is left out.
func unixTime(c rest.Call, name string) (int64, error) {
	text := cmp.Or(c.Request.URL.Query().Get(name), "0")
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, core.Errorf(core.BadRequest, "%s must be a Unix time in seconds, not %.40q", name, text)
	}
	return seconds, nil
}
