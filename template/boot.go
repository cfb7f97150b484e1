package template

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/egress/rules"
	"emberbox/internal/jobs"
	"emberbox/secrets"
	"emberbox/template/buildsecrets"
	"emberbox/template/recipe"
	"emberbox/vm"
	"emberbox/vm/store"
)

// maxNamedRefusals bounds the refused hosts that a build's own log names. Its network log has them all.
const maxNamedRefusals = 10

// booter starts the VMs that build or warm a template, each with a gateway to the network.
type booter struct {
	db     *db.DB
	host   *vm.Host
	egress *egress.Egress
	// hostAuthorities are the host's own certificate authorities, in PEM.
	hostAuthorities string
}

// bootSpec describes one such VM.
type bootSpec struct {
	disk string // the VM gets a clone of it
	// image, if it is set, is restored, and the disk is not booted.
	image string
	size  core.Size
	// buildID is the build that the VM's traffic is logged under.
	buildID string
	network core.Network
	// bookID names the VM's address book, if that must be stored because the VM's memory will be saved.
	bookID  string
	secrets buildsecrets.Set
	// trustsHost puts the host's authorities in the guest's own store. That is only for a disk that is no template's.
	trustsHost bool
	// divert, if it is set, takes some of the VM's traffic before the gateway gets it.
	divert func(egress.Outlet) egress.Outlet
}

// bootSpecOf describes a VM that is under a build's rules.
func bootSpecOf(b core.Build, disk string, size core.Size) bootSpec {
	spec := bootSpec{disk: disk, size: size, buildID: b.ID}
	if b.Product.Network != nil {
		spec.network = *b.Product.Network
	}
	return spec
}

// boot starts a VM. Release removes it with its disk, and says in the log which hosts it was refused.
func (b *booter) boot(ctx context.Context, spec bootSpec, log *buildLog) (machine *vm.Machine, release func(), err error) {
	ruleSet, err := rules.Parse(spec.network)
	if err != nil {
		return nil, nil, err
	}
	var book core.AddressBook
	if spec.bookID != "" {
		book, err = b.db.AddressBooks.Get(ctx, spec.bookID)
		if err != nil {
			return nil, nil, err
		}
	}
	saveBook := func(ctx context.Context, book core.AddressBook) error {
		if spec.bookID == "" {
			return nil
		}
		return b.db.AddressBooks.SaveWarm(ctx, spec.bookID, book)
	}

	began := time.Now() // the network log's ids come from the real clock
	scratch := vm.Scratch{Image: spec.image, Disk: spec.disk, Size: spec.size}
	if spec.trustsHost {
		scratch.Trust = b.hostAuthorities
	}
	machine, removeMachine, err := b.host.StartScratch(ctx, scratch)
	if err != nil {
		return nil, nil, withCode(ctx, err, core.BootFailed, "the template's VM did not start")
	}
	var outlet egress.Outlet = machine.Outlet()
	if spec.divert != nil {
		outlet = spec.divert(outlet)
	}
	gateway := b.egress.NewBuildGateway(spec.buildID, outlet, book, saveBook)
	stopFollowing := spec.secrets.Follow(ctx, func(keys []secrets.Key) { gateway.Set(ruleSet, keys) })
	gateway.Start()
	return machine, func() {
		stopFollowing()
		removeMachine()
		gateway.Close()
		b.sayRefusals(context.WithoutCancel(ctx), spec.buildID, began, log)
	}, nil
}

// inWorkshop boots a VM for as long as work runs. Work also gets the path of that VM's disk.
func (b *booter) inWorkshop(
	ctx context.Context, spec bootSpec, defaults core.Defaults, log *buildLog,
	work func(w *recipe.Workshop, disk string) error,
) error {
	machine, release, err := b.boot(ctx, spec, log)
	if err != nil {
		return err
	}
	defer release()
	authorities := b.hostAuthorities + "\n" + b.host.Trust
	workshop, err := recipe.Open(ctx, machine.Guest, log, defaults, authorities)
	if err == nil {
		err = work(workshop, b.host.Store.Path(store.Disks, machine.ID))
	}
	if core.CodeOf(err) == core.StorageFull {
		return core.Errorf(core.ImageTooLarge, "the template's disk is full; give it more than %d MiB", spec.size.DiskMiB)
	}
	return err
}

// sayRefusals names, in a build's log, the hosts that the build was kept from. A step's own error seldom does.
func (b *booter) sayRefusals(ctx context.Context, buildID string, since time.Time, log *buildLog) {
	jobs.LogFailure(b.egress.Log.Flush(), "store the network log")
	refusals, err := b.db.Traffic.List(ctx, core.NetworkFilter{
		SandboxID: core.BuildTraffic + buildID,
		Verdict:   core.Blocked,
		AfterID:   since.UnixMicro(),
		Ascending: true,
		Limit:     core.MaxPageSize,
	})
	jobs.LogFailure(err, "read a build's network log", "build", buildID)
	if lines := describeRefusals(refusals); len(lines) > 0 {
		log.Say("%s", strings.Join(lines, "\n"))
	}
}

// describeRefusals returns a line for each of the first different refusals. Those of a rate limit are left out.
func describeRefusals(refusals []core.NetworkEvent) []string {
	var lines []string
	for _, refusal := range refusals {
		why := "the template's network rules do not allow it"
		switch refusal.MatchRule {
		case "internal-ip":
			why = "its address is private, and only the operator can open that, with --egress-allow-private"
		case "limit":
			continue
		}
		target := cmp.Or(refusal.Host, refusal.DstIP.String()) + refusal.Path
		line := fmt.Sprintf("Refused %q: %s", target, why)
		if len(lines) < maxNamedRefusals && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// withCode logs an internal error, and returns in its place a code and a message that the caller may see.
// Any other error is returned as it is, and so is the error of a caller who has given up.
func withCode(ctx context.Context, err error, code core.Code, message string) error {
	if core.CodeOf(err) != core.Internal || ctx.Err() != nil {
		return err
	}
	slog.Error(message, "error", err)
	return core.Errorf(code, "%s; the server's log has the cause", message)
}
