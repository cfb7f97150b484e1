package transfer

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/sandbox/files"
	"emberbox/sandbox/policy"
	"emberbox/sandbox/snapshot"
	"emberbox/sandbox/transfer/archive"
	"emberbox/secrets"
	"emberbox/vm/store"
)

// ImportSpec is what the caller of an import says. The file itself is a stranger's, and can ask for no secret.
type ImportSpec struct {
	Name *string
	// Secrets names a secret of the vault for each variable.
	Secrets map[string]string
}

// checked is an export that has been read and checked.
type checked struct {
	portable
	// draft has the export's settings and the caller's secrets. It is not stored.
	draft *core.Draft
	// image is still in the import's stage.
	image store.Image
}

// unbound lists the variables that had secrets, and now have none.
func (c checked) unbound() string {
	var variables []string
	for _, variable := range slices.Sorted(maps.Keys(c.StandIns)) {
		if _, bound := policy.FindBinding(c.draft.NetworkState.Bindings, variable); !bound {
			variables = append(variables, variable)
		}
	}
	return strings.Join(variables, ", ")
}

// ImportSandbox makes a paused sandbox of an export. Nothing of it runs, and no VMM sees it, until it is resumed.
func (s *Service) ImportSandbox(ctx context.Context, actor core.Actor, spec ImportSpec, file io.Reader) (core.Sandbox, error) {
	var imported core.Sandbox
	err := s.importFile(ctx, actor, spec, file, func(ctx context.Context, c checked) error {
		sb := c.draft
		defer s.feed.Announce(sb.ID)
		sb.Status = core.Paused
		sb.PauseImage = files.NewPauseImage(sb.ID)
		sb.Since = s.clock.Now()
		sb.Record(core.DidImport, "unbound", c.unbound())
		if err := s.addSandbox(ctx, c); err != nil {
			s.files.Discard(store.Images, sb.PauseImage)
			s.files.Discard(store.Origins, sb.ID)
			return err
		}
		imported = sb.Sandbox
		return nil
	})
	return imported, err
}

// addSandbox stores the files of an imported sandbox, and then its rows.
func (s *Service) addSandbox(ctx context.Context, c checked) error {
	sb := c.draft
	err := s.files.Put(store.Origins, sb.ID, func(path string) error {
		return os.Link(c.image.File(store.DiskFile), path)
	})
	if err != nil {
		return err
	}
	if err := s.putImage(sb.PauseImage, c.image); err != nil {
		return err
	}
	return s.db.TransactTeam(ctx, sb.TeamID, func(tx *db.DB) error {
		if err := tx.Sandboxes.Add(ctx, sb); err != nil {
			return err
		}
		return tx.Sandboxes.MoveWith(ctx, core.Paused, &sb.Edit, c.Processes...)
	})
}

// ImportSnapshot makes a snapshot of an export. Its source is a sandbox that was deleted at once.
func (s *Service) ImportSnapshot(ctx context.Context, actor core.Actor, spec ImportSpec, file io.Reader) (core.Snapshot, error) {
	var imported core.Snapshot
	err := s.importFile(ctx, actor, spec, file, func(ctx context.Context, c checked) (err error) {
		imported, err = s.addSnapshot(ctx, c)
		return err
	})
	return imported, err
}

func (s *Service) addSnapshot(ctx context.Context, c checked) (core.Snapshot, error) {
	// The source is stored as a delete would leave it: without variables, metadata, bindings or addresses.
	source := &core.Draft{Edit: c.draft.Edit}
	source.Status = core.Deleted
	source.Env = nil
	source.Metadata = nil
	if err := s.db.Sandboxes.Add(ctx, source); err != nil {
		return core.Snapshot{}, err
	}

	taken := snapshot.SettingsOf(c.draft.Sandbox)
	taken.ID = uuid.NewString()
	taken.Name = c.Name
	taken.Processes = c.Processes
	taken.CreatedAt = s.clock.Now()
	source.Record(core.DidImport, "snapshot_id", taken.ID, "name", taken.Name, "unbound", c.unbound())
	err := s.snapshots.Add(ctx, &source.Edit, taken, func(image string, taken *core.Snapshot) (core.NetworkState, error) {
		taken.Bytes = c.image.Bytes
		taken.Unanswered = c.image.Unanswered
		return c.draft.NetworkState, s.putImage(image, c.image)
	})
	if err != nil {
		return core.Snapshot{}, err
	}
	return s.db.Snapshots.Get(ctx, source.TeamID, taken.ID)
}

