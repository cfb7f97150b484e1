package egress

import (
	"net/http"

	"emberbox/egress/rules"
	"emberbox/secrets"
)

// brokersInClear reports whether a connection is plain HTTP to a bound secret's model endpoint.
func (p *policy) brokersInClear(host string, port uint16, g greeting) bool {
	return g.protocol == rules.HTTP && p.broker.InClear(host, port).Covers(host, true)
}

var errKeyInClear = &secrets.Refusal{
	Status: http.StatusForbidden, Code: "credential_needs_tls",
	Message: "over http:// a key goes only to an address that the operator has opened with --egress-allow-private, " +
		"and not through a proxy; give the secret an https:// endpoint",
}

// brokerFor returns the broker that may prepare one of the connection's requests. The zero one leaves it as it is.
func (c *connection) brokerFor(p *policy, r *http.Request) (secrets.Broker, error) {
	if c.greeting.protocol == rules.TLS {
		// A request that is read only for its host goes on as it is, even with a stand-in, which is worthless there.
		if _, check := c.judge(p.rules); check == rules.SameHost && !p.broker.Covers(c.link.name, true) {
			return secrets.Broker{}, nil
		}
		return p.broker, nil
	}
	broker := p.broker.InClear(c.link.name, c.to.Port())
	if !broker.HasValues() {
		return broker, nil
	}
	// With no certificate to prove the host, the network must be the operator's own.
	if c.link.target != "" || !within(c.guard.opened, c.link.dialled.Addr()) {
		return broker, errKeyInClear
	}
	// Another site at that address must not get the key.
	if host := newInquiry(r).host; host != c.link.name {
		return broker, mismatch(host, c.link.name)
	}
	return broker, nil
}
