package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"emberbox/core"
	"emberbox/db"
)

const (
	// answerLimit is how long a receiver has, from the lookup of its name to the head of its answer.
	answerLimit    = 15 * time.Second
	maxHeaderBytes = 64 << 10
)

func newClient(config Config) *http.Client {
	return &http.Client{
		Timeout:       answerLimit,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            config.Dial,
			TLSClientConfig:        &tls.Config{RootCAs: config.Roots},
			TLSHandshakeTimeout:    answerLimit,
			MaxResponseHeaderBytes: maxHeaderBytes,
			// An answer's body is never read, so its connection cannot be used again.
			DisableKeepAlives: true,
		},
	}
}

// outcome is what became of one attempt.
type outcome struct {
	// status is zero if there was no answer.
	status int
	// problem is empty if the receiver took the delivery.
	problem string
	// retryAfter is how long the receiver has asked to be left alone, if it has.
	retryAfter time.Duration
}

// post makes one attempt. An error means that this server could not make it, or gave it up.
func (s *Service) post(ctx context.Context, hook core.Webhook, delivery core.Delivery) (outcome, error) {
	request, err := s.newRequest(ctx, hook, delivery)
	if err != nil {
		return outcome{}, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return outcome{problem: explain(err)}, ctx.Err()
	}
	response.Body.Close()
	return outcomeOf(response, s.config.Jobs.Clock.Now()), nil
}

func (s *Service) newRequest(ctx context.Context, hook core.Webhook, delivery core.Delivery) (*http.Request, error) {
	to, err := openEndpoint(ctx, s.config.Vault, hook.ID)
	if err != nil {
		return nil, err
	}
	dashboard, err := s.config.DB.Settings.Get(ctx, db.DashboardSetting)
	if err != nil {
		return nil, err
	}
	body, err := render(hook.Format, delivery.Event, dashboard)
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhook(to.Secret)
	if err != nil {
		return nil, err
	}
	now := s.config.Jobs.Clock.Now()
	signature, err := signer.Sign(delivery.ID, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the stored URL cannot be parsed") // The error itself quotes the URL.
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Emberbox")
	request.Header.Set(standardwebhooks.HeaderWebhookID, delivery.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

// outcomeOf keeps none of the receiver's own words, since an error page often repeats the URL.
func outcomeOf(response *http.Response, now time.Time) outcome {
	result := outcome{status: response.StatusCode}
	switch response.StatusCode / 100 {
	case 2:
		return result
	case 3:
		result.problem = fmt.Sprintf("the receiver answered %d, and redirects are not followed; "+
			"add the webhook again with the URL that it leads to", response.StatusCode)
	default:
		result.problem = fmt.Sprintf("the receiver answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	asked := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		result.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(asked); err == nil {
		result.retryAfter = at.Sub(now)
	}
	result.retryAfter = min(result.retryAfter, longestWait)
	return result
}

// explain words a request's failure without the error's own text, which has the URL and may have what the receiver sent.
func explain(err error) string {
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		return refusal.Message
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the receiver's certificate has expired, is for another name, or is from an unknown authority; " +
			"an operator can trust a private authority with --egress-ca"
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the receiver did not answer within %v", answerLimit)
	}
	return "the connection broke, or the receiver does not speak the protocol that the URL names"
}
