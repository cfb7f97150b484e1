package secrets

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
)

// clientHeaders are where models' clients put a key. An endpoint's stand-in is taken from any, whichever the endpoint wants.
var clientHeaders = []string{"Authorization", "X-Api-Key", "Api-Key"}

// InClear returns a broker with only the keys whose endpoints are plain HTTP at a host and port. No other may leave without TLS.
func (b Broker) InClear(host string, port uint16) Broker {
	var only Broker
	for i, key := range b.keys {
		if key.Secret.Endpoint == nil {
			continue
		}
		address := addressOf(*key.Secret.Endpoint)
		if address.Scheme == "http" && address.Hostname() == host && portOf(address) == strconv.Itoa(int(port)) {
			only.keys = append(only.keys, key)
			only.needles = append(only.needles, b.needles[i])
		}
	}
	return only
}

// HasValues reports whether any of the broker's keys is more than a stand-in.
func (b Broker) HasValues() bool {
	return slices.ContainsFunc(b.keys, func(k Key) bool { return k.Value != "" })
}

// putForEndpoint is put for an endpoint's key.
func (x *Exchange) putForEndpoint(r *http.Request, sent http.Header, key Key, rule core.AuthRule, budget *Budget) error {
	for _, name := range clientHeaders {
		if strings.Contains(r.Header.Get(name), selector(key.Binding)) {
			r.Header.Del(name)
		}
	}
	switch {
	case key.Secret.Endpoint.NoKey:
		return nil
	case key.isAWS():
		return x.signForBedrock(r, key, budget)
	}
	x.put(r.Header, sent, key, rule)
	return nil
}

// signForBedrock signs a request that came with the stand-in as a Bedrock API key. The guest thus needs no
// AWS variables for its model, and keeps those free for another key.
func (x *Exchange) signForBedrock(r *http.Request, key Key, budget *Budget) error {
	s := signature{region: key.Secret.Endpoint.Region, service: "bedrock", headers: "content-type"}
	// AWS wants each of its own headers signed.
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Amz-") {
			s.headers += ";" + name
		}
	}
	payloadHash, _, err := s.payload(r, budget)
	if err != nil {
		return err
	}
	x.signed = true
	return x.putSignature(r, s, key, payloadHash)
}
