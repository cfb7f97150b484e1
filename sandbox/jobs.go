package sandbox

import (
	"errors"
	"time"

	"emberbox/core"
	"emberbox/internal/tick"
)

// jobRetry keeps a job that fails from trying without a break.
const jobRetry = 30 * time.Second

// once starts a job in the background, unless one of that name is running or has just failed. So one that is slow holds up no other.
func (s *Service) once(name string, job func() error) {
	if _, running := s.jobs.LoadOrStore(name, nil); running {
		return
	}
	s.background.Go(func() {
		defer s.jobs.Delete(name)
		if err := job(); err != nil && s.life.Err() == nil && !core.IsNotFound(err) && !errors.Is(err, errMoved) {
			logFailure(err, "do a job; trying again", "job", name)
			tick.Sleep(s.life, jobRetry)
		}
	})
}

// outlast repeats what fails for want of the database, until the server stops.
func (s *Service) outlast(try func() error) error {
	for {
		if err := try(); !errors.Is(err, core.ErrOutage) || !tick.Sleep(s.life, time.Second) {
			return err
		}
	}
}
