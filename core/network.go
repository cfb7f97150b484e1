package core

import (
	"net/netip"
	"strings"
	"time"
)

// Network is a sandbox's egress rules, as its owner wrote them. With no rules, every public host is open.
type Network struct {
	AllowOut []string `json:"allow_out"`
	DenyOut  []string `json:"deny_out"`
}

// AddressBook holds the names that a guest was given synthetic addresses for. The
// last of Names has the address numbered Next-1, and so on backwards.
type AddressBook struct {
	Names []string `json:"names"`
	Next  int      `json:"next"`
}

// TrafficKind is what a NetworkEvent tells of.
type TrafficKind string

// The kinds of traffic.
const (
	Lookup     TrafficKind = "lookup"
	Connection TrafficKind = "connection"
	Request    TrafficKind = "request"
)

// Verdict is what became of some traffic.
type Verdict string

// The verdicts. Superserve's clients reject any other.
const (
	Allowed     Verdict = "allowed"
	Blocked     Verdict = "blocked"
	Unreachable Verdict = "failed"
)

// NetworkEvent is a row of a sandbox's network log. It never holds a key or a query string.
type NetworkEvent struct {
	ID          int64       `json:"id"` // its time in microseconds, made unique
	SandboxID   string      `json:"sandbox_id"`
	SandboxName string      `json:"sandbox_name,omitempty"` // in a secret's audit
	Kind        TrafficKind `json:"kind"`
	Host        string      `json:"host,omitempty"`
	Verdict     Verdict     `json:"verdict"`
	MatchRule   string      `json:"match_rule,omitempty"` // the kind of rule that decided
	Rule        string      `json:"rule,omitempty"`       // its text
	ErrorCode   string      `json:"error_code,omitempty"`
	// Hint says, in a sentence, why an allowed host could not be used and what would cure that.
	Hint string `json:"hint,omitempty"`
	// Dropped counts the rows after this one that came too fast to be kept.
	Dropped int `json:"dropped,omitempty"`

	RecordType string `json:"record_type,omitempty"`

	DstIP     netip.Addr `json:"dst_ip,omitzero"`
	DstPort   uint16     `json:"dst_port,omitempty"`
	BytesSent *int64     `json:"bytes_sent,omitempty"` // nil until the connection has ended
	BytesRecv *int64     `json:"bytes_recv,omitempty"`

	Method         string `json:"method,omitempty"`
	Path           string `json:"path,omitempty"`
	Status         int    `json:"status,omitempty"`
	UpstreamStatus int    `json:"upstream_status,omitempty"`
	LatencyMS      *int64 `json:"latency_ms,omitempty"`
	SecretID       string `json:"secret_id,omitempty"`
}

// Address is the address that the guest asked for. It is the zero address if the guest asked for a name.
func (e NetworkEvent) Address() netip.Addr {
	if e.Host == "" {
		return e.DstIP
	}
	address, _ := netip.ParseAddr(e.Host)
	return address
}

// IsAside reports whether the row is a lookup that programs make without wanting to reach its name: that of their own
// machine's name, of an address's name, or of a service record such as _http._tcp.example.com.
func (e NetworkEvent) IsAside() bool {
	isOneWord := !strings.Contains(strings.TrimSuffix(e.Host, "."), ".")
	return e.Kind == Lookup && (isOneWord || e.RecordType == "PTR" || e.RecordType == "SRV")
}

// Time is when it happened.
func (e NetworkEvent) Time() time.Time { return time.UnixMicro(e.ID) }

// NetworkFilter selects rows of one sandbox's log, or of one secret's audit. They
// come newest first, unless Ascending is set. Zero values select everything.
type NetworkFilter struct {
	SandboxID            string
	AfterID, BeforeID    int64
	Kinds                []TrafficKind
	Verdict              Verdict
	MinStatus, MaxStatus int
	Limit                int
	Ascending            bool
}

// Proposal is a set of rules that would let a sandbox reach what it has reached so far, and no more.
type Proposal struct {
	// Rules are the proposed allow list, in the order of their hosts.
	Rules []ProposedRule `json:"rules"`
	// LeftOut are the hosts that the sandbox asked for and never reached by name, each as the rule that would open it.
	LeftOut []ProposedRule `json:"left_out"`
	// Truncated means that it has tried more hosts than a sandbox may have rules.
	Truncated bool `json:"truncated"`
}

// ProposedRule is a rule, and how many rows of the network log it stands for.
type ProposedRule struct {
	Rule string `json:"rule"`
	Seen int    `json:"seen"`
}
