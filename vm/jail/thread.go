package jail

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// onSpareThread runs f on a thread that ends with it, so f may change the thread beyond repair.
func onSpareThread(f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			result <- f()
			return
		}
		// The first thread never ends, and /proc/self describes it. Holding it makes the next try get another.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(f)
	}()
	return <-result
}
