package template

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"emberbox/agents"
	"emberbox/core"
	"emberbox/internal/keyed"
	"emberbox/template/recipe"
	"emberbox/vm"
	"emberbox/vm/store"
)

// packages are the agents' programs on this host.
type packages struct {
	host        *vm.Host
	booter      *booter
	baseDisk    string
	npmRegistry string
	fetching    keyed.Locks // by package
}

// fetch returns the path of an agent's package, and gets it in a VM of its own if the host lacks it.
//
// Teams share the package: nothing of theirs is in that VM, and the package's digest is pinned. For the same reasons
// that VM is not under the template's rules, though its traffic is logged with the build's.
func (p *packages) fetch(ctx context.Context, pkg agents.Package, buildID string, log *buildLog) (string, error) {
	name := fmt.Sprintf("%.12x", sha256.Sum256([]byte(pkg.Integrity)))
	path := p.host.Store.Path(store.Packages, name)
	unlock, err := p.fetching.Acquire(ctx, name)
	if err != nil {
		return "", err
	}
	defer unlock()
	if p.host.Store.Touch(store.Packages, name) {
		return path, nil
	}
	log.Say("Fetching %s with npm, once for this server", pkg.Spec)
	release, err := p.host.AdmitBytes(ctx, recipe.MaxPackageBytes)
	if err != nil {
		return "", err
	}
	defer release()

	spec := bootSpec{disk: p.baseDisk, size: core.DefaultSize, buildID: buildID}
	err = p.booter.inWorkshop(ctx, spec, core.Defaults{}, log, func(w *recipe.Workshop, _ string) error {
		download := func(file *os.File) error { return w.Fetch(ctx, pkg, p.npmRegistry, file) }
		return p.host.Store.Put(store.Packages, name, func(path string) error {
			return store.Create(path, store.ReadOnly, download)
		})
	})
	return path, err
}
