package egress

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"emberbox/core"
	"emberbox/db"
	"emberbox/internal/wake"
)

const (
	flushInterval = 250 * time.Millisecond
	trimInterval  = time.Minute

	// A sandbox has each of these limits twice: once for requests that used a secret,
	// which no flood of other rows may push out, and once for the rest.
	rowsPerSecond = 200
	rowBurst      = 5000
	keptRows      = 50_000
	// waitingRows of all sandboxes are kept in memory while the database is away.
	waitingRows = 50_000
)

// Log is the network log of every sandbox on the host. Rows are stored in batches, so traffic never waits for the disk.
type Log struct {
	// OnStored, if it is set before the log runs, is given each batch of rows once that is stored. A row may come again.
	OnStored func(context.Context, []core.NetworkEvent)

	db        *db.DB
	retention time.Duration
	// flushing keeps commits in the order of ids, so that a follower who has seen a row has seen all before it.
	flushing  sync.Mutex
	untrimmed map[string]bool

	mu      sync.Mutex
	lastID  int64
	pending []*entry

	stored wake.Signals // by sandbox
}

func newLog(ctx context.Context, database *db.DB, retention time.Duration) (*Log, error) {
	lastID, err := database.Traffic.LastID(ctx)
	if err != nil {
		return nil, err
	}
	return &Log{db: database, retention: retention, untrimmed: map[string]bool{}, lastID: lastID}, nil
}

// Run stores rows, and removes those that are too old or too many, until ctx is done.
func (l *Log) Run(ctx context.Context) {
	flush := time.NewTicker(flushInterval)
	defer flush.Stop()
	var trimmed time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-flush.C:
		}
		err := l.Flush()
		if time.Since(trimmed) >= min(trimInterval, l.retention) {
			trimmed = time.Now()
			err = errors.Join(err, l.trim(ctx))
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, core.ErrOutage) {
			slog.Error("failed to keep the network log", "error", err)
		}
	}
}

// Flush stores all rows so far. If the database is out of reach, up to waitingRows of them
// wait for the next call. After any other failure they are lost.
func (l *Log) Flush() error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	events := make([]core.NetworkEvent, len(l.pending))
	for i, row := range l.pending {
		events[i] = row.event
		row.queued = false
		l.untrimmed[row.event.SandboxID] = true
	}
	taken := l.pending
	l.pending = nil
	l.mu.Unlock()
	if len(events) == 0 {
		return nil
	}
	err := l.db.Traffic.Save(context.Background(), events)
	if err == nil && l.OnStored != nil {
		l.OnStored(context.Background(), events)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(err, core.ErrOutage) {
		later := l.pending
		l.pending = nil
		for _, row := range taken[:min(len(taken), waitingRows)] {
			row.queue()
		}
		l.pending = append(l.pending, later...)
		return err
	}
	for _, event := range events {
		l.stored.Fire(event.SandboxID)
	}
	return err
}

// Stored returns a signal that fires when more of a sandbox's rows, or a build's, have been stored.
func (l *Log) Stored(sandboxID string) *wake.Signal { return l.stored.Next(sandboxID) }

func (l *Log) trim(ctx context.Context) error {
	l.flushing.Lock()
	untrimmed := l.untrimmed
	l.untrimmed = map[string]bool{}
	l.flushing.Unlock()
	err := l.db.Traffic.Expire(ctx, time.Now().Add(-l.retention))
	for sandboxID := range untrimmed {
		err = errors.Join(err, l.db.Traffic.Trim(ctx, sandboxID, keptRows))
	}
	return err
}

// entry is a row that may yet change.
type entry struct {
	log    *Log
	event  core.NetworkEvent
	queued bool
}

func (e *entry) queue() {
	if !e.queued {
		e.queued = true
		e.log.pending = append(e.log.pending, e)
	}
}

// amend changes a row, and has it stored again. A row that was dropped is nil, and amend does nothing to it.
func (e *entry) amend(change func(*core.NetworkEvent)) {
	if e != nil {
		e.log.mu.Lock()
		defer e.log.mu.Unlock()
		change(&e.event)
		e.queue()
	}
}

// journal is one sandbox's share of the log.
type journal struct {
	log          *Log
	sandboxID    string
	keyed, other lane
}

// lane limits the rate of one kind of row. The last row that it let through counts those that it drops.
type lane struct {
	limit *rate.Limiter
	last  *entry
}

func (l *Log) journal(sandboxID string) *journal {
	return &journal{
		log:       l,
		sandboxID: sandboxID,
		keyed:     lane{limit: rate.NewLimiter(rowsPerSecond, rowBurst)},
		other:     lane{limit: rate.NewLimiter(rowsPerSecond, rowBurst)},
	}
}

func (j *journal) add(event core.NetworkEvent) *entry {
	l := j.log
	lane := &j.other
	if event.SecretID != "" && event.Verdict != core.Blocked {
		lane = &j.keyed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !lane.limit.Allow() {
		lane.last.event.Dropped++
		lane.last.queue()
		return nil
	}
	l.lastID = max(l.lastID+1, time.Now().UnixMicro())
	event.ID = l.lastID
	event.SandboxID = j.sandboxID
	lane.last = &entry{log: l, event: event}
	lane.last.queue()
	return lane.last
}
