package egress

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
)

const (
	// A guest's resolver gives up after five seconds.
	questionLimit = 2 * time.Second
	ednsSize      = 1232
)

// resolver asks the operator's DNS servers, or else the host's. It uses no search list and no hosts file.
type resolver struct{ fixed []netip.AddrPort }

// servers reads the host's file each time, since it changes with the host's network.
func (r resolver) servers() (servers []netip.AddrPort) {
	if r.fixed != nil {
		return r.fixed
	}
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		for _, server := range config.Servers {
			if addr, err := netip.ParseAddr(server); err == nil {
				servers = append(servers, netip.AddrPortFrom(addr, 53))
			}
		}
	}
	return servers
}

// ask makes a new question, so that nothing of a guest's own message travels but the name and the type.
func (r resolver) ask(ctx context.Context, name string, recordType uint16) (answer *dns.Msg, err error) {
	question := new(dns.Msg).SetQuestion(dns.Fqdn(name), recordType).SetEdns0(ednsSize, false)
	servers := r.servers()
	err = errors.New("the host has no DNS server; its operator can name one with --egress-dns")
	// Each server gets two tries.
	for _, server := range slices.Concat(servers, servers) {
		answer, err = askServer(ctx, server, question)
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return answer, err
}

// askServer asks over UDP, and again over TCP if the answer did not fit. "No such name" is an answer, and no error.
func askServer(ctx context.Context, server netip.AddrPort, question *dns.Msg) (answer *dns.Msg, err error) {
	for _, network := range []string{"udp", "tcp"} {
		client := dns.Client{Net: network, Timeout: questionLimit}
		answer, _, err = client.ExchangeContext(ctx, question, server.String())
		if err != nil {
			return nil, err
		}
		if !answer.Truncated {
			break
		}
	}
	if answer.Rcode != dns.RcodeSuccess && answer.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("the DNS server answered %s", dns.RcodeToString[answer.Rcode])
	}
	return answer, nil
}

func addressesIn(answer *dns.Msg) (addrs []netip.Addr) {
	for _, record := range answer.Answer {
		if a, ok := record.(*dns.A); ok {
			addr, _ := netip.AddrFromSlice(a.A)
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs
}

var errNoAddress = errors.New("the name has no IPv4 address")

func (r resolver) addresses(ctx context.Context, name string) ([]netip.Addr, error) {
	answer, err := r.ask(ctx, name, dns.TypeA)
	if err != nil {
		return nil, err
	}
	if addrs := addressesIn(answer); addrs != nil {
		return addrs, nil
	}
	return nil, errNoAddress
}

// bothFamilies returns the addresses that a proxy might dial for a name. Behind a proxy, questions about public names
// may never be answered, so it waits briefly, and a question that fails gives no addresses.
func (r resolver) bothFamilies(ctx context.Context, name string) (ipv4, ipv6 []netip.Addr) {
	ctx, cancel := context.WithTimeout(ctx, questionLimit)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { ipv4, _ = r.addresses(ctx, name) })
	if answer, err := r.ask(ctx, name, dns.TypeAAAA); err == nil {
		for _, record := range answer.Answer {
			if aaaa, ok := record.(*dns.AAAA); ok {
				addr, _ := netip.AddrFromSlice(aaaa.AAAA)
				ipv6 = append(ipv6, addr)
			}
		}
	}
	asking.Wait()
	return ipv4, ipv6
}
