package agent

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"emberbox/vm/guest/execwatch"
	"emberbox/vm/guest/smallfile"
	"emberbox/vm/guest/trust"
	"emberbox/vm/guest/wire"
)

// WatcherName is the name under which the agent runs its own program a second time, to call RunWatcher.
const WatcherName = "emberbox-trust"

const (
	// watcherStartLimit is how long a boot waits for the watcher.
	watcherStartLimit = 30 * time.Second
	// watcherRest keeps a watcher that cannot run from taking the CPU.
	watcherRest = 5 * time.Second
)

// publicAuthorities are read at boot, while the initramfs is still in reach.
var publicAuthorities []byte

func readPublicAuthorities() (err error) {
	publicAuthorities, err = os.ReadFile("/" + wire.PublicAuthoritiesFile)
	return err
}

func system() trust.System {
	return trust.System{Root: "/", Env: defaults.Env, Public: publicAuthorities}
}

// takeNSS receives the authorities again, in the form that Chromium reads.
func (a *agent) takeNSS(c *call) error {
	database, err := io.ReadAll(io.LimitReader(c.Data(), smallfile.MaxSize))
	if err != nil {
		return err
	}
	if err := system().InstallNSS(database); err != nil {
		return err
	}
	a.mu.Lock()
	a.hasNSS = true
	a.mu.Unlock()
	return c.reply(nil)
}

// RunWatcher prepares programs' own stores of authorities as those programs start. It returns only when it cannot.
// It closes its standard output once it is watching.
func RunWatcher() error {
	_ = os.WriteFile("/proc/self/comm", []byte(WatcherName), 0) // or ps would call it "exe"
	watcher, err := execwatch.New("/", trust.Hooks())
	if err != nil {
		return err
	}
	os.Stdout.Close()
	return watcher.Serve()
}

// keepWatcher runs the watcher, and runs it again whenever it ends, as it does at `kill -9 -1`.
// It returns when the first one is watching.
func keepWatcher(children *reaper) {
	watching := make(chan struct{}, 1)
	go func() {
		for {
			if err := superviseWatcher(children, watching); err != nil {
				log.Printf("%s: %v", WatcherName, err)
				time.Sleep(watcherRest)
			}
		}
	}()
	select {
	case <-watching:
	case <-time.After(watcherStartLimit):
	}
}

// superviseWatcher runs the watcher once. It is no error if somebody kills it.
func superviseWatcher(children *reaper, watching chan<- struct{}) error {
	output, childOutput, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	files := []uintptr{uintptr(devices.null), childOutput.Fd(), os.Stderr.Fd()}
	attr := &syscall.ProcAttr{Dir: "/", Files: files}
	pid, ended, err := children.start("/proc/self/exe", []string{WatcherName}, attr)
	childOutput.Close()
	if err != nil {
		return err
	}
	go keepAwake(pid)
	_, _ = io.Copy(io.Discard, output)
	select {
	case watching <- struct{}{}:
	default:
	}
	if status := <-ended; status.Exited() {
		return fmt.Errorf("exited with code %d", status.ExitStatus())
	}
	return nil
}

// keepAwake undoes every SIGSTOP until a child ends. No new program could start while the watcher was stopped.
func keepAwake(pid int) {
	for {
		// This waits only for stops, so it takes no exit from the reaper.
		err := unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WSTOPPED, nil)
		if err == nil {
			_ = unix.Kill(pid, unix.SIGCONT)
		} else if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
