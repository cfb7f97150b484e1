package template

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/proclog"
	"emberbox/internal/runes"
	"emberbox/internal/tick"
	"emberbox/internal/wake"
	"emberbox/sandbox/files"
	"emberbox/vm/store"
)

// logs keeps the builds' logs on this host, and the last thing that each open build or boot has said.
type logs struct {
	store files.Store
	jobs  *jobs.Runner
	feed  *history.Feed

	mu sync.Mutex
	// progress has a build's last words under its template's id, and a boot's under its bootSubject.
	progress map[string]string
}

func bootSubject(templateID string, size core.Size) string {
	return templateID + size.String()
}

// Progress says what the boot of a template at a size, or else the template's build, is doing on this host.
// It is empty if neither is under way.
func (s *Service) Progress(templateID string, size core.Size) string {
	s.logs.mu.Lock()
	defer s.logs.mu.Unlock()
	return cmp.Or(s.logs.progress[bootSubject(templateID, size)], s.logs.progress[templateID])
}

// setProgress forgets the subject if the text is empty.
func (l *logs) setProgress(subject, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text == "" {
		delete(l.progress, subject)
	} else {
		l.progress[subject] = text
	}
}

// open returns a build's log, to append to. If the file cannot be opened, the build goes on without it.
func (l *logs) open(templateID, buildID string) *buildLog {
	dir := l.store.Path(store.Builds, buildID)
	writer, err := proclog.OpenWriter(dir)
	jobs.LogFailure(err, "open a build's log", "build", buildID)
	return l.start(&buildLog{subject: templateID, dir: dir, writer: writer})
}

// openForBoot returns a log that keeps only the progress, for a boot that is part of no build.
func (l *logs) openForBoot(templateID string, size core.Size) *buildLog {
	return l.start(&buildLog{subject: bootSubject(templateID, size)})
}

// start gives a log its heartbeat, until it is closed.
func (l *logs) start(log *buildLog) *buildLog {
	log.logs = l
	log.stopBeating = tick.Every(l.jobs.Life, time.Second, log.beat)
	return log
}

// buildLog is a recipe.Log. What it says is also the progress of the sandboxes that wait for its build or boot.
type buildLog struct {
	logs        *logs
	subject     string // the key of its progress
	dir         string
	stopBeating func()

	mu     sync.Mutex
	writer *proclog.Writer // nil if only the progress is kept
	// joiners hold back, for each stream, a character that has arrived only in part.
	joiners [core.Stderr + 1]runes.Joiner
	// doing is what was last said, at saidAt. Output and heartbeats move only activeAt.
	doing            string
	saidAt, activeAt time.Time
}

// Say adds a line of the server's own.
func (l *buildLog) Say(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doing = text
	l.saidAt = l.logs.jobs.Clock.Now()
	l.sayLocked(text)
}

// Note is Say for a part of the work that was last announced.
func (l *buildLog) Note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sayLocked(fmt.Sprintf(format, args...))
}

func (l *buildLog) sayLocked(text string) {
	l.logs.setProgress(l.subject, text)
	err := l.appendLocked("system", text+"\n")
	jobs.LogFailure(err, "write a build's log", "template", l.subject)
}

// heartbeat is how long a log, or the progress, stays unchanged before it says that the work goes on.
const heartbeat = 15 * time.Second

// beat shows how long the present work has taken: in the progress always, and in the log if nothing else is written there.
func (l *buildLog) beat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clock := l.logs.jobs.Clock
	taken := clock.Since(l.saidAt).Truncate(heartbeat)
	if l.doing == "" || taken == 0 {
		return
	}
	text := fmt.Sprintf("%s (%s so far)", l.doing, taken)
	l.logs.setProgress(l.subject, text)
	if clock.Since(l.activeAt) >= heartbeat {
		l.sayLocked(text)
	}
}

// Output adds what a command has printed.
func (l *buildLog) Output(stream core.Stream, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A follower holds one value of the log at a time, so none is long.
	for piece := range slices.Chunk(data, proclog.PieceBytes) {
		if err := l.appendLocked(stream.String(), l.joiners[stream].Add(piece)); err != nil {
			return err
		}
	}
	return nil
}

func (l *buildLog) appendLocked(stream, text string) error {
	if l.writer == nil || text == "" {
		return nil
	}
	l.activeAt = l.logs.jobs.Clock.Now()
	output := core.BuildOutput{At: l.activeAt, Stream: stream, Text: text}
	err := proclog.AppendValues(l.writer, proclog.Source{}, output)
	l.logs.feed.AnnounceOutput(l.dir)
	return err
}

func (l *buildLog) close() {
	l.stopBeating()
	l.logs.setProgress(l.subject, "")
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writer != nil {
		jobs.LogFailure(l.writer.Close(), "close a build's log", "template", l.subject)
		l.writer = nil
	}
}

// FollowBuild passes on a build's log from an offset, with the offset after each piece, and returns the build once it
// has ended. The caller has the build from the service, and so may see it. On any node but the build's, the log is empty.
func (s *Service) FollowBuild(
	ctx context.Context, b core.Build, offset int64, take func(output core.BuildOutput, next int64) error,
) (core.Build, error) {
	dir := s.logs.store.Path(store.Builds, b.ID)
	reader := proclog.NewReader(dir, offset)
	for {
		changed := s.feed.NextChange(b.TemplateID)
		grown := s.feed.NextOutput(dir)
		// The row is read before the log, since the log is whole by the time that the row says ended.
		now, err := s.db.Builds.Get(ctx, b.TemplateID, b.ID)
		if err != nil {
			return b, err
		}
		if err := readBuildLog(ctx, reader, take); err != nil {
			return now, err
		}
		if !now.Open() {
			return now, nil
		}
		if err := wake.Wait(ctx, changed, grown); err != nil {
			return now, err
		}
	}
}

// ReadBuildLog is FollowBuild for only what the log has now.
func (s *Service) ReadBuildLog(ctx context.Context, b core.Build, offset int64, take func(core.BuildOutput, int64) error) error {
	return readBuildLog(ctx, proclog.NewReader(s.logs.store.Path(store.Builds, b.ID), offset), take)
}

// readBuildLog passes on all that a log has for now.
func readBuildLog(ctx context.Context, reader *proclog.Reader, take func(core.BuildOutput, int64) error) error {
	for ctx.Err() == nil {
		outputs, err := proclog.ReadValues[core.BuildOutput](reader)
		if len(outputs) == 0 {
			return err
		}
		for _, output := range outputs {
			if err := take(output.Value, output.Next); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}
