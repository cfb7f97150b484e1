package egress

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/internal/hostname"
)

const (
	dnsPort = 53
	// syntheticTTL is short, so that a guest asks again soon after its rules change.
	syntheticTTL = 5
)

// usualResolvers are those that Superserve's clients allow so that names resolve.
var usualResolvers = []netip.Addr{netip.AddrFrom4([4]byte{1, 1, 1, 1}), netip.AddrFrom4([4]byte{8, 8, 8, 8})}

// judgeLookup takes a rule that opens a resolver for leave to resolve. Nothing is ever sent to that resolver itself.
func (e *Egress) judgeLookup(set *rules.Set, name string) rules.Decision {
	decision := set.Lookup(name, usualResolvers...)
	if !decision.Allowed && !set.HasNames() {
		for _, server := range e.resolver.servers() {
			if other := set.Lookup(name, server.Addr()); other.Allowed && server.Addr().Is4() {
				return other
			}
		}
	}
	return decision
}

func (g *Gateway) serveDatagrams() {
	socket, buffer := g.outlet.Datagrams(), make([]byte, ednsSize)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		question := new(dns.Msg)
		if err != nil || question.Unpack(buffer[:n]) != nil || question.Response {
			continue
		}
		send := func(reply *dns.Msg) {
			size := dns.MinMsgSize
			if edns := question.IsEdns0(); edns != nil {
				size = min(int(edns.UDPSize()), ednsSize)
			}
			reply.Truncate(size)
			if packed, err := reply.Pack(); err == nil {
				_, _ = socket.WriteToUDPAddrPort(packed, from) // the guest asks again
			}
		}
		if !g.lookups.TryAcquire(1) {
			g.record(core.NetworkEvent{Kind: core.Lookup, Verdict: core.Blocked, MatchRule: overLimit})
			send(new(dns.Msg).SetRcode(question, dns.RcodeServerFailure))
			continue
		}
		g.working.Go(func() {
			defer g.lookups.Release(1)
			send(g.answer(question))
		})
	}
}

func (g *Gateway) serveQuestions(socket net.Conn) {
	conn := dns.Conn{Conn: socket}
	for {
		_ = socket.SetDeadline(time.Now().Add(time.Minute))
		question, err := conn.ReadMsg()
		if err != nil || conn.WriteMsg(g.answer(question)) != nil {
			return
		}
	}
}

// answeredHere are the types that would lead a client to IPv6, to QUIC or to a hidden server name.
var answeredHere = []uint16{dns.TypeAAAA, dns.TypeHTTPS, dns.TypeSVCB}

func (g *Gateway) answer(question *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(question)
	reply.RecursionAvailable, reply.Compress = true, true
	if question.IsEdns0() != nil {
		reply.SetEdns0(ednsSize, false)
	}
	if question.Opcode != dns.OpcodeQuery || len(question.Question) != 1 || question.Question[0].Qclass != dns.ClassINET {
		reply.Rcode = dns.RcodeNotImplemented
		return reply
	}
	asked, p := question.Question[0], g.policy.Load()
	name := hostname.Clean(asked.Name)
	decision := g.judgeLookup(p.rules, name)
	event := core.NetworkEvent{Kind: core.Lookup, Host: cmp.Or(name, asked.Name), RecordType: dns.Type(asked.Qtype).String(), Verdict: core.Allowed, MatchRule: decision.Kind, Rule: decision.Rule}
	switch {
	case !decision.Allowed:
		// Resolvers try again after a refusal, and package managers for minutes. They believe this.
		reply.Rcode, event.Verdict = dns.RcodeNameError, core.Blocked
		if edns := reply.IsEdns0(); edns != nil {
			edns.Option = append(edns.Option, &dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeBlocked, ExtraText: "not allowed by the sandbox's egress rules"})
		}
	case name == "":
		reply.Rcode, event.Verdict, event.ErrorCode = dns.RcodeNameError, core.Unreachable, "no_such_name"
	case slices.Contains(answeredHere, asked.Qtype):
		return reply
	case g.resolve(reply, name, p.rules.HasNames()) != nil:
		reply.Rcode, reply.Answer, event.Verdict, event.ErrorCode = dns.RcodeServerFailure, nil, core.Unreachable, "resolver_failed"
	case reply.Rcode == dns.RcodeNameError:
		event.Verdict, event.ErrorCode = core.Unreachable, "no_such_name"
	}
	g.record(event)
	return reply
}

// resolve fills in a reply from the real resolver. With hideAddresses, a name's own gives way to a synthetic one.
func (g *Gateway) resolve(reply *dns.Msg, name string, hideAddresses bool) error {
	asked := reply.Question[0]
	answer, err := g.resolver.ask(g.ctx, name, asked.Qtype)
	if err != nil {
		return err
	}
	reply.Rcode, reply.Answer, reply.Ns = answer.Rcode, answer.Answer, answer.Ns
	addrs := addressesIn(answer)
	// Some networks' own resolvers answer from the synthetic range.
	if addrs == nil || !hideAddresses && !slices.ContainsFunc(addrs, synthetic.Contains) {
		g.book.noteReal(name, addrs)
		return nil
	}
	addr, err := g.book.addressOf(g.ctx, name)
	header := dns.RR_Header{Name: asked.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: syntheticTTL}
	reply.Answer, reply.Ns = []dns.RR{&dns.A{Hdr: header, A: addr.AsSlice()}}, nil
	return err
}
