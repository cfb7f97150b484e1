package compare

import (
	"context"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/sandbox/compare/patch"
)

// FileDiff is a change, with its lines unless Skipped says why they are left out.
type FileDiff struct {
	core.Change
	Hunks   []patch.Hunk
	Skipped string
	// Notes say what lines cannot show: a link, whether it is executable, and the ends of its lines.
	Notes []string
	// NotesOnly means that the notes say it all, and the hunks would only repeat them.
	NotesOnly bool
}

const skippedBinary = "a binary file"

// diffLimits say which of one sandbox's changed files are read. Those past them are passed on without their lines.
type diffLimits struct {
	fileBytes int64
	files     int
	bytes     int64
}

// eachFile passes on every change in order, with lines as far as the limits allow.
func (d *diskDiff) eachFile(ctx context.Context, limits diffLimits, take func(FileDiff)) error {
	budget := limits.bytes
	for i, change := range d.changes {
		diff := FileDiff{Change: change, Notes: kindNotes(d.before.files[change.Path], d.after.files[change.Path])}
		size := max(d.largerSize(change.Path), 0) // a guest may report any size
		switch {
		case size > limits.fileBytes:
			diff.Skipped = "too large to show"
		case i >= limits.files || size > budget:
			diff.Skipped = "too much has changed to show it all"
		default:
			budget -= size
			if err := d.addHunks(ctx, &diff); err != nil {
				return sandbox.Interrupted(err)
			}
		}
		take(diff)
	}
	return nil
}

func (d *diskDiff) addHunks(ctx context.Context, diff *FileDiff) error {
	before, after, err := d.read(ctx, diff.Path)
	if err != nil {
		return err
	}
	if !before.IsText() || !after.IsText() {
		diff.Skipped = skippedBinary
		return nil
	}
	if before.Mode == patch.Link || after.Mode == patch.Link {
		diff.NotesOnly = before.Mode == after.Mode || diff.Kind != core.Changed
	} else {
		notes, only := lineEndNotes(before.Content, after.Content)
		diff.Notes = append(diff.Notes, notes...)
		diff.NotesOnly = only
	}
	diff.Hunks, err = patch.Hunks(before, after)
	return err
}
