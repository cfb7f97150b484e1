package process

import (
	"context"
	"errors"
	"time"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/vm/guest"
)

const (
	// silenceRetry is how often a call is tried again while its guest is not answering. Such a try fails at once.
	silenceRetry = time.Second
	// maxCutOffs is how many broken connections a call is tried again after. A guest that has lost its network is
	// found silent well before that, and a guest that only breaks connections is not to be called for ever.
	maxCutOffs = 30
)

// IsSilence reports whether a call failed because its guest or its VMM is not answering.
// That may pass, and says nothing of what runs in the guest.
func IsSilence(err error) bool {
	code := core.CodeOf(err)
	return code == core.GuestUnresponsive || code == core.VMMStalled
}

// WaitOutSilence returns when a call that met silence is worth another try. It is false if the instance is over.
func (s *Service) WaitOutSilence(instance *sandbox.Instance) bool {
	return s.jobs.Sleep(instance.Context(), silenceRetry)
}

var errNoAnswer = core.Errorf(core.Interrupted, "the sandbox's guest did not answer in time; if this recurs, restart the sandbox")

// withinGuestLimit bounds a call to a guest whose agent may hang while its kernel still answers.
func withinGuestLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, sandbox.GuestLimit, errNoAnswer)
}

// insistence names a call that is being repeated.
type insistence struct {
	instance *sandbox.Instance
	purpose  string
}

// Insist makes a call to a guest, and returns its error. If the call may not have got through, it keeps trying
// in the background for as long as the instance lasts, unless a call with the same purpose is being tried already.
func (s *Service) Insist(instance *sandbox.Instance, purpose string, call func() error) error {
	err := call()
	if !isUnheard(err) {
		return err
	}
	key := insistence{instance, purpose}
	if _, already := s.insisting.LoadOrStore(key, nil); !already {
		s.jobs.Go(func() {
			defer s.insisting.Delete(key)
			s.repeat(instance, call)
		})
	}
	return err
}

func isUnheard(err error) bool { return IsSilence(err) || core.CodeOf(err) == core.Interrupted }

// repeat makes a call again until the guest has heard it. It reports whether the instance's VM ended first.
func (s *Service) repeat(instance *sandbox.Instance, call func() error) (ended bool) {
	for cutOffs := 0; cutOffs < maxCutOffs; {
		if !s.WaitOutSilence(instance) {
			return true
		}
		err := call()
		if !isUnheard(err) {
			return errors.Is(err, guest.ErrStopped)
		}
		if !IsSilence(err) {
			cutOffs++
		}
	}
	return false
}
