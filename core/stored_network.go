package core

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
)

// RawRulePrefix begins a rule under which a host's connections pass unread.
const RawRulePrefix = "tcp://"

// StoredNetwork is a Network as the database and exports hold it.
//
// In format 1 a bare name in allow_out passed unread, as tcp://name does now, and tcp:// was an error. So
// allow_out keeps that meaning in storage, and the rules themselves are stored beside it, as allow. Whatever
// lacks allow was written in format 1, and has its bare names turned into tcp:// rules as it is read.
//
// Rewriting the rows once would not do. While a fleet is being upgraded its older nodes still write bare
// names, and they close a sandbox that has a rule which they cannot parse.
type StoredNetwork Network

type storedRules struct {
	Allow    []string `json:"allow,omitempty"`
	AllowOut []string `json:"allow_out"`
	DenyOut  []string `json:"deny_out"`
}

// MarshalJSON implements json.Marshaler.
func (n StoredNetwork) MarshalJSON() ([]byte, error) {
	stored := storedRules{Allow: n.AllowOut, AllowOut: slices.Clone(n.AllowOut), DenyOut: n.DenyOut}
	for i, rule := range stored.AllowOut {
		// Format 1 cannot say tcp://name:port. That stays as it is, to be refused, since the name alone opens every port.
		if name, raw := strings.CutPrefix(rule, RawRulePrefix); raw && isBareName(name) {
			stored.AllowOut[i] = name
		}
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *StoredNetwork) UnmarshalJSON(text []byte) error {
	var stored storedRules
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	if len(stored.Allow) > 0 {
		*n = StoredNetwork{AllowOut: stored.Allow, DenyOut: stored.DenyOut}
		return nil
	}
	for i, rule := range stored.AllowOut {
		if isBareName(rule) {
			stored.AllowOut[i] = RawRulePrefix + rule
		}
	}
	*n = StoredNetwork{AllowOut: stored.AllowOut, DenyOut: stored.DenyOut}
	return nil
}

// isBareName tells a stored name or wildcard from the other rules: a URL and github: have a colon, and a range a slash.
func isBareName(rule string) bool {
	_, notAddress := netip.ParseAddr(rule)
	return rule != "*" && !strings.ContainsAny(rule, ":/") && notAddress != nil
}
