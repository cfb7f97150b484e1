// Package webhook sends a team's events to URLs that its admins have chosen, as the Standard Webhooks specification says.
//
// The database stores a delivery in the commit that stores its event, so no crash loses one. The fleet's leader sends
// each at least once, and tries again for a day. A webhook has one such request in progress at a time, on a goroutine of
// its own, so a dead receiver holds up only its own deliveries.
//
// The URL and the signing secret are sealed in the vault. Nothing that this package stores, logs or returns has more
// of the URL than its origin, or any text from the receiver. Requests go through the guarded dialler, and follow no redirect.
package webhook

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/secrets/vault"
)

// maxWebhooks is how many a team may have.
const maxWebhooks = 20

// Config is what a Service works with.
type Config struct {
	DB    *db.DB
	Vault *vault.Vault
	Feed  *history.Feed
	Jobs  *jobs.Runner
	// Dial is the guarded dialler for addresses that users name, and Roots are the authorities to trust there.
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)
	Roots *x509.CertPool
	// IsLeader reports whether this node is the one that sends.
	IsLeader func() bool
}

// Service has every team's webhooks. All its calls need an admin.
type Service struct {
	config  Config
	client  *http.Client
	demands demandLimits
}

// New returns the service. It sends nothing by itself until Run.
func New(config Config) *Service { return &Service{config: config, client: newClient(config)} }

// Create adds a webhook, which gets the events that happen from now on. No later call returns its signing secret.
func (s *Service) Create(ctx context.Context, actor core.Actor, spec core.WebhookSpec) (core.Webhook, string, error) {
	if err := actor.Require(core.Admin); err != nil {
		return core.Webhook{}, "", err
	}
	hook, address, err := define(spec)
	if err != nil {
		return core.Webhook{}, "", err
	}
	hook.ID = uuid.NewString()
	hook.TeamID = actor.TeamID
	hook.CreatedAt = s.config.Jobs.Clock.Now()
	to := newEndpoint(address)

	defer s.config.Feed.Announce("")
	err = s.config.DB.Transact(ctx, func(tx *db.DB) error {
		others, err := tx.Webhooks.List(ctx, actor.TeamID)
		if err != nil {
			return err
		}
		if len(others) >= maxWebhooks {
			return core.Errorf(core.Conflict, "a team may have %d webhooks; remove one first", maxWebhooks)
		}
		if err := tx.Webhooks.Add(ctx, hook); err != nil {
			return err
		}
		if err := tx.Sealed.Put(ctx, sealedName(hook.ID), to.seal(s.config.Vault, hook.ID)); err != nil {
			return err
		}
		return tx.Events.Add(ctx, eventAbout(hook, actor, core.DidCreateWebhook))
	})
	if err != nil {
		return core.Webhook{}, "", err
	}
	return hook, to.Secret, nil
}

func eventAbout(hook core.Webhook, actor core.Actor, action core.Action) core.Event {
	return core.NewEvent(actor, action, "webhook_id", hook.ID, "name", hook.Name)
}

// find returns a webhook of the actor's team, by its id or its name.
func (s *Service) find(ctx context.Context, actor core.Actor, ref string) (core.Webhook, error) {
	if err := actor.Require(core.Admin); err != nil {
		return core.Webhook{}, err
	}
	return s.config.DB.Webhooks.Get(ctx, actor.TeamID, strings.TrimSpace(ref))
}

// Get returns a webhook with its latest delivery.
func (s *Service) Get(ctx context.Context, actor core.Actor, ref string) (core.Webhook, error) {
	hook, err := s.find(ctx, actor, ref)
	if err != nil {
		return core.Webhook{}, err
	}
	hook.Latest, err = s.latest(ctx, hook)
	return hook, err
}

// List returns the team's webhooks by name, each with its latest delivery.
func (s *Service) List(ctx context.Context, actor core.Actor) ([]core.Webhook, error) {
	if err := actor.Require(core.Admin); err != nil {
		return nil, err
	}
	hooks, err := s.config.DB.Webhooks.List(ctx, actor.TeamID)
	if err != nil {
		return nil, err
	}
	for i, hook := range hooks {
		if hooks[i].Latest, err = s.latest(ctx, hook); err != nil {
			return nil, err
		}
	}
	return hooks, nil
}

func (s *Service) latest(ctx context.Context, hook core.Webhook) (*core.Delivery, error) {
	delivery, err := s.config.DB.Deliveries.Latest(ctx, hook.ID)
	if core.IsNotFound(err) {
		return nil, nil
	}
	return &delivery, err
}

// Deliveries returns a page of a webhook's deliveries, newest first, and how many there are in all. An empty status is any.
func (s *Service) Deliveries(
	ctx context.Context, actor core.Actor, ref string, status core.DeliveryStatus, page core.Page,
) ([]core.Delivery, int, error) {
	hook, err := s.find(ctx, actor, ref)
	if err != nil {
		return nil, 0, err
	}
	return s.config.DB.Deliveries.List(ctx, hook.ID, status, page)
}

// Delete removes a webhook, with its URL, its secret and its deliveries. A request that is under way may still arrive.
func (s *Service) Delete(ctx context.Context, actor core.Actor, ref string) error {
	hook, err := s.find(ctx, actor, ref)
	if err != nil {
		return err
	}
	defer s.config.Feed.Announce("")
	return s.config.DB.Transact(ctx, func(tx *db.DB) error {
		if err := tx.Webhooks.Delete(ctx, hook.ID); err != nil {
			return err
		}
		if err := tx.Sealed.Delete(ctx, sealedName(hook.ID)); err != nil {
			return err
		}
		return tx.Events.Add(ctx, eventAbout(hook, actor, core.DidDeleteWebhook))
	})
}
