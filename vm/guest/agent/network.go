package agent

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"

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
