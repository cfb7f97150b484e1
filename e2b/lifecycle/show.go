package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/e2b/catalog"
	"emberbox/e2b/envd"
	"emberbox/e2b/ident"
	"emberbox/egress/rules"
	"emberbox/template/tags"
)

// state is a sandbox's status, in the two words that E2B has.
type state string

const (
	running state = "running"
	paused  state = "paused"
)

func stateOf(sb core.Sandbox) state {
	if slices.Contains(statusesOf[paused], sb.Status) {
		return paused
	}
	return running
}

// never is the end of a sandbox that has no timeout, since clients need a time.
var never = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// identity is what every answer about a sandbox has.
type identity struct {
	SandboxID   string `json:"sandboxID"`
	TemplateID  string `json:"templateID"`
	Alias       string `json:"alias"`
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
	// Domain is always given. Without it, a client that knows only the API's address sends its commands to the vendor.
	Domain   string `json:"domain"`
	CPUCount int    `json:"cpuCount"`
	MemoryMB int    `json:"memoryMB"`
}

// connection is what a client needs to work in a sandbox.
type connection struct {
	identity
	AccessToken  string `json:"envdAccessToken"`
	TrafficToken string `json:"trafficAccessToken,omitempty"`
}

type listed struct {
	identity
	State           state             `json:"state"`
	StartedAt       time.Time         `json:"startedAt"`
	EndAt           time.Time         `json:"endAt"`
	DiskSizeMB      int               `json:"diskSizeMB"`
	Metadata        map[string]string `json:"metadata,omitempty"`
	PausedRetention *int              `json:"pausedRetentionSeconds"`
	ExpiresAt       *time.Time        `json:"expiresAt"`
}

type detail struct {
	listed
	AccessToken         string        `json:"envdAccessToken,omitempty"`
	AllowInternetAccess bool          `json:"allowInternetAccess"`
	Network             networkConfig `json:"network"`
	PauseMode           string        `json:"pauseMode,omitempty"`
	Lifecycle           struct {
		AutoResume bool   `json:"autoResume"`
		OnTimeout  string `json:"onTimeout"`
	} `json:"lifecycle"`
}

func (h handlers) showIdentity(actor core.Actor, sb core.Sandbox, address core.Port) identity {
	stem, _ := tags.Split(catalog.NameOf(sb))
	return identity{
		SandboxID:  ident.SandboxID(sb.ID, h.all.Ports.SecretOf(actor, address)),
		TemplateID: cmp.Or(sb.SourceSnapshotID, stem), Alias: stem,
		ClientID: "emberbox", EnvdVersion: envd.Version, Domain: h.site.Authority(),
		CPUCount: sb.Size.VCPU, MemoryMB: sb.Size.MemoryMiB,
	}
}

func (h handlers) showConnection(actor core.Actor, sb core.Sandbox, address core.Port) connection {
	shown := connection{identity: h.showIdentity(actor, sb, address), AccessToken: h.all.Tokens.AccessToken(actor, sb.ID)}
	if address.Access == core.PrivateAccess {
		shown.TrafficToken = h.all.Ports.PreviewToken(actor, address, time.Time{})
	}
	return shown
}

func (h handlers) showListed(actor core.Actor, sb core.Sandbox, address core.Port) listed {
	shown := listed{
		identity: h.showIdentity(actor, sb, address), State: stateOf(sb), StartedAt: sb.CreatedAt.UTC(), EndAt: endOf(sb).UTC(),
		DiskSizeMB: sb.Size.DiskMiB, Metadata: sb.Metadata, PausedRetention: sb.Timers.AutoDelete,
	}
	if at := sb.AutoDeleteAt(); !at.IsZero() {
		shown.ExpiresAt = new(at.UTC())
	}
	return shown
}

// endOf is when a sandbox will stop running, or has stopped.
func endOf(sb core.Sandbox) time.Time {
	if stateOf(sb) == paused {
		return sb.Since
	}
	deadline, _ := sb.NextDeadline()
	return cmp.Or(deadline, core.After(sb.Since, sb.Timers.AutoPause), never)
}

func (h handlers) showDetail(actor core.Actor, sb core.Sandbox, address core.Port) detail {
	shown := detail{
		listed:              h.showListed(actor, sb, address),
		AccessToken:         h.all.Tokens.AccessToken(actor, sb.ID),
		AllowInternetAccess: len(sb.Network.AllowOut) == 0 && !slices.Contains(sb.Network.DenyOut, rules.Everywhere),
		Network: networkConfig{
			outbound:           outbound{AllowOut: sb.Network.AllowOut, DenyOut: sb.Network.DenyOut},
			AllowPublicTraffic: new(address.Access == core.PublicAccess),
			MaskRequestHost:    address.Host,
		},
	}
	shown.Lifecycle.AutoResume = address.Wake
	shown.Lifecycle.OnTimeout = "pause"
	if _, ending := sb.NextDeadline(); ending == core.EndInDelete {
		shown.Lifecycle.OnTimeout = "kill"
	}
	if sb.Status == core.Paused && sb.PauseImage == "" {
		shown.PauseMode = "filesystem"
	} else if sb.Status == core.Paused {
		shown.PauseMode = "full"
	}
	return shown
}
