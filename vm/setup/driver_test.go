package setup

import (
	"errors"
	"strings"
	"testing"
)

func TestChoiceOfDriver(t *testing.T) {
	none, usable, broken := kvm{}, kvm{cpu: true}, kvm{cpu: true, device: errors.New("/dev/kvm is missing")}
	for _, c := range []struct {
		host                  kvm
		asked, recorded, want string
		cure                  string
	}{
		{host: usable, asked: "auto", want: "firecracker"},
		{host: none, asked: "auto", want: "qemu"},
		{host: broken, asked: "auto", cure: "modprobe"},
		{host: usable, asked: "auto", recorded: "qemu", want: "qemu"},
		{host: none, asked: "auto", recorded: "firecracker", cure: "--driver qemu"},
		{host: broken, asked: " QEMU", recorded: "firecracker", want: "qemu"},
		{host: usable, asked: "firecracker", recorded: "qemu", want: "firecracker"},
		{host: none, asked: "firecracker", cure: "virtualisation"},
	} {
		got, err := c.host.choose(c.asked, c.recorded)
		if got != c.want || err != nil && !strings.Contains(err.Error(), c.cure) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
