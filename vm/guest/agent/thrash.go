package agent

import (
	"errors"
	"log"
	"strconv"

	"golang.org/x/sys/unix"
)

// thrashTrigger fires when every command has been stalled on memory for three quarters of two seconds.
const thrashTrigger = "full 1500000 2000000\x00"

// endThrashing makes the kernel kill a memory hog that it would let crawl. As long
// as there is one page of program text to evict and read back, the kernel counts
// that as progress, and on a slow disk it can go on for minutes.
func endThrashing(limit int64) {
	trigger, err := unix.Open(commandsCgroup+"/memory.pressure", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(trigger, []byte(thrashTrigger))
	}
	parent := cgroup(commandsCgroup)
	for err == nil || errors.Is(err, unix.EINTR) {
		if _, err = unix.Poll([]unix.PollFd{{Fd: int32(trigger), Events: unix.POLLPRI}}, -1); err != nil {
			continue
		}
		const stat = commandsCgroup + "/memory.stat"
		// A stall with cache to spare is only a slow disk.
		if pinned := valueAfter(stat, "anon") + valueAfter(stat, "shmem") + valueAfter(stat, "kernel"); pinned > limit-limit/100 {
			// A limit below what cannot be reclaimed is met by killing.
			err = errors.Join(parent.limitMemory(pinned-limit/50), parent.limitMemory(limit))
		}
	}
	log.Print("watch for thrashing: ", err)
}

func (g cgroup) limitMemory(bytes int64) error {
	return g.set("memory.max", strconv.FormatInt(bytes, 10))
}
