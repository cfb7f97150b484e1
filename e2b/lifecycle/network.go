package lifecycle

import (
	"regexp"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/e2b/rest"
	"emberbox/egress/rules"
)

// outbound is the part of a sandbox's network that can be changed.
type outbound struct {
	AllowOut    []string       `json:"allowOut,omitempty"`
	DenyOut     []string       `json:"denyOut,omitempty"`
	Rules       map[string]any `json:"rules,omitempty"`
	EgressProxy map[string]any `json:"egressProxy,omitempty"`
	DNSServers  []string       `json:"dnsServers,omitempty"`
}

func (o outbound) check() error {
	switch {
	case len(o.Rules) > 0:
		return rest.Unsupported("network rules that add headers",
			"store the value with emberbox secret set, and bind it to the sandbox, which then never sees it")
	case len(o.EgressProxy) > 0:
		return rest.Unsupported("egressProxy", "the server's operator can send all traffic through a proxy instead")
	case len(o.DNSServers) > 0:
		return rest.Unsupported("dnsServers", "leave it out, since DNS works with any resolver that a sandbox names")
	}
	return nil
}

// network returns Emberbox's rules. Neither list is nil.
func (o outbound) network(allowInternet *bool) core.Network {
	network := core.Network{AllowOut: append([]string{}, o.AllowOut...), DenyOut: append([]string{}, o.DenyOut...)}
	if isFalse(allowInternet) && !slices.Contains(network.DenyOut, rules.Everywhere) {
		network.DenyOut = append(network.DenyOut, rules.Everywhere)
	}
	return network
}

type networkConfig struct {
	outbound
	AllowPublicTraffic   *bool  `json:"allowPublicTraffic,omitempty"`
	MaskRequestHost      string `json:"maskRequestHost,omitempty"`
	ExposeLocalhostPorts *bool  `json:"exposeLocalhostPorts,omitempty"`
	HTTPSPorts           []int  `json:"httpsPorts,omitempty"`
}

var hostAndPort = regexp.MustCompile(`^[\w.-]{1,253}(:\d{1,5})?$`)

func (n networkConfig) check() error {
	switch {
	case isFalse(n.ExposeLocalhostPorts):
		return rest.Unsupported("exposeLocalhostPorts: false",
			"set allowPublicTraffic to false, so that every port needs a token")
	case len(n.HTTPSPorts) > 0:
		return rest.Unsupported("httpsPorts", "serve plain HTTP in the sandbox; its visitors still get HTTPS")
	case n.MaskRequestHost != "" && !hostAndPort.MatchString(strings.ReplaceAll(n.MaskRequestHost, core.PortInHost, "1")):
		return core.Errorf(core.BadRequest,
			"maskRequestHost must be a host such as app.example.com:%s, not %.80q", core.PortInHost, n.MaskRequestHost)
	}
	return n.outbound.check()
}

func (n networkConfig) address() core.AddressSpec {
	spec := core.AddressSpec{Access: core.PublicAccess, Host: n.MaskRequestHost}
	if isFalse(n.AllowPublicTraffic) {
		spec.Access = core.PrivateAccess
	}
	return spec
}

func (h handlers) replaceNetwork(c rest.Call) error {
	var body struct {
		outbound
		AllowInternetAccess *bool `json:"allow_internet_access"`
	}
	if err := c.Decode(&body); err != nil {
		return err
	}
	if err := body.check(); err != nil {
		return err
	}
	return c.Done(h.all.Policies.ReplaceRules(c.Ctx, c.Actor, idOf(c), body.network(body.AllowInternetAccess)))
}
