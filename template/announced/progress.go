package announced

import (
	"context"
	"errors"

	"emberbox/core"
)

// Progress is how far an announced build has come.
type Progress struct {
	Started, Ended bool
	// Failure says why a build that has ended did not succeed.
	Failure error
	// Log has the pieces that were asked for.
	Log []core.BuildOutput
}

// logPlace is where the last reading of a log stopped, so that a client that polls does not have it read from its start.
type logPlace struct {
	pieces int
	offset int64
}

// Progress returns a build's state, with up to limit pieces of its log after the first skip. The log is whole if it has ended.
func (s *Service) Progress(ctx context.Context, actor core.Actor, stem, id string, skip, limit int) (Progress, error) {
	b, err := s.find(actor, id)
	if err != nil {
		if b, err = s.findStored(ctx, actor, stem, id, err); err != nil {
			return Progress{}, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	progress := Progress{Started: b.started.ID != "", Ended: b.ended, Failure: b.failure}
	if !progress.Started {
		return progress, nil
	}
	// A restricted key may see only some of its team's templates.
	if _, err := s.config.Templates.Get(ctx, actor, b.started.TemplateID); err != nil {
		return Progress{}, err
	}
	progress.Log, err = s.readLog(ctx, b, skip, limit)
	return progress, err
}

// findStored returns a build that this server does not remember, or else notFound.
func (s *Service) findStored(ctx context.Context, actor core.Actor, stem, id string, notFound error) (*build, error) {
	versions, err := s.config.Tags.Versions(ctx, actor, stem)
	if err != nil {
		return nil, err
	}
	for _, t := range versions {
		stored, err := s.config.Templates.Build(ctx, actor, t.ID, id)
		if !core.IsNotFound(err) {
			return &build{started: stored, ended: !stored.Open(), failure: stored.Err()}, err
		}
	}
	return nil, notFound
}

var errEnough = errors.New("enough of the log has been read")

func (s *Service) readLog(ctx context.Context, b *build, skip, limit int) (log []core.BuildOutput, err error) {
	if skip < b.read.pieces {
		b.read = logPlace{}
	}
	err = s.config.Templates.ReadBuildLog(ctx, b.started, b.read.offset, func(output core.BuildOutput, next int64) error {
		if len(log) == limit {
			return errEnough
		}
		if b.read.pieces >= skip {
			log = append(log, output)
		}
		b.read = logPlace{pieces: b.read.pieces + 1, offset: next}
		return nil
	})
	if errors.Is(err, errEnough) {
		return log, nil
	}
	return log, err
}