// putImage moves an image from its stage into the store.
func (s *Service) putImage(name string, image store.Image) error {
	return s.files.Put(store.Images, name, func(dir string) error { return os.Rename(image.Dir, dir) })
}

// importFile waits for the team's turn, reads and checks an export, and has keep store it.
// Once the whole file has been read, the import goes on if its caller gives up.
func (s *Service) importFile(
	ctx context.Context, actor core.Actor, spec ImportSpec, file io.Reader, keep func(context.Context, checked) error,
) error {
	if err := actor.Require(core.Member); err != nil {
		return err
	}
	// This cleans the name in place.
	naming := core.SnapshotSpec{Name: spec.Name}
	if err := naming.Clean(); err != nil {
		return err
	}
	if err := confine.CheckImport(actor); err != nil {
		return err
	}
	unlock, err := s.importing.Acquire(ctx, actor.TeamID)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.quotas.CheckDisk(ctx, actor.TeamID); err != nil {
		return err
	}
	reader, err := archive.NewReader(file, archive.Export, s.checkRoom)
	if err != nil {
		return err
	}
	defer reader.Close()
	stage, err := s.files.NewStage()
	if err != nil {
		return err
	}
	defer stage.Close()

	var c checked
	c.portable, err = extractPortable(ctx, reader, filepath.Join(stage.Dir, portableFile))
	if err != nil {
		return err
	}
	if spec.Name != nil {
		c.Name = *spec.Name
	}
	// The settings are checked before the image is read, so that a refusal does not wait for the whole upload.
	c.draft, err = s.draftOf(ctx, actor, c.portable, spec.Secrets)
	if err != nil {
		return err
	}
	c.image, err = extractImage(ctx, reader, stage.Path(store.Images, ""), c.Size)
	if err != nil {
		return err
	}
	return keep(context.WithoutCancel(ctx), c)
}

// checkRoom holds no claim, since a stalled upload would keep that, and a drain would wait for it.
// The reader asks in steps that are far smaller than the store's headroom.
func (s *Service) checkRoom(ctx context.Context, bytes int64) error {
	release, err := s.host.AdmitBytes(ctx, bytes)
	if err != nil {
		return err
	}
	release()
	return nil
}

// draftOf returns a new sandbox with an export's settings, and the secrets that the caller names for its variables.
// Its previews are private, whatever the export says.
func (s *Service) draftOf(ctx context.Context, actor core.Actor, p portable, secretNames map[string]string) (*core.Draft, error) {
	fits, err := s.quotas.CouldEverRun(ctx, actor.TeamID, p.Size)
	if err != nil {
		return nil, err
	}
	if !fits {
		return nil, core.Errorf(core.TooManySandboxes,
			"a sandbox with %s is over the team's whole quota; ask the host's operator for more", p.Size)
	}
	sb := s.sandboxes.NewDraft(actor, "imported")
	sb.Name = cmp.Or(p.Name, sb.Name)
	sb.Metadata = p.Metadata
	sb.Size = p.Size
	sb.Timers = p.Timers
	sb.Network = core.Network(p.Network)
	sb.PreviewAccess = core.PrivateAccess
	sb.Origin = p.Origin
	sb.Agent = p.Agent
	sb.Conversation = p.Conversation
	sb.NetworkState = core.NetworkState{Book: p.Book}
	maps.Copy(sb.Env, p.Env)
	if err := s.policies.Equip(ctx, sb, core.SandboxSpec{Secrets: secretNames}); err != nil {
		return nil, err
	}
	return sb, adoptStandIns(sb.NetworkState.Bindings, p.StandIns)
}

// adoptStandIns gives an import's bindings the stand-ins that its processes hold, by variable.
func adoptStandIns(bindings []core.Binding, held map[string]string) error {
	for i, binding := range bindings {
		standIn := held[binding.EnvKey]
		heldMode := secrets.ModeOfStandIn(standIn)
		mode := secrets.ModeOf(binding.Secret)
		if heldMode != "" && mode != "" && heldMode != mode {
			return core.Errorf(core.Conflict,
				"the export's programs take %s for a %s key, and %s is a %s key; name a %[2]s key, or import without one",
				binding.EnvKey, heldMode, binding.Secret.Name, mode)
		}
		// The gateway must be able to tell each stand-in from the others.
		taken := slices.ContainsFunc(bindings, func(other core.Binding) bool { return secrets.SelectAlike(other, standIn) })
		if !taken {
			bindings[i] = secrets.Adopt(binding, standIn)
		}
	}
	return nil
}
