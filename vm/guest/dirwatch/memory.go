package dirwatch

import (
	"sync/atomic"

	"emberbox/core"
)

const (
	// maxMemory bounds what all watches keep together, because a guest is lost if its agent runs out of memory.
	maxMemory = 24 * core.MiB
	// overhead is about what a change or a directory takes beside its path.
	overhead = 64
)

var memoryInUse atomic.Int64

// allowance is the part of that memory which one watch uses for one purpose.
type allowance struct{ used int64 }

// take counts a path, unless there is no room for it.
func (a *allowance) take(path string) bool {
	size := int64(len(path) + overhead)
	if memoryInUse.Add(size) > maxMemory {
		memoryInUse.Add(-size)
		return false
	}
	a.used += size
	return true
}

func (a *allowance) release(path string) {
	size := int64(len(path) + overhead)
	a.used -= size
	memoryInUse.Add(-size)
}

func (a *allowance) releaseAll() {
	memoryInUse.Add(-a.used)
	a.used = 0
}
