package db

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/testenv"
)

func newWebhook(teamID string, events ...string) core.Webhook {
	return core.Webhook{ID: uuid.NewString(), TeamID: teamID, Name: uuid.NewString(), Events: events}
}

func TestADeliveryIsInTheCommitOfItsEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d, ctx := p.connect(t), t.Context()
		sb := add(t, d, core.Active)
		hook := newWebhook(sb.TeamID, core.DidPause.Type())
		testenv.Must(t, d.Webhooks.Add(ctx, hook))
		pause := func() error {
			edit := sb.Edit
			edit.Record(core.DidUpdate)
			edit.Record(core.DidPause, "note", "a NUL \x00 and \xff")
			return d.Sandboxes.Move(ctx, core.Pausing, &edit)
		}

		execSQL(t, d, "ALTER TABLE deliveries RENAME TO out_of_reach")
		if err := pause(); err == nil || count(t, d, "events")+count(t, d, "sandboxes WHERE status = 'pausing'") > 0 {
			t.Errorf("a move or its event was stored without its delivery: %v", err)
		}
		execSQL(t, d, "ALTER TABLE out_of_reach RENAME TO deliveries")
		testenv.Must(t, pause())
		if err := pause(); core.CodeOf(err) != core.Conflict {
			t.Errorf("a second move gave %v", err)
		}

		due, dueErr := d.Deliveries.WebhooksDue(ctx, time.Now())
		next, nextErr := d.Deliveries.NextDue(ctx, hook.ID, time.Now())
		lastID, err := d.Events.LastID(ctx)
		testenv.Must(t, dueErr, nextErr, err)
		if len(due) != 1 || count(t, d, "deliveries") != 1 || next.Event.ID != lastID || next.Event.SandboxID != sb.ID {
			t.Errorf("the webhooks %+v are due, with %+v", due, next)
		}
	})
}

func TestOnlyTheNewestDeliveriesAreKept(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d, ctx := p.connect(t), t.Context()
		by := core.Server(add(t, d, core.Active).TeamID, core.ByHost)
		hook, other := newWebhook(by.TeamID, core.AllEvents), newWebhook(by.TeamID, core.AllEvents)
		testenv.Must(t, d.Webhooks.Add(ctx, hook), d.Webhooks.Add(ctx, other))
		const events = 250
		for i := range events {
			testenv.Must(t, d.Events.Add(ctx, core.NewEvent(by, core.DidUpdate, "number", fmt.Sprint(i))))
		}
		testenv.Must(t, d.Deliveries.GiveUp(ctx, hook.ID, 2, "too many"), d.Deliveries.ForgetOld(ctx, hook.ID, 1))

		kept, _, err := d.Deliveries.List(ctx, hook.ID, "", core.Page{})
		testenv.Must(t, err)
		var got []string
		for _, delivery := range kept {
			got = append(got, fmt.Sprint(delivery.Event.Details["number"], " ", delivery.Status, " ", delivery.Error))
		}
		if !slices.Equal(got, []string{"249 pending ", "248 pending ", "247 failed too many"}) {
			t.Errorf("the deliveries are %q", got)
		}
		if pending := count(t, d, "deliveries WHERE webhook_id = ? AND due > 0", other.ID); pending != events {
			t.Errorf("another webhook has %d left", pending)
		}
	})
}

func TestWebhooksComeAndGoWhileEventsAreStored(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d, ctx := p.connect(t), t.Context()
		event := core.NewEvent(core.Server(add(t, d, core.Active).TeamID, core.ByHost), core.DidUpdate)
		var writers errgroup.Group
		for range 4 {
			writers.Go(func() (err error) {
				for range 10 {
					hook := newWebhook(event.TeamID, core.AllEvents)
					err = errors.Join(err, d.Webhooks.Add(ctx, hook), d.Events.Add(ctx, event))
					err = errors.Join(err, d.Transact(ctx, func(tx *DB) error {
						return errors.Join(tx.Webhooks.Delete(ctx, hook.ID), tx.Events.Add(ctx, event))
					}))
					if late := d.Deliveries.Add(ctx, core.Delivery{ID: "late", WebhookID: hook.ID}); !core.IsNotFound(late) {
						return fmt.Errorf("a delivery for a deleted webhook gave %w", late)
					}
				}
				return err
			})
		}
		testenv.Must(t, writers.Wait())
		if left := count(t, d, "deliveries"); left > 0 {
			t.Errorf("%d deliveries outlived their webhooks", left)
		}
	})
}

func TestRefusedHostsPushOutOnlyEachOther(t *testing.T) {
	onBoth(t, func(t *testing.T, p place) {
		d := p.connect(t)
		sb := add(t, d, core.Active)
		pause := core.Event{TeamID: sb.TeamID, SandboxID: sb.ID, Action: core.DidPause}
		refusal := pause
		refusal.Action = core.DidRefuseHost
		testenv.Must(t, d.Events.Add(t.Context(), pause), d.Events.Add(t.Context(), slices.Repeat([]core.Event{refusal}, 210)...))
		pauses := count(t, d, "events WHERE action = '"+string(core.DidPause)+"'")
		if all := count(t, d, "events"); pauses != 1 || all != 201 {
			t.Errorf("%d events are left, with %d pauses", all, pauses)
		}
	})
}
