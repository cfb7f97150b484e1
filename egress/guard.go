package egress

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// notPublic is the IPv4 space that leads into the host's own networks, or nowhere.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"), // carriers' NAT, tailnets, and one cloud's metadata
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.168.0.0/16"),
	synthetic,
	netip.MustParsePrefix("224.0.0.0/3"),
}

// guard keeps every sandbox, whatever its rules, from the addresses that the operator has not opened.
type guard struct{ opened []netip.Prefix }

func within(blocks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(blocks, func(block netip.Prefix) bool { return block.Contains(addr) })
}

func (g guard) closes(addr netip.Addr) bool {
	return !within(g.opened, addr) && (!addr.Is4() || within(notPublic, addr) || isOwn(addr))
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// tunnelled are Teredo and 6to4, which lead to any IPv4 address.
	tunnelled = []netip.Prefix{netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16")}
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
)

// closesIPv6 is closes for an address that only a proxy could dial. One that ends in an IPv4 address is judged as that.
func (g guard) closesIPv6(addr netip.Addr) bool {
	if addr.Is4In6() || nat64.Contains(addr) {
		return g.closes(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return !globalIPv6.Contains(addr) || within(tunnelled, addr) || isOwn(addr)
}

// isOwn asks the kernel each time, because a host's addresses come and go. It sends nothing.
func isOwn(addr netip.Addr) bool {
	routes, err := netlink.RouteGet(addr.AsSlice())
	if err != nil {
		// With no route the dial fails by itself, and a kernel without IPv6 has no such address. Other failures prove nothing.
		lacksIPv6 := addr.Is6() && errors.Is(err, unix.EOPNOTSUPP)
		return !lacksIPv6 && !errors.Is(err, unix.ENETUNREACH) && !errors.Is(err, unix.EHOSTUNREACH)
	}
	return slices.ContainsFunc(routes, func(route netlink.Route) bool { return route.Type == unix.RTN_LOCAL })
}
