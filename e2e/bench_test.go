package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/internal/testenv"
	"emberbox/vm"
	"emberbox/vm/guest"
	"emberbox/vm/setup"
	"emberbox/vm/store"
)

// bare is a driver and a store with nothing above them.
type bare struct {
	*vm.Host
	b *testing.B
}

const bareImage = "booted"

func newBare(b *testing.B) bare {
	options, err := testenv.Options(filepath.Join(b.TempDir(), "bare"))
	must(b, err)
	install, err := setup.Open(b.Context(), options)
	must(b, err)
	b.Cleanup(func() { must(b, install.Close()) })
	d, id := bare{install.Host, b}, uuid.NewString()
	must(b, d.Store.Ensure(b.Context(), 2*core.DefaultSize.MemoryBytes()), d.PlaceDisk(id, install.BaseDisk))
	machine, err := d.Boot(b.Context(), id, core.DefaultSize)
	must(b, err)
	must(b, machine.Wake(b.Context(), 0))
	d.answer(machine)
	must(b, machine.Suspend(b.Context(), bareImage), machine.Stop())
	return d
}

func (d bare) answer(machine *vm.Machine) {
	command := guest.NewCommand(core.Command{Argv: []string{"/bin/sh", "-c", "echo hi"}})
	_, err := machine.Guest.Run(d.b.Context(), command, func(core.Stream, []byte) error { return nil })
	must(d.b, err)
}

// restore times the least that gives an answer: no database, no HTTP and no wake step.
func (d bare) restore() time.Duration {
	start := time.Now()
	machine, err := d.Restore(d.b.Context(), uuid.NewString(), bareImage)
	must(d.b, err)
	must(d.b, machine.Thaw(d.b.Context()))
	d.answer(machine)
	took := time.Since(start)
	must(d.b, machine.Stop(), d.Store.Remove(store.Disks, machine.ID))
	return took
}

// BenchmarkFirstCommand times each way to start a sandbox of the default size, through
// the API and to the end of its first command, in turns with the bare driver. It reports medians.
func BenchmarkFirstCommand(b *testing.B) {
	s := shared(b)
	driver := newBare(b)
	for _, way := range []string{"create", "resume", "fork-snapshot", "fork-running"} {
		b.Run(way, func(b *testing.B) {
			c := s.client(b)
			create := func() box { return c.own(as[box](c.call("POST", "/sandboxes", nil).is(201))) }
			source := create()
			source.sh("true")
			taken := source.snapshot(nil)
			start := map[string]func() box{
				"create":        create,
				"resume":        func() box { source.resume(); return source },
				"fork-snapshot": func() box { return c.forkOf(taken.path(), 1)[0] },
				"fork-running":  func() box { return source.fork(1)[0] },
			}[way]

			var bareTimes, apiTimes []time.Duration
			for b.Loop() {
				if way == "resume" {
					source.pause()
				}
				bareTimes = append(bareTimes, driver.restore())
				began := time.Now()
				started := start()
				started.expect("echo hi", "hi")
				if apiTimes = append(apiTimes, time.Since(began)); way != "resume" {
					started.remove()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMS(apiTimes), "api-ms")
			b.ReportMetric(medianMS(bareTimes), "bare-ms")
			b.ReportMetric(medianMS(apiTimes)/medianMS(bareTimes), "ratio")
		})
	}
}

func medianMS(times []time.Duration) float64 { return testenv.QuantileMS(times, 0.5) }
