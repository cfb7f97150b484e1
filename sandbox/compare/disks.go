package compare

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"path"
	"slices"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/sandbox/compare/patch"
	"emberbox/vm/guest"
	"emberbox/vm/guest/wire"
)

// diskDiff is a directory of a running sandbox, beside the same directory on an older disk.
type diskDiff struct {
	place
	instance      *sandbox.Instance
	before, after side
	// changes are the files and links that differ, by path.
	changes []core.Change
}

// newDiskDiff compares a running sandbox with the guest that has booted an older disk.
func newDiskDiff(ctx context.Context, older *guest.Client, instance *sandbox.Instance, at place) (*diskDiff, error) {
	d := &diskDiff{
		place: at, instance: instance,
		before: side{guest: older, dir: at.root}, after: side{guest: instance.Guest(), dir: at.root},
	}
	return d, sandbox.Interrupted(d.findChanges(ctx))
}

// findChanges lists both sides, and fills in changes.
func (d *diskDiff) findChanges(ctx context.Context) error {
	if err := d.list(ctx); err != nil {
		return err
	}
	names, err := d.dropIgnored(ctx, d.touched())
	if err != nil {
		return err
	}
	for _, name := range names {
		before, existed := d.before.files[name]
		after, exists := d.after.files[name]
		change := core.Change{Path: name, Kind: core.Changed, Size: after.Size}
		switch {
		case !existed:
			change.Kind = core.Added
		case !exists:
			change.Kind = core.Removed
			change.Size = before.Size
		case before.Size == after.Size && before.Executable == after.Executable && before.Target == after.Target:
			// Only its content can tell whether it has changed.
			same, err := d.sameContent(ctx, name)
			if err != nil {
				return err
			}
			if same {
				continue
			}
		}
		d.changes = append(d.changes, change)
	}
	return nil
}

// touched returns, in order, the paths that the two sides do not list alike.
func (d *diskDiff) touched() []string {
	names := slices.Collect(maps.Keys(d.before.files))
	names = slices.AppendSeq(names, maps.Keys(d.after.files))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return d.before.files[name] == d.after.files[name]
	})
}

// list gets the files of both sides. A directory that only one side has is empty on the other.
func (d *diskDiff) list(ctx context.Context) error {
	err := d.before.list(ctx, d.place)
	if err != nil && !core.IsNotFound(err) {
		return err
	}
	existed := err == nil
	err = d.after.list(ctx, d.place)
	if core.IsNotFound(err) && existed {
		return nil
	}
	return err
}

// sameContent reports whether a file has the same bytes on both sides. One that has just been removed does not.
func (d *diskDiff) sameContent(ctx context.Context, name string) (bool, error) {
	var sums [2][]byte
	for i, s := range []side{d.before, d.after} {
		sum := sha256.New()
		err := s.copyTo(ctx, sum, name)
		if core.IsNotFound(err) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		sums[i] = sum.Sum(nil)
	}
	return bytes.Equal(sums[0], sums[1]), nil
}

// read returns a file as each side has it.
func (d *diskDiff) read(ctx context.Context, name string) (before, after patch.File, err error) {
	before, err = d.before.read(ctx, name)
	if err != nil {
		return patch.File{}, patch.File{}, err
	}
	after, err = d.after.read(ctx, name)
	return before, after, err
}

func (d *diskDiff) largerSize(name string) int64 {
	return max(d.before.files[name].Size, d.after.files[name].Size)
}

func (d *diskDiff) checkPatch() error {
	for _, change := range d.changes {
		if d.largerSize(change.Path) > core.MaxPatchFileBytes {
			return core.Errorf(core.TooLarge, "%q is over the limit of %d MiB for one file in a patch; exclude it",
				change.Path, core.MaxPatchFileBytes/core.MiB)
		}
	}
	return nil
}

func (d *diskDiff) writePatch(ctx context.Context, w io.Writer) error {
	for _, change := range d.changes {
		before, after, err := d.read(ctx, change.Path)
		if err != nil {
			return err
		}
		// The sandbox runs on, and may have undone the change since it was listed.
		if before.Mode == after.Mode && bytes.Equal(before.Content, after.Content) {
			continue
		}
		if err := patch.Write(w, change.Path, before, after); err != nil {
			return err
		}
	}
	return nil
}

// side is the directory in one of the two guests.
type side struct {
	guest *guest.Client
	dir   string
	files map[string]wire.TreeEntry // by path within dir
}

func (s *side) list(ctx context.Context, at place) error {
	tree, err := s.guest.Tree(ctx, at.dir(), at.exclude)
	s.files = make(map[string]wire.TreeEntry, len(tree))
	for name, entry := range tree {
		s.files[path.Join(at.within, name)] = entry
	}
	return err
}

// copyTo writes a file's content, up to the size that was listed, or a link's target.
func (s side) copyTo(ctx context.Context, w io.Writer, name string) error {
	entry := s.files[name]
	if entry.Target != "" {
		_, err := io.WriteString(w, string(entry.Target))
		return err
	}
	file, err := s.guest.Open(ctx, path.Join(s.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, io.LimitReader(file, entry.Size))
	return err
}

// read returns the zero value for a file that this side lacks, or has lost since it was listed.
func (s side) read(ctx context.Context, name string) (patch.File, error) {
	entry, listed := s.files[name]
	if !listed {
		return patch.File{}, nil
	}
	var content bytes.Buffer
	err := s.copyTo(ctx, &content, name)
	if core.IsNotFound(err) {
		return patch.File{}, nil
	}
	if err != nil {
		return patch.File{}, err
	}
	file := patch.File{Mode: patch.Regular, Content: content.Bytes()}
	switch {
	case entry.Target != "":
		file.Mode = patch.Link
	case entry.Executable:
		file.Mode = patch.Executable
	}
	return file, nil
}
