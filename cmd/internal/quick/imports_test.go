package quick

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/testenv/apitest"
	"emberbox/vm/store"
)

type forgery = apitest.Forgery

func sizeWithCPUs(count int) object {
	return object{"vcpu_count": count, "memory_mib": 256, "disk_mib": 1024}
}

// faultyExports have one fault each, by a part of the error that it must give.
var faultyExports = map[string]func(forgery){
	"malformed":             func(f forgery) { f.Process["id"] = "../../disks/" + uuid.NewString() },
	"used twice":            func(f forgery) { f.Settings["processes"] = []object{f.Process, f.Process} },
	"state that is invalid": func(f forgery) { f.Process["status"] = "exited" },
	"command is required":   func(f forgery) { f.Process["command"] = object{} },
	"number of processes":   func(f forgery) { f.Settings["processes"] = slices.Repeat([]object{{}}, 65) },
	"vcpu must be":          func(f forgery) { f.Settings["size"] = sizeWithCPUs(999) },
	"control character":     func(f forgery) { f.Settings["name"] = "a\x1b[2J" },
	"IPv6":                  func(f forgery) { f.Settings["network"] = object{"allow_out": []string{"::1"}} },
	"no agent":              func(f forgery) { f.Settings["agent"] = object{"spec": "nobody"} },
	"addresses":             func(f forgery) { f.Settings["addresses"] = object{"names": []string{"a.test"}, "next": -5} },
	"timeout_seconds":       func(f forgery) { f.Settings["timers"] = object{"timeout_seconds": -1} },
	"8 MiB":                 func(f forgery) { f.Settings["conversation"] = strings.Repeat("x", 9<<20) },
	"its disk has":          func(f forgery) { f.Lengths["image/disk"] = 1 << 40 },
	"its state has":         func(f forgery) { f.Lengths["image/state"] = core.GiB },
	"no memory":             func(f forgery) { delete(f.Lengths, "image/memory") },
	"plain path":            func(f forgery) { f.Lengths["image/../../x"] = 1 },
	"no image has":          func(f forgery) { f.Lengths["image/firecracker/jailer"] = 1 },
	"too many":              func(f forgery) { f.Lengths["image/manifest.json"] = 1 },
	"fails its checksum":    func(f forgery) { f.Lengths["image/state"] = 1 },
	"does not describe":     func(f forgery) { f.Manifest["size"] = sizeWithCPUs(32) },
}

func TestImportsThatAreRefusedLeaveNothing(t *testing.T) {
	s := start(t)
	for cause, edit := range faultyExports {
		s.Call("POST", "/sandboxes/import", apitest.Forge(t, edit)).Fails(400, "bad_request", cause)
	}
	whole := apitest.Forge(t, func(forgery) {})
	s.Call("POST", "/snapshots/import", whole[:len(whole)-9]).Fails(400, "bad_request", "cut short")
	s.Call("POST", "/snapshots/import", "PK\x03\x04").Fails(400, "bad_request", "not an Emberbox export")
	s.Call("POST", "/sandboxes/import?secret=KEY=absent", whole).Fails(400, "bad_request", "absent")
	restricted, _ := s.NewKey(object{"restricted": true})
	restricted.Call("POST", "/sandboxes/import", whole).Fails(403, "forbidden", "restricted")

	s.setQuota(object{"vcpu": 1})
	large := apitest.Forge(t, func(f forgery) { f.Settings["size"].(object)["vcpu_count"] = 2 })
	s.Call("POST", "/sandboxes/import", large).Fails(429, "too_many_sandboxes", "quota")

	for _, area := range []store.Area{store.Disks, store.Origins, store.Logs, store.Images, "tmp"} {
		if left, err := s.store.Names(area); err != nil || len(left) > 0 {
			t.Errorf("refused imports left %v in %s: %v", left, area, err)
		}
	}
}
