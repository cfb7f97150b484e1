package webhook

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"emberbox/core"
)

// A team's tests and resends, on one server, come in a burst of so many, and then at so many a second.
const (
	demandBurst      = 100
	demandsPerSecond = 2
)

// demandLimits keeps a team from using the server to flood a host. The zero value is ready.
type demandLimits struct {
	byTeam sync.Map // of *rate.Limiter
}

func (l *demandLimits) take(teamID string, now time.Time) error {
	limiter, _ := l.byTeam.LoadOrStore(teamID, rate.NewLimiter(demandsPerSecond, demandBurst))
	if !limiter.(*rate.Limiter).AllowN(now, 1) {
		return core.Errorf(core.RateLimited, "a team may test or resend %d deliveries at once, and then %d a second; slow down",
			demandBurst, demandsPerSecond)
	}
	return nil
}

// Test sends a made-up event now, from this node, and returns its delivery. One that fails is not tried again.
func (s *Service) Test(ctx context.Context, actor core.Actor, ref string) (core.Delivery, error) {
	hook, err := s.find(ctx, actor, ref)
	if err != nil {
		return core.Delivery{}, err
	}
	delivery := core.Delivery{
		ID: uuid.NewString(), WebhookID: hook.ID, Event: eventAbout(hook, actor, core.DidTestWebhook),
		Status: core.DeliveryFailed,
	}
	result, err := s.postOnDemand(ctx, hook, delivery)
	if err != nil {
		return core.Delivery{}, err
	}
	advance(&delivery, result, s.config.Jobs.Clock.Now())
	if err := s.config.DB.Deliveries.Add(ctx, delivery); err != nil {
		return core.Delivery{}, err
	}
	return delivery, s.heed(ctx, hook, result)
}

// Resend makes one more attempt at a delivery now, from this node and under the same id, and returns the delivery.
func (s *Service) Resend(ctx context.Context, actor core.Actor, ref, deliveryID string) (core.Delivery, error) {
	hook, err := s.find(ctx, actor, ref)
	if err != nil {
		return core.Delivery{}, err
	}
	delivery, err := s.findDelivery(ctx, hook, core.CleanID(deliveryID))
	if err != nil {
		return core.Delivery{}, err
	}
	result, err := s.postOnDemand(ctx, hook, delivery)
	if err != nil {
		return core.Delivery{}, err
	}
	return s.record(ctx, hook, delivery.ID, result)
}

func (s *Service) findDelivery(ctx context.Context, hook core.Webhook, id string) (core.Delivery, error) {
	if id == core.Latest {
		return s.config.DB.Deliveries.Latest(ctx, hook.ID)
	}
	return s.config.DB.Deliveries.Get(ctx, hook.ID, id)
}

func (s *Service) postOnDemand(ctx context.Context, hook core.Webhook, delivery core.Delivery) (outcome, error) {
	if err := s.demands.take(hook.TeamID, s.config.Jobs.Clock.Now()); err != nil {
		return outcome{}, err
	}
	return s.post(ctx, hook, delivery)
}
