// Package space measures the disk that each team takes, and that deleting each sandbox or snapshot would free.
//
// Files in the store share blocks, so their sizes tell neither. A survey asks the file system where every file's blocks
// are. Deleting something frees the blocks that nothing else has. A team takes each block of its sandboxes, snapshots and
// templates once, unless the system's base has that block too.
//
// Each node surveys its own store in the background, and puts the figures in the database. No request reads a file.
// A survey opens files only to map them, takes no sandbox's lock, and makes no guest's writes reach the disk sooner.
package space

import (
	"context"
	"slices"
	"time"

	"emberbox/db"
	"emberbox/internal/jobs"
	"emberbox/vm/store"
)

const (
	// pollInterval is how often the surveyor looks for a change.
	pollInterval = time.Second
	// maxAge is the time after which it surveys anyway, since guests write without any event.
	maxAge = 30 * time.Second
	// restFactor times as long as a survey took must pass before the next. So surveys take a twentieth of one CPU at most.
	restFactor = 19
)

// Surveyor measures one node's store.
type Surveyor struct {
	db    *db.DB
	store *store.Store
	jobs  *jobs.Runner

	// seen is the state in which the last survey began.
	seen state
	// restUntil is the earliest time for the next survey, and dueAt the latest.
	restUntil, dueAt time.Time
}

// state changes whenever something happens to a sandbox, or a name in the store comes or goes.
type state struct {
	lastEvent int64
	areas     []time.Time
}

func (s state) equals(other state) bool {
	return s.lastEvent == other.lastEvent && slices.EqualFunc(s.areas, other.areas, time.Time.Equal)
}

// New returns a surveyor that does nothing until Run.
func New(database *db.DB, s *store.Store, runner *jobs.Runner) *Surveyor {
	return &Surveyor{db: database, store: s, jobs: runner}
}

// Run keeps the figures current until the server stops.
func (s *Surveyor) Run() {
	life := s.jobs.Life
	s.jobs.Go(func() {
		jobs.LogFailure(s.db.Space.ForgetOtherStores(life, s.store.InstallID), "forget the disk use of other stores")
	})
	s.jobs.Every(pollInterval, func() {
		s.jobs.Once("measure the disk that teams use", func() error { return s.surveyIfDue(life) })
	})
}

func (s *Surveyor) surveyIfDue(ctx context.Context) error {
	began := s.jobs.Clock.Now()
	if began.Before(s.restUntil) {
		return nil
	}
	now, err := s.readState(ctx)
	if err != nil {
		return err
	}
	if now.equals(s.seen) && began.Before(s.dueAt) {
		return nil
	}
	bytes, err := s.survey(ctx)
	if err != nil {
		return err
	}
	took := s.jobs.Clock.Since(began)
	s.restUntil = began.Add(took + restFactor*took)
	s.dueAt = began.Add(maxAge)
	s.seen = now
	return s.db.Space.Save(ctx, db.Survey{Node: s.store.InstallID, LastEvent: now.lastEvent, BeganAt: began, Bytes: bytes})
}

func (s *Surveyor) readState(ctx context.Context) (state, error) {
	lastEvent, err := s.db.Events.LastID(ctx)
	now := state{lastEvent: lastEvent}
	for _, area := range surveyedAreas {
		now.areas = append(now.areas, s.store.Touched(area, ""))
	}
	return now, err
}

func (s *Surveyor) survey(ctx context.Context) (map[string]int64, error) {
	owners, err := readOwners(ctx, s.db)
	if err != nil {
		return nil, err
	}
	holders, err := owners.holders(s.store)
	if err != nil {
		return nil, err
	}
	return measure(ctx, holders)
}
