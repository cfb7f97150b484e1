// Package internet stands in for the internet in tests: a resolver, a certificate
// authority, and a network namespace one hop away in which every Hosts address is local.
package internet

import (
	"errors"
	"net"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// All of these are documentation addresses.
const (
	Hosts = "203.0.113.0/24"
	// Own is the address of the tests' own namespace.
	Own = "192.0.2.254"
	far = "192.0.2.1"
)

// Far is a network namespace other than the tests' own.
type Far struct{ handle netns.NsHandle }

// Connect makes the test hosts' namespace, and the route to it. The caller must be in a namespace of the tests' own.
func Connect() (Far, error) {
	f, err := newNamespace()
	if err != nil {
		return f, err
	}
	if err := netlink.LinkAdd(f.cable("uplink", "downlink")); err != nil {
		return f, err
	}
	if err := raise("uplink", Own+"/24"); err != nil {
		return f, err
	}
	err = f.Do(func() error {
		if err := raise("downlink", far+"/24"); err != nil {
			return err
		}
		return raise("lo", Hosts)
	})
	if err != nil {
		return f, err
	}
	return f, routeHostsVia(far)
}

func newNamespace() (f Far, err error) {
	err = onThread(func() (err error) {
		f.handle, err = netns.New()
		return err
	})
	return f, err
}

// cable describes a pair of devices, with one end in the caller's namespace and the other in f.
func (f Far) cable(nearEnd, farEnd string) *netlink.Veth {
	return &netlink.Veth{
		LinkAttrs:     netlink.LinkAttrs{Name: nearEnd, TxQLen: -1},
		PeerName:      farEnd,
		PeerNamespace: netlink.NsFd(f.handle),
	}
}

func routeHostsVia(gateway string) error {
	hosts, err := netlink.ParseIPNet(Hosts)
	if err != nil {
		return err
	}
	return netlink.RouteAdd(&netlink.Route{Dst: hosts, Gw: net.ParseIP(gateway)})
}

// Of returns the namespace that a process is in.
func Of(pid int) (Far, error) {
	handle, err := netns.GetFromPid(pid)
	return Far{handle}, err
}

// Close lets go of the namespace.
func (f Far) Close() { f.handle.Close() }

// raise gives a device an address, and brings it up.
func raise(name, address string) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	addr, err := netlink.ParseAddr(address)
	if err != nil {
		return err
	}
	if err := netlink.AddrAdd(link, addr); err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}

// Do runs do in the far namespace, where the sockets and processes that it makes stay.
func (f Far) Do(do func() error) error {
	return onThread(func() error {
		if err := netns.Set(f.handle); err != nil {
			return err
		}
		return do()
	})
}

// onThread runs do on a thread that it may move to another namespace.
func onThread(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	if err != nil {
		return err
	}
	defer home.Close()
	err = do()
	return errors.Join(err, netns.Set(home))
}

// AddAddress gives the far namespace an address outside Hosts, to which the tests' own namespace has no route.
func (f Far) AddAddress(address string) (remove func() error, err error) {
	addr, err := netlink.ParseAddr(address)
	if err != nil {
		return nil, err
	}
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}
	remove = func() error { return f.Do(func() error { return netlink.AddrDel(loopback, addr) }) }
	return remove, f.Do(func() error { return netlink.AddrAdd(loopback, addr) })
}

// Listen listens for TCP on a far address.
func (f Far) Listen(address string) (listener net.Listener, err error) {
	err = f.Do(func() (err error) {
		listener, err = net.Listen("tcp4", address)
		return err
	})
	return listener, err
}
