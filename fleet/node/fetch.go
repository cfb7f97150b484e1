package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"emberbox/core"
	"emberbox/fleet"
	"emberbox/fleet/objectstore"
	"emberbox/internal/keyed"
	"emberbox/internal/timing"
	"emberbox/sandbox/files"
	"emberbox/sandbox/snapshot"
	"emberbox/vm/store"
)

const (
	// bundleWait is how long a request waits for another node to store what it needs.
	bundleWait = 10 * time.Minute
	bundlePoll = 500 * time.Millisecond
)

// fetcher brings files from the object store. It is the snapshot.Peers and the template.Peers.
type fetcher struct {
	*common
	// fetching has a lock for each snapshot's or build's name in the store.
	fetching keyed.Locks
	// lastFetched has, by template, the path of the last disk that came from the object store.
	lastFetched sync.Map
}

// storeFailure words a failure of the object store for a caller, and logs its details.
func storeFailure(ctx context.Context, err error) error {
	if core.CodeOf(err) != core.Internal || ctx.Err() != nil {
		return err
	}
	slog.Error("failed to use the object store", "error", err)
	if errors.Is(err, objectstore.ErrDamaged) {
		worded := core.Errorf(core.Conflict, "part of the data is missing or changed in the object store; "+
			"the server's log says which part an operator must restore")
		return errors.Join(worded, objectstore.ErrDamaged)
	}
	return core.Errorf(core.StoreDown, "this needs the object store, which has failed or cannot be reached; try again")
}

// part is one part of a bundle, and its place in the host's store.
type part struct {
	name string
	area store.Area
	as   string
}

// download is a bundle that is being fetched.
type download struct {
	objectstore.Contents
	*fetcher
	// twins are disks on this host that the bundle's disks probably have much in common with.
	twins []string
	// firstDisk is the first of the bundle's disks to have arrived that will never change.
	firstDisk string
}

// open has take fetch parts of a bundle. It goes on if its caller gives up, since another will want the same.
func (f *fetcher) open(bundle core.Bundle, take func(context.Context, *download) error) (err error) {
	ctx, timed := timing.Operation(f.life(), "fetch")
	defer timed(&err)
	d := &download{fetcher: f}
	if last, ok := f.lastFetched.Load(bundle.TemplateID); ok {
		d.twins = append(d.twins, last.(string))
	}
	d.twins = append(d.twins, f.all.Templates.BaseDisk())
	d.Contents, err = f.member.Objects.Open(ctx, bundle)
	if err != nil {
		return storeFailure(ctx, err)
	}
	if err := take(ctx, d); err != nil {
		return storeFailure(ctx, err)
	}
	f.lastFetched.Store(bundle.TemplateID, d.firstDisk)
	return nil
}

// put fetches a part into the host's store. Its disk, if that never changes, is the first twin of the next part's.
func (d *download) put(ctx context.Context, p part) error {
	release, err := d.host.AdmitBytes(ctx, d.Bytes(p.name))
	if err != nil {
		return err
	}
	defer release()
	twinsOf := func(file string) []string {
		isDisk := file == "." || p.name == imagePart && file == store.DiskFile
		if !isDisk {
			return nil
		}
		return d.twins
	}
	err = d.files.Put(p.area, p.as, func(path string) error { return d.Fetch(ctx, p.name, path, twinsOf) })
	if err != nil || p.area == store.Logs || p.area == store.Disks {
		return err
	}
	disk := d.files.Path(p.area, p.as)
	if p.area == store.Images {
		disk = d.files.ImageDisk(p.as)
	}
	d.twins = append([]string{disk}, d.twins...)
	d.firstDisk = cmp.Or(d.firstDisk, disk)
	return nil
}

// fetchSandbox gives this node all the files of a stored sandbox, of which it has none.
func (f *fetcher) fetchSandbox(sb core.Sandbox, bundle core.Bundle) error {
	parts := []part{
		{originPart, store.Origins, sb.ID},
		{logsPart, store.Logs, sb.ID},
		{imagePart, store.Images, sb.PauseImage},
		{diskPart, store.Disks, sb.ID},
	}
	return f.open(bundle, func(ctx context.Context, d *download) error {
		for _, p := range parts {
			if !d.Has(p.name) {
				continue
			}
			if err := d.put(ctx, p); err != nil {
				return err
			}
		}
		if d.Has(diskPart) {
			return nil
		}
		return f.host.PlaceDisk(sb.ID, f.files.ImageDisk(sb.PauseImage))
	})
}

