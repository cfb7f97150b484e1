package vm_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"emberbox/core"
	"emberbox/vm"
)

// expectSlowed runs five seconds' worth of work. A limiter may let one second's through at once, and a busy host only adds time.
func expectSlowed(t *testing.T, what string, work func()) {
	t.Helper()
	began := time.Now()
	work()
	if took := time.Since(began); took < 3500*time.Millisecond {
		t.Errorf("%s took only %v", what, took)
	}
}

func TestRatesHoldForAdoptedAndRestoredMachines(t *testing.T) {
	old := fresh(t)
	// An earlier release's cgroups were open to swap.
	for path := range old.swapSettings() {
		open := map[string]string{"memory.swap.max": "max", "memory.swappiness": "60", "memory.memsw.limit_in_bytes": "-1"}
		must(t, os.WriteFile(path, []byte(open[filepath.Base(path)]), 0))
	}
	t.Cleanup(func() { host.Rates = vm.DefaultRates })
	host.Rates = vm.Rates{DiskOperations: 100, NetworkBytes: core.MiB}
	restartHost(t)
	adopted := own(t, host.Machine(old.ID))
	adopted.expectNoSwap()
	expectSlowed(t, "500 reads", func() { adopted.sh("dd if=/dev/vda of=/dev/null iflag=direct bs=4k count=500") })
	expectSlowed(t, "an upload of 5 MiB", func() {
		_, err := adopted.Guest.Write(t.Context(), "/workspace/upload", nil, strings.NewReader(strings.Repeat("x", 5*core.MiB)))
		must(t, err)
	})

	// The image was saved with no limit on the disk's bytes.
	image := adopted.snapshot()
	host.Rates = vm.Rates{DiskBytes: 4 * core.MiB, NetworkBytes: core.MiB}
	restored := restore(t, image)
	expectSlowed(t, "writing 20 MiB", func() { restored.sh("dd if=/dev/zero of=/workspace/data oflag=direct bs=256k count=80") })
	expectSlowed(t, "a download of 5 MiB", func() {
		file, err := restored.Guest.Open(t.Context(), "/workspace/upload")
		must(t, err)
		defer file.Close()
		_, err = io.CopyN(io.Discard, file, 5*core.MiB)
		must(t, err)
	})
}
