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

// judgeLookup decides whether a name may be looked up. A rule that allows a resolver's address counts
// as permission to resolve, though nothing is ever sent to that resolver itself.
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
	socket := g.outlet.Datagrams()
	buffer := make([]byte, ednsSize)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			continue
		}
		question := new(dns.Msg)
		if err := question.Unpack(buffer[:n]); err != nil || question.Response {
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
		if err != nil {
			return
		}
		if err := conn.WriteMsg(g.answer(question)); err != nil {
			return
		}
	}
}

// answeredHere are the types that get an empty answer, because a real one would lead
// a client to IPv6, to QUIC or to a hidden server name.
var answeredHere = []uint16{dns.TypeAAAA, dns.TypeHTTPS, dns.TypeSVCB}

func (g *Gateway) answer(question *dns.Msg) *dns.Msg {
	reply := new(dns.Msg).SetReply(question)
	reply.RecursionAvailable = true
	reply.Compress = true
	if question.IsEdns0() != nil {
		reply.SetEdns0(ednsSize, false)
	}
	if question.Opcode != dns.OpcodeQuery || len(question.Question) != 1 || question.Question[0].Qclass != dns.ClassINET {
		reply.Rcode = dns.RcodeNotImplemented
		return reply
	}
	asked := question.Question[0]
	p := g.policy.Load()
	name := hostname.Clean(asked.Name)
	decision := g.judgeLookup(p.rules, name)
	event := core.NetworkEvent{
		Kind: core.Lookup, Host: cmp.Or(name, asked.Name), RecordType: dns.Type(asked.Qtype).String(),
		Verdict: core.Allowed, MatchRule: decision.Kind, Rule: decision.Rule,
	}
	switch {
	case !decision.Allowed:
		// Resolvers try again after a refusal, and package managers do for minutes. They believe "no such name".
		reply.Rcode = dns.RcodeNameError
		event.Verdict = core.Blocked
		if edns := reply.IsEdns0(); edns != nil {
			why := &dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeBlocked, ExtraText: "not allowed by the sandbox's egress rules"}
			edns.Option = append(edns.Option, why)
		}
	case name == "":
		reply.Rcode = dns.RcodeNameError
		markUnreachable(&event, "no_such_name")
	case slices.Contains(answeredHere, asked.Qtype):
		return reply
	default:
		if err := g.resolve(reply, name, p.rules.HasNames()); err != nil {
			reply.Rcode = dns.RcodeServerFailure
			reply.Answer = nil
			markUnreachable(&event, "resolver_failed")
		} else if reply.Rcode == dns.RcodeNameError {
			markUnreachable(&event, "no_such_name")
		}
	}
	g.record(event)
	return reply
}

func markUnreachable(event *core.NetworkEvent, code string) {
	event.Verdict = core.Unreachable
	event.ErrorCode = code
}

// resolve fills in a reply from the real resolver. With hideAddresses, a synthetic address replaces the name's own.
func (g *Gateway) resolve(reply *dns.Msg, name string, hideAddresses bool) error {
	asked := reply.Question[0]
	// The connection must come back with its name, for the proxy to resolve.
	if asked.Qtype == dns.TypeA && g.proxy.Serves(name, rules.TLS.DefaultPort()) {
		return g.answerSynthetic(reply, name)
	}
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
	return g.answerSynthetic(reply, name)
}

func (g *Gateway) answerSynthetic(reply *dns.Msg, name string) error {
	addr, err := g.book.addressOf(g.ctx, name)
	header := dns.RR_Header{Name: reply.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: syntheticTTL}
	reply.Answer = []dns.RR{&dns.A{Hdr: header, A: addr.AsSlice()}}
	reply.Ns = nil
	return err
}
