package agent

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"emberbox/vm/guest/wire"
)

func configureNetwork() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return fmt.Errorf("find lo: %w", err)
	}
	link, err := netlink.LinkByName("eth0")
	if err != nil {
		return fmt.Errorf("find eth0: %w", err)
	}
	address, err := netlink.ParseAddr(wire.GuestAddr.String())
	if err != nil {
		return err
	}
	gateway := wire.GatewayAddr.Addr().AsSlice()
	index := link.Attrs().Index
	return errors.Join(
		netlink.LinkSetUp(loopback),
		netlink.AddrAdd(link, address),
		netlink.LinkSetUp(link),
		netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: gateway}),
		// A restored guest then answers its first packet without asking ARP.
		netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: gateway, HardwareAddr: wire.GatewayMAC}),
	)
}

// loadSocketModules loads what resetOutside needs. The image may have no modprobe.
func loadSocketModules() error {
	dir, err := modulesDir()
	if err != nil {
		return err
	}
	return loadModules(dir+"/kernel/net/ipv4/inet_diag.ko.xz", dir+"/kernel/net/ipv4/tcp_diag.ko.xz")
}

// resetOutside fails the connections whose other ends went with the last namespace.
// A program that is only reading from one would otherwise wait for ever.
func resetOutside() error {
	const stateListen, stateTimeWait = 10, 6
	// Most wakes are of a template, where the search would be half of the work.
	if hasOnlyOwnSockets() {
		return nil
	}
	var failures error
	// An IPv6 socket can be connected to an IPv4 address.
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		sockets, err := netlink.SocketDiagTCP(family)
		failures = errors.Join(failures, err)
		for _, s := range sockets {
			own := wire.GuestAddr.Addr().AsSlice()
			if id := s.ID; s.State != stateListen && s.State != stateTimeWait && id.SourcePort != wire.Port && id.Source.Equal(own) && !id.Destination.Equal(own) {
				// It may have closed meanwhile.
				_ = netlink.SocketDestroy(&net.TCPAddr{IP: id.Source, Port: int(id.SourcePort)}, &net.TCPAddr{IP: id.Destination, Port: int(id.DestinationPort)})
			}
		}
	}
	return failures
}

// hasOnlyOwnSockets reports whether the guest's TCP sockets, of both families, are just the agent's listener and the present call.
func hasOnlyOwnSockets() bool {
	counts, _ := os.ReadFile("/proc/net/sockstat")
	return bytes.Contains(counts, []byte(" alloc 2 "))
}
