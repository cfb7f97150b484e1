package core

import (
	"strconv"
	"strings"
	"time"
)

// Access says who may open a preview.
type Access string

// The kinds of access. Superserve's clients reject any other.
const (
	PublicAccess  Access = "public"
	PrivateAccess Access = "private"
)

// clean reads an access in any letter case. It accepts nil, which means that none was given.
func (a *Access) clean(field string) error {
	if a == nil {
		return nil
	}
	*a = Access(strings.ToLower(strings.TrimSpace(string(*a))))
	if *a != PublicAccess && *a != PrivateAccess {
		return Errorf(BadRequest, "%s must be public or private, not %.40q", field, *a)
	}
	return nil
}

// Limits on previews.
const (
	// AgentPort is the guest agent's, which nothing else may reach.
	AgentPort = 49983
	// AllPorts is the Number of the Port that stands for a sandbox's secret address, which opens all its ports but AgentPort.
	AllPorts = 0
	// MaxPorts is how many ports one sandbox may have published.
	MaxPorts = 100
	// MaxTokenSeconds is the longest that a preview token can be given, other than for ever.
	MaxTokenSeconds = 7 * 24 * 3600
)

// TokenExpiry is when a preview token that is made now ends, or zero for never. A token counts
// whole seconds, so the start is rounded up: it must last as long as was asked.
func TokenExpiry(seconds *int) time.Time {
	return After(time.Now().Add(time.Second-1).Truncate(time.Second), seconds)
}

// Port is a sandbox's port that has been published.
type Port struct {
	SandboxID, TeamID string
	Number            int
	Access            Access
	// Version is part of each token. It rises whenever the old tokens must stop working.
	Version int
	// Wake lets an authorised request resume the sandbox.
	Wake bool
	// Host is the Host header that the app is given, with PortInHost for the port's number. It is empty for localhost.
	Host string
}

// Name is the port's number, or "all" for a secret address.
func (p Port) Name() string {
	if p.Number == AllPorts {
		return "all"
	}
	return strconv.Itoa(p.Number)
}

// PortInHost is replaced in a Port's Host.
const PortInHost = "${PORT}"

// AddressSpec describes a sandbox's secret address. Its fields are those of Port.
type AddressSpec struct {
	Access Access
	Wake   bool
	Host   string
}

// PortSpec publishes a port, or changes the given fields of a port that is published.
type PortSpec struct {
	Number int     `json:"port"`
	Access *Access `json:"access,omitempty"`
	Wake   *bool   `json:"wake,omitempty"`
}

// Clean returns a BadRequest for the first fault.
func (p *PortSpec) Clean() error {
	if err := p.Access.clean("access"); err != nil {
		return err
	}
	return CheckPort(p.Number, 1024)
}

// CheckPort returns a BadRequest for a port that is out of range, or the agent's.
func CheckPort(number, lowest int) error {
	if number == AgentPort {
		return Errorf(BadRequest, "port %d belongs to the guest agent; use another", number)
	}
	return CheckRange("port", number, lowest, 65535)
}

// Listener is a TCP socket that listens in a guest.
type Listener struct {
	Port    int    `json:"port"`
	Address string `json:"address"`
	PID     int    `json:"pid,omitempty"`
	Program string `json:"program,omitempty"`
}