// fetchCopy gives this node one part of a bundle, unless it has that.
func (f *fetcher) fetchCopy(ctx context.Context, c core.Copy, bundle core.Bundle, partName string) error {
	area, name := placeOf(c)
	unlock, err := f.fetching.Acquire(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if f.files.Has(area, name) {
		return nil
	}
	err = f.open(bundle, func(ctx context.Context, d *download) error {
		c.Bytes = d.Bytes(partName)
		return d.put(ctx, part{partName, area, name})
	})
	if err != nil {
		return err
	}
	// The copy is recorded even if its time cannot be set, or the cache would never drop it.
	touchErr := os.Chtimes(f.files.Path(area, name), time.Time{}, time.Now())
	addErr := f.db.Copies.Add(f.life(), f.self, c)
	return errors.Join(touchErr, addErr)
}

// awaitBundle returns the bundle that current names, once its maker has stored it. Current is given the maker's row,
// and returns "" until then.
func (f *fetcher) awaitBundle(
	ctx context.Context, what, makerID string, current func(maker core.Node) (bundleID string, err error),
) (core.Bundle, error) {
	notYet := core.Errorf(core.NodeUnavailable,
		"%s is not in the object store yet, and only node %s has it; try again when it is stored",
		what, f.member.Name(makerID))
	ctx, cancel := context.WithTimeoutCause(ctx, bundleWait, notYet)
	defer cancel()
	for {
		// The maker is read first, so that what it stored just before it fell silent is seen.
		maker, err := f.db.Nodes.Get(ctx, makerID)
		if err != nil {
			return core.Bundle{}, err
		}
		id, err := current(maker)
		switch {
		case err != nil:
			return core.Bundle{}, err
		case id != "":
			return f.db.Bundles.Get(ctx, id)
		case !maker.Up || maker.State == core.NodeLost:
			return core.Bundle{}, fleet.Unavailable(maker, what)
		case maker.Report.StoreError != "":
			return core.Bundle{}, notYet
		}
		if !f.all.Jobs.Sleep(ctx, bundlePoll) {
			return core.Bundle{}, context.Cause(ctx)
		}
	}
}

// FetchSnapshot implements snapshot.Peers.
func (f *fetcher) FetchSnapshot(ctx context.Context, wanted core.Snapshot) error {
	if f.files.Touch(store.Images, files.SnapshotImage(wanted.ID)) {
		return nil
	}
	bundle, err := f.awaitBundle(ctx, "snapshot "+wanted.ID, wanted.Node, func(core.Node) (string, error) {
		now, err := f.db.Snapshots.Get(ctx, wanted.TeamID, wanted.ID)
		if err != nil {
			return "", err
		}
		if now.Bundle == "" && now.Node == f.self {
			return "", snapshot.Vanished(os.ErrNotExist, now.ID)
		}
		return now.Bundle, nil
	})
	if err != nil {
		return err
	}
	return f.fetchCopy(ctx, core.Copy{Kind: core.SnapshotCopy, Subject: wanted.ID}, bundle, imagePart)
}

// SnapshotDeleted implements snapshot.Peers.
func (f *fetcher) SnapshotDeleted(id string) { f.member.Tell(dropNote + id) }

var errDiskGone = errors.New("the build has been replaced, or its disk is gone for good")

// FetchDisk implements template.Peers.
func (f *fetcher) FetchDisk(ctx context.Context, t core.Template) error {
	err := f.fetchDisk(ctx, t)
	switch {
	case errors.Is(err, errDiskGone), errors.Is(err, objectstore.ErrKeyLost):
		return nil
	case errors.Is(err, objectstore.ErrDamaged):
		// A damaged disk is built again, unless this is the wrong bucket, from which everything is missing.
		return storeFailure(ctx, f.member.CheckStore(ctx))
	}
	return err
}

func (f *fetcher) fetchDisk(ctx context.Context, t core.Template) error {
	bundle, err := f.awaitBundle(ctx, "template "+t.Name, t.Ready.Node, func(maker core.Node) (string, error) {
		now, err := f.db.Templates.Get(ctx, t.TeamID, t.ID)
		if err != nil {
			return "", err
		}
		neverComing := now.Ready.Bundle == "" && (maker.ID == f.self || maker.State == core.NodeLost)
		if now.Ready.ID != t.Ready.ID || neverComing {
			return "", errDiskGone
		}
		return now.Ready.Bundle, nil
	})
	if err != nil {
		return err
	}
	return f.fetchCopy(ctx, core.Copy{Kind: core.TemplateCopy, Subject: t.Ready.ID}, bundle, diskPart)
}

// IsElsewhere implements template.Peers.
func (f *fetcher) IsElsewhere(b core.Build) bool { return b.Node != "" && b.Node != f.self }

// ShareUse implements template.Peers.
func (f *fetcher) ShareUse(ctx context.Context, buildID string, usedHere time.Time) (time.Time, error) {
	return f.db.Copies.ShareUse(ctx, f.self, buildID, usedHere)
}

// ForgetCopy implements template.Peers.
func (f *fetcher) ForgetCopy(ctx context.Context, buildID string) error {
	return f.db.Copies.Remove(ctx, f.self, buildID)
}
