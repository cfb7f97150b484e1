package netns

import (
	"fmt"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"emberbox/vm/guest/wire"
)

const icmpPortUnreachable = 3

// refuseGuestTraffic answers everything but the agent's replies with a refusal.
// The lack of an uplink is what keeps traffic in; this spares programs the wait.
func refuseGuestTraffic() (finish func(), err error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return func() {}, err
	}
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "emberbox"})
	// With no route out, packets never reach the forward hook.
	chain := conn.AddChain(&nftables.Chain{
		Table: table, Name: "guest", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityFilter,
	})
	protocol := &expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}
	isTCP := &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{unix.IPPROTO_TCP}}
	sourcePort := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Len: 2}
	isAgent := &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binaryutil.BigEndian.PutUint16(wire.Port)}
	for _, rule := range [][]expr.Any{
		{protocol, isTCP, sourcePort, isAgent, &expr.Verdict{Kind: expr.VerdictAccept}},
		{protocol, isTCP, &expr.Reject{Type: unix.NFT_REJECT_TCP_RST}},
		{&expr.Reject{Type: unix.NFT_REJECT_ICMP_UNREACH, Code: icmpPortUnreachable}},
	} {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
	}
	if err = conn.Flush(); err != nil {
		err = fmt.Errorf("set nftables rules (the kernel needs nf_tables and nft_reject_ipv4): %w", err)
	}
	// Closing this socket waits for the kernel's grace period, which a start need not.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = conn.CloseLasting()
	}()
	return func() { <-closed }, err
}
