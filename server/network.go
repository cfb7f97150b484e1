package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/server/api"
)

const defaultLogPage = 50

func showNetwork(network core.Network) core.Network {
	return core.Network{AllowOut: append([]string{}, network.AllowOut...), DenyOut: append([]string{}, network.DenyOut...)}
}

// ShowNetworkEvent renders a row of the network log.
func ShowNetworkEvent(e core.NetworkEvent) api.NetworkEvent {
	return api.NetworkEvent{NetworkEvent: e, At: api.Time{Time: e.Time()}}
}

func editNetwork(edit func(context.Context, core.Actor, string, []string) (core.Network, error)) handler {
	return func(c call) error {
		var body api.Rules
		if err := c.decode(&body); err != nil {
			return err
		}
		network, err := edit(c.ctx, c.actor, c.id, body.Rules)
		return c.send(showNetwork(network), err)
	}
}

// logWindow reads the parameters that the network log and a secret's audit share.
func (q query) logWindow() (filter core.NetworkFilter, err error) {
	page, pageErr := q.page()
	since, sinceErr := q.queryTime("since")
	if filter.Limit = cmp.Or(page.Limit, defaultLogPage); !since.IsZero() {
		filter.AfterID = since.UnixMicro() - 1
	}
	if before, err := q.queryInt("before", 1); err == nil {
		filter.BeforeID = int64(before)
	} else if before, err := q.queryTime("before"); err == nil {
		filter.BeforeID = max(before.UnixMicro(), 1)
	} else {
		return filter, core.Errorf(core.BadRequest, "before must be a page's next_cursor, a row's id, or a time such as 2026-01-31T09:00:00Z, not %q", q("before"))
	}
	return filter, cmp.Or(pageErr, sinceErr)
}

func networkFilter(values url.Values) (core.NetworkFilter, error) {
	filter, windowErr := query(values.Get).logWindow()
	kinds, kindErr := anyOf("kind", values["kind"], core.Lookup, core.Connection, core.Request)
	verdict, verdictErr := OneOf("verdict", values.Get("verdict"), "", core.Allowed, core.Blocked, core.Unreachable)
	// Superserve's requests have no verdict, so its filter hides them.
	if filter.Kinds, filter.Verdict = kinds, verdict; kinds == nil && verdict != "" {
		filter.Kinds = []core.TrafficKind{core.Lookup, core.Connection}
	}
	return filter, cmp.Or(windowErr, kindErr, verdictErr)
}

// trafficLog is the network log of one sandbox or one build.
type trafficLog struct {
	page func(core.NetworkFilter) ([]core.NetworkEvent, error)
	read func(filter core.NetworkFilter, follow bool, take func(core.NetworkEvent) error) error
}

func (s *server) networkLog(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
	return serveTraffic(w, r, trafficLog{
		page: func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
			filter.SandboxID = id
			return s.service.NetworkLog(r.Context(), actor, filter)
		},
		read: func(filter core.NetworkFilter, follow bool, take func(core.NetworkEvent) error) error {
			filter.SandboxID = id
			return s.service.ReadNetworkLog(r.Context(), actor, filter, follow, take)
		},
	})
}

func (s *server) buildNetworkLog(w http.ResponseWriter, r *http.Request, actor core.Actor, id string) error {
	b, err := s.service.WatchBuild(r.Context(), actor, r.PathValue("template"), id)
	if err != nil {
		return err
	}
	return serveTraffic(w, r, trafficLog{
		page: func(filter core.NetworkFilter) ([]core.NetworkEvent, error) {
			return s.service.BuildNetworkLog(r.Context(), b, filter)
		},
		read: func(filter core.NetworkFilter, follow bool, take func(core.NetworkEvent) error) error {
			return s.service.ReadBuildNetworkLog(r.Context(), b, filter, follow, take)
		},
	})
}

func serveTraffic(w http.ResponseWriter, r *http.Request, log trafficLog) error {
	values, accepted := r.URL.Query(), r.Header.Get("Accept")
	filter, filterErr := networkFilter(values)
	format, formatErr := OneOf("format", values.Get("format"), "json", "jsonl")
	follow, followErr := queryFlag(values.Get("follow"), "follow")
	after, afterGiven, afterErr := position(r, "after")
	if err := cmp.Or(filterErr, formatErr, followErr, afterErr); err != nil {
		return err
	}
	filter.AfterID = max(filter.AfterID, after)
	limit := filter.Limit
	filter.Limit++
	// This also refuses a stranger, before a stream begins.
	events, err := log.page(filter)
	if err != nil {
		return err
	}
	switch {
	case format == "jsonl" || strings.Contains(accepted, api.JSONLines):
		exportTraffic(w, log, filter, follow)
	case follow || strings.Contains(accepted, "text/event-stream"):
		if !afterGiven && filter.AfterID == 0 {
			filter.AfterID = time.Now().UnixMicro()
		}
		stream, stop := startEvents(w, r)
		defer stop()
		// However it ends, the client reconnects with the last id.
		_ = log.read(filter, true, func(e core.NetworkEvent) error { return stream.sendWithID(e.ID, ShowNetworkEvent(e)) })
	default:
		page := api.NetworkPage{Data: ShowAll(events[:min(len(events), limit)], ShowNetworkEvent), HasMore: len(events) > limit}
		if page.HasMore {
			page.NextCursor = new(strconv.FormatInt(events[limit-1].ID, 10))
		}
		writeJSON(w, http.StatusOK, page)
	}
	return nil
}

func exportTraffic(w http.ResponseWriter, log trafficLog, filter core.NetworkFilter, follow bool) {
	w.Header().Set("Content-Type", api.JSONLines)
	encoder, controller := json.NewEncoder(w), http.NewResponseController(w)
	_ = controller.Flush()
	if err := log.read(filter, follow, func(e core.NetworkEvent) error {
		if err := encoder.Encode(ShowNetworkEvent(e)); err != nil || !follow {
			return err
		}
		return controller.Flush()
	}); err != nil {
		// An export that is cut short must not look whole.
		panic(http.ErrAbortHandler)
	}
}
