package agent

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// reaper is the only caller of wait: as PID 1 the agent inherits every orphan,
// and a second waiter would steal exit codes.
type reaper struct {
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
}

func startReaper() *reaper {
	r := &reaper{waiting: map[int]chan<- syscall.WaitStatus{}}
	// Catching every signal keeps `kill 1` from ending the VM. Ignoring them
	// would too, but commands would inherit that.
	signal.Notify(make(chan os.Signal, 1))
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	go func() {
		for range exited {
			r.reap()
		}
	}()
	return r
}

func (r *reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if waiter, ok := r.waiting[pid]; ok {
			waiter <- status
			delete(r.waiting, pid)
		}
	}
}

// start runs a program and returns where its exit status will arrive.
func (r *reaper) start(program string, argv []string, attr *syscall.ProcAttr) (int, <-chan syscall.WaitStatus, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := syscall.ForkExec(program, argv, attr)
	if err != nil {
		return 0, nil, err
	}
	status := make(chan syscall.WaitStatus, 1)
	r.waiting[pid] = status
	return pid, status, nil
}
