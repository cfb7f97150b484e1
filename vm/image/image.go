// Package image builds what guests start from: the kernel, the initramfs with the
// guest agent, and the base template's disk.
//
// Builds go into a directory of assets, and need the network once. Install then
// brings them into the store, and works offline.
package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"emberbox/core"
	"emberbox/vm/store"
	"emberbox/vm/tool"
)

// The assets' directories. A number rises when its recipe changes, so that upgrades rebuild it.
const (
	kernelAsset = "kernel-1"
	baseAsset   = "base-4"
	// idFile tells one build of an asset from another, whose packages may be newer.
	idFile = "id"
)

// Assets is a directory of built and downloaded things.
type Assets struct {
	Dir string
	// Mirror is a Debian mirror's URL. If empty, the host's own is used where it
	// has one, and otherwise Debian's default.
	Mirror string
	// Progress takes a running account for a person to read.
	Progress io.Writer
}

// Has reports whether an asset is complete.
func (a Assets) Has(name string) bool {
	_, err := os.Stat(a.Path(name, idFile))
	return err == nil
}

// Path is the path of an asset's file.
func (a Assets) Path(name, file string) string { return filepath.Join(a.Dir, name, file) }

// Ensure calls build to fill an asset's directory, unless the asset is complete already.
func (a Assets) Ensure(name, doing string, build func(dir string) error) error {
	if a.Has(name) {
		return nil
	}
	fmt.Fprintf(a.Progress, "==> %s\n", doing)
	draft := filepath.Join(a.Dir, name+".new")
	if err := removeTree(draft); err != nil {
		return err
	}
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return err
	}
	if err := build(draft); err != nil {
		return errors.Join(err, removeTree(draft))
	}
	if err := os.WriteFile(filepath.Join(draft, idFile), []byte(uuid.NewString()), 0o644); err != nil {
		return errors.Join(err, removeTree(draft))
	}
	dir, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Syncfs(int(dir.Fd())); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(a.Dir, name))
}

// Built reports whether the kernel and the base template are there.
func (a Assets) Built() bool { return a.Has(kernelAsset) && a.Has(baseAsset) }

// Build builds the kernel and the base template, where they are missing.
func (a Assets) Build(ctx context.Context) error {
	buildKernel := func(dir string) error { return a.buildKernel(ctx, dir) }
	if err := a.Ensure(kernelAsset, "Fetching the guest kernel from Debian 13", buildKernel); err != nil {
		return err
	}
	buildBase := func(dir string) error { return a.buildBase(ctx, dir) }
	doing := "Building the template " + core.BaseTemplate + " from Debian 13 (a few minutes, once)"
	return a.Ensure(baseAsset, doing, buildBase)
}

// Installed locates the assets in the store. The paths change whenever the content does.
type Installed struct {
	BootDir  string // holds store.BootFiles
	BaseDisk string
}

// Install brings the built assets and the guest agent into the store, and
// removes older ones. Images that use those have links of their own.
func (a Assets) Install(ctx context.Context, s *store.Store, agentPath string) (Installed, error) {
	agent, err := os.ReadFile(agentPath)
	if err != nil {
		return Installed{}, fmt.Errorf("read the guest agent: %w; "+
			"it belongs beside emberbox, where make build puts it", err)
	}
	kernelID, kernelErr := os.ReadFile(a.Path(kernelAsset, idFile))
	baseID, baseErr := os.ReadFile(a.Path(baseAsset, idFile))
	if err := errors.Join(kernelErr, baseErr); err != nil {
		return Installed{}, err
	}
	boot := fmt.Sprintf("boot-%.8x", sha256.Sum256(slices.Concat(kernelID, baseID, agent)))
	base := "base-" + string(baseID)
	builders := map[string]func(path string) error{
		boot: func(dir string) error { return a.assembleBoot(dir, agent) },
		base: func(path string) error { return store.Import(a.Path(baseAsset, store.DiskFile), path, store.ReadOnly) },
	}
	if err := replaceShared(ctx, s, builders); err != nil {
		return Installed{}, err
	}
	return Installed{BootDir: s.Path(store.Shared, boot), BaseDisk: s.Path(store.Shared, base)}, nil
}

// replaceShared makes the store's shared area hold exactly the names that have builders.
func replaceShared(ctx context.Context, s *store.Store, builders map[string]func(path string) error) error {
	present, err := s.Names(store.Shared)
	if err != nil {
		return err
	}
	for _, name := range present {
		if builders[name] != nil {
			continue
		}
		if err := s.Remove(store.Shared, name); err != nil {
			return err
		}
	}
	for name, build := range builders {
		if slices.Contains(present, name) {
			continue
		}
		if err := s.Ensure(ctx, core.MinSize.DiskBytes()); err != nil {
			return err
		}
		if err := s.Put(store.Shared, name, build); err != nil {
			return err
		}
	}
	return nil
}

// MakeDisk makes an ext4 disk from a tree, without mounting anything.
func MakeDisk(ctx context.Context, tree, disk string, bytes int64, options ...string) error {
	args := append([]string{"-q", "-F", "-b", "4096", "-m", "0", "-E", "root_owner=0:0", "-d", tree}, options...)
	_, err := tool.MkfsExt4.Run(ctx, append(args, disk, fmt.Sprintf("%dk", bytes>>10))...)
	return err
}
