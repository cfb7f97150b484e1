package webhook

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/jobs"
)

const (
	// pollInterval is how often the leader looks for deliveries that are due. Any node, or emberbox admin, may store one.
	pollInterval = time.Second
	trimInterval = time.Minute

	// The wait before a delivery's next attempt grows fourfold, from firstWait to longestWait.
	firstWait   = 5 * time.Second
	longestWait = time.Hour
	// retryPeriod is how long after its event a delivery that fails is still tried again.
	retryPeriod = 24 * time.Hour
	// shortestRest is how long a receiver that has failed is left alone, however many deliveries are due.
	shortestRest = time.Second

	// keptDeliveries is how many pending deliveries a webhook has at most, and also how many others.
	keptDeliveries = 10_000
)

// Run sends the deliveries that are due, for as long as the server runs and leads its fleet.
func (s *Service) Run() {
	s.everyAsLeader(pollInterval, "find the webhooks that have deliveries due", s.startSenders)
	s.everyAsLeader(trimInterval, "remove old deliveries", s.trim)
}

func (s *Service) everyAsLeader(interval time.Duration, doing string, job func(context.Context) error) {
	s.config.Jobs.Every(interval, func() {
		if s.config.IsLeader() {
			jobs.LogFailure(job(s.config.Jobs.Life), doing)
		}
	})
}

func (s *Service) startSenders(ctx context.Context) error {
	hooks, err := s.config.DB.Deliveries.WebhooksDue(ctx, s.config.Jobs.Clock.Now())
	for _, hook := range hooks {
		s.config.Jobs.Once("send to webhook "+hook.ID, func() error { return s.sendDue(ctx, hook) })
	}
	return err
}

// sendDue attempts a webhook's deliveries in turn. It ends with core.NotFound once none is due, or the webhook is deleted.
func (s *Service) sendDue(ctx context.Context, hook core.Webhook) error {
	for s.config.IsLeader() {
		delivery, err := s.config.DB.Deliveries.NextDue(ctx, hook.ID, s.config.Jobs.Clock.Now())
		if err != nil {
			return err
		}
		// Nothing is stored before the attempt. If the server dies during it, the delivery is simply still due.
		result, err := s.post(ctx, hook, delivery)
		if err != nil {
			return err
		}
		if _, err := s.record(ctx, hook, delivery.ID, result); err != nil {
			return err
		}
		if result.problem != "" {
			s.config.Jobs.Sleep(ctx, max(result.retryAfter, shortestRest))
		}
	}
	return nil
}

// record stores the outcome of an attempt, and returns the delivery as it then is.
func (s *Service) record(ctx context.Context, hook core.Webhook, deliveryID string, result outcome) (core.Delivery, error) {
	if err := s.heed(ctx, hook, result); err != nil {
		return core.Delivery{}, err
	}
	now := s.config.Jobs.Clock.Now()
	return s.config.DB.Deliveries.Change(ctx, deliveryID, func(delivery *core.Delivery) { advance(delivery, result, now) })
}

// advance counts an attempt, and decides what becomes of the delivery. One that has been delivered stays so.
func advance(delivery *core.Delivery, result outcome, now time.Time) {
	delivery.Attempts++
	delivery.LastAttemptAt = now
	delivery.NextAttemptAt = time.Time{}
	delivery.ResponseStatus = result.status
	delivery.Error = result.problem
	switch {
	case result.problem == "":
		delivery.Status = core.Delivered
	case delivery.Status != core.DeliveryPending:
	case now.Sub(delivery.Event.CreatedAt) >= retryPeriod:
		delivery.Status = core.DeliveryFailed
	default:
		delivery.NextAttemptAt = now.Add(max(waitAfter(delivery.Attempts), result.retryAfter))
	}
}

// waitAfter is up to a tenth shorter at random, so that deliveries which failed together do not return together.
func waitAfter(attempts int) time.Duration {
	wait := firstWait
	for range attempts - 1 {
		wait = min(4*wait, longestWait)
	}
	return wait - rand.N(wait/10)
}

// heed turns a webhook off if its receiver says that it is gone, and on again once the receiver takes a delivery.
func (s *Service) heed(ctx context.Context, hook core.Webhook, result outcome) error {
	if hook.Disabled && result.problem == "" {
		_, err := s.config.DB.Webhooks.SetDisabled(ctx, hook.ID, false)
		return err
	}
	if result.status != http.StatusGone {
		return nil
	}
	defer s.config.Feed.Announce("")
	return s.config.DB.Transact(ctx, func(tx *db.DB) error {
		changed, err := tx.Webhooks.SetDisabled(ctx, hook.ID, true)
		if err != nil || !changed {
			return err
		}
		if err := tx.Deliveries.GiveUp(ctx, hook.ID, 0, "given up, because the receiver answered 410 Gone"); err != nil {
			return err
		}
		return tx.Events.Add(ctx, eventAbout(hook, core.Server(hook.TeamID, core.ByHost), core.DidDisableWebhook))
	})
}

func (s *Service) trim(ctx context.Context) error {
	ids, err := s.config.DB.Webhooks.IDs(ctx)
	if err != nil {
		return err
	}
	why := fmt.Sprintf("given up, because %d newer deliveries were waiting", keptDeliveries)
	for _, id := range ids {
		if err := s.config.DB.Deliveries.GiveUp(ctx, id, keptDeliveries, why); err != nil {
			return err
		}
		if err := s.config.DB.Deliveries.ForgetOld(ctx, id, keptDeliveries); err != nil {
			return err
		}
	}
	return nil
}
