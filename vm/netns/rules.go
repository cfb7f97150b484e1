package netns

import (
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

const icmpPortUnreachable = 3

func isProtocol(number byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{number}}}
}

// steerGuestTraffic turns the guest's connections and DNS to the Outlet's sockets, and refuses all else.
// The lack of an uplink is what keeps traffic in; the refusal spares programs the wait.
func steerGuestTraffic() (finish func(), err error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return func() {}, err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "emberbox"})
	// With no route out, packets never reach the forward hook.
	addChain := func(kind nftables.ChainType, priority *nftables.ChainPriority, rules ...[]expr.Any) {
		chain := conn.AddChain(&nftables.Chain{Table: table, Name: string(kind), Type: kind, Hooknum: nftables.ChainHookPrerouting, Priority: priority})
		for _, rule := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
		}
	}
	isTCP, isDNS := isProtocol(unix.IPPROTO_TCP), append(isProtocol(unix.IPPROTO_UDP),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binaryutil.BigEndian.PutUint16(dnsPort)},
	)
	accept := []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
	// Only a new connection comes here, so the agent's replies do not.
	addChain(nftables.ChainTypeNAT, nftables.ChainPriorityNATDest,
		slices.Concat(isTCP, []expr.Any{&expr.Immediate{Register: 1, Data: binaryutil.BigEndian.PutUint16(outletPort)}, &expr.Redir{RegisterProtoMin: 1}}),
		slices.Concat(isDNS, []expr.Any{&expr.Redir{}}),
	)
	addChain(nftables.ChainTypeFilter, nftables.ChainPriorityFilter,
		slices.Concat(isTCP, accept), slices.Concat(isDNS, accept), []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: icmpPortUnreachable}},
	)
	if err = conn.Flush(); err != nil {
		err = fmt.Errorf("set nftables rules (the kernel needs nf_tables, nft_chain_nat, nft_redir and nft_reject_ipv4): %w", err)
	}
	// Closing this socket waits for the kernel's grace period, which a start need not.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = conn.CloseLasting()
	}()
	return func() { <-closed }, err
}
