package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"
)

func TestSandboxesOutliveTheServer(t *testing.T) {
	s := shared(t)
	c := s.client(t)
	running, paused, lost := c.create(object{"env_vars": object{"A": "kept"}}), c.create(nil), c.create(nil)
	for _, b := range []box{running, paused, lost} {
		b.sh("echo memory >/dev/shm/note")
		b.call("POST", files("/workspace/note"), "disk").is(200)
	}
	paused.pause()
	socket := running.connect("echo started; exec tail -f /dev/null")
	socket.next()
	key := s.config(t).APIKey

	second, err := s.command("serve", "--listen", "127.0.0.1:0").CombinedOutput()
	if err == nil || !strings.Contains(string(second), "another emberbox is using") {
		t.Errorf("a second server gave %v: %s", err, second)
	}
	must(t, s.process.Signal(syscall.SIGTERM))
	if r := socket.rest(); r.Code != "sandbox_interrupted" {
		t.Errorf("the command's reader got %+v", r)
	}
	socket.conn.Close()
	if <-s.exited; s.exitErr != nil || !strings.Contains(s.log.String(), "Sandboxes still running: 2") {
		t.Error("the server did not say that sandboxes run on")
	}
	s.start(t)
	s.kill()
	must(t, syscall.Kill(s.vmmPID(t, lost.ID), syscall.SIGKILL))
	stranger := uuid.NewString()
	must(t, os.WriteFile(s.storePath("disks", stranger), []byte("somebody's work"), 0o600))
	s.start(t)

	running.expect("cat /dev/shm/note; echo $A; pgrep -cx tail", "memory\nkept\n1")
	running.fork(1)[0].expect("cat /dev/shm/note", "memory")
	paused.resume()
	paused.expect("cat /dev/shm/note", "memory")
	eventually(t, "the lost one has booted", func() bool { return lost.get().Status == "active" })
	lost.hasOnlyItsDisk(1, "server was down")
	if aside, _ := filepath.Glob(s.storePath("set-aside", "*"+stranger)); len(aside) != 1 {
		t.Error("a disk that the database does not know was not set aside")
	}
	if s.config(t).APIKey != key {
		t.Error("the operator's key changed")
	}
}

func (b box) hasOnlyItsDisk(boots int, reason string) {
	b.t.Helper()
	b.expect("ls /dev/shm; cat /workspace/note", "disk")
	if now := b.get(); now.DiskBoots != boots || !strings.Contains(now.LastError, reason) {
		b.t.Errorf("it reports %d boots and %q", now.DiskBoots, now.LastError)
	}
}

func TestSandboxBootsFromItsDiskWhenItsMemoryIsLost(t *testing.T) {
	s := shared(t)
	b := s.client(t).create(nil)
	b.sh("touch /dev/shm/note; printf disk >/workspace/note")
	b.pause()
	must(t, os.Truncate(s.pauseImage(t, b.ID)+"/memory", 4096))
	b.fork(1)[0].hasOnlyItsDisk(1, "damaged")
	b.resume()
	b.hasOnlyItsDisk(1, "damaged")
	if aside, _ := filepath.Glob(s.storePath("set-aside", "*pause-"+b.ID+"*")); len(aside) != 1 {
		t.Error("the damaged image was not kept")
	}

	// What was written after a resume must not be rewound by a later crash.
	b.pause()
	b.resume()
	b.call("POST", files("/workspace/later"), "later").is(200)
	socket := b.connect("echo x >>/workspace/starts; sync; touch /dev/shm/note; echo started; sleep 999")
	socket.next()
	must(t, syscall.Kill(s.vmmPID(t, b.ID), syscall.SIGKILL))
	if r := socket.rest(); r.Code != "sandbox_interrupted" || !strings.Contains(r.Error, "lost its memory") {
		t.Errorf("the command's reader got %+v", r)
	}
	b.call("POST", b.path("/activate"), nil).is(200)
	b.hasOnlyItsDisk(2, "VM ended")
	b.expect("cat /workspace/starts /workspace/later", "x\nlater")
}
