// Package wire is the protocol between the server and the agent in each guest.
//
// One TCP connection carries one call: a Request frame, then the frames of its
// operation. Either side may send a Heartbeat at any time, and the guest may end
// a call with a Failure. A paused sandbox keeps its agent for months, so the
// protocol only grows: nothing here changes meaning, unknown JSON fields are
// ignored, and an unknown operation is refused as unsupported.
package wire

import (
	"encoding/base64"
	"net"
	"net/netip"
	"time"

	"emberbox/core"
)

// Version rises with each addition to the protocol. A wake reports the guest's.
const Version = 6

// DefaultPath is PATH, unless a template sets it.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// DefaultsFile holds a template's core.Defaults, on its disk.
const DefaultsFile = "/etc/emberbox/defaults.json"

// PublicAuthoritiesFile is in the initramfs, for images that bring no authorities of their own.
const PublicAuthoritiesFile = "authorities.crt"

// TrustVariables are the variables for programs that bring their own list of authorities.
// Some programs want a whole bundle, and others only the authorities to add.
func TrustVariables(bundle, added string) map[string]string {
	return map[string]string{
		"SSL_CERT_FILE":                    bundle,
		"CURL_CA_BUNDLE":                   bundle,
		"REQUESTS_CA_BUNDLE":               bundle,
		"AWS_CA_BUNDLE":                    bundle,
		"GIT_SSL_CAINFO":                   bundle,
		"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": bundle,
		"NODE_EXTRA_CA_CERTS":              added,
		"DENO_CERT":                        added,
	}
}

// Port is where the agent listens.
const Port = core.AgentPort

// Every guest has the same link, so a clone needs no renumbering. The addresses
// come from a block that is set aside for links inside one host (RFC 7335), so
// they shadow no network that a guest might want to reach.
var (
	GatewayAddr = netip.MustParsePrefix("192.0.0.1/29")
	GuestAddr   = netip.MustParsePrefix("192.0.0.2/29")
	GatewayMAC  = net.HardwareAddr{0x06, 0x00, 0xc0, 0x00, 0x00, 0x01}
	GuestMAC    = net.HardwareAddr{0x06, 0x00, 0xc0, 0x00, 0x00, 0x02}
)

// HeartbeatInterval is how often the guest shows that a quiet call is alive.
const HeartbeatInterval = 15 * time.Second

// Op names an operation.
type Op string

// The operations, each with the frames that follow its Request.
const (
	OpWake      Op = "wake"      // guest: Reply(Woken); host: Reply(Clock); guest: Reply
	OpNSS       Op = "nss"       // host: Data..., End; guest: Reply; the data is the wake's Trust as a cert9.db
	OpClock     Op = "clock"     // guest: Reply; host: Reply(Clock); guest: Reply
	OpSync      Op = "sync"      // guest: Reply
	OpSaveRun   Op = "save-run"  // guest: Reply; what is in /run is then on the disk, and there at each boot
	OpRun       Op = "run"       // both: Piece, Ack; host: End, Signal; guest: Reply(core.Exit); host: Release
	OpKill      Op = "kill"      // guest: Reply
	OpStart     Op = "start"     // guest: Reply; OpRun then joins the command
	OpInput     Op = "input"     // guest: Reply
	OpSignal    Op = "signal"    // guest: Reply
	OpResize    Op = "resize"    // guest: Reply
	OpHangUp    Op = "hangup"    // guest: Reply
	OpUsage     Op = "usage"     // guest: Reply(core.Usage)
	OpActivity  Op = "activity"  // guest: Reply(Activity)
	OpListeners Op = "listeners" // guest: Reply([]core.Listener)
	OpDial      Op = "dial"      // guest: Reply, and no heartbeats; then both: the connection's own bytes, unframed
	OpTree      Op = "tree"      // guest: Reply, Data..., End; the data is a TreeEntry in JSON for each file
	OpStat      Op = "stat"      // guest: Reply(FileInfo)
	OpList      Op = "list"      // guest: Reply(Listing)...
	OpRemove    Op = "remove"    // guest: Reply
	OpWrite     Op = "write"     // guest: Reply; host: Data..., End; guest: Reply(FileInfo)
	OpRead      Op = "read"      // guest: Reply(FileInfo); host: Reply(offset); guest: Data..., End
	OpZip       Op = "zip"       // guest: Reply(Zipping), Data..., End
	OpWriteAs   Op = "write-as"  // as OpWrite, with an Owner, which an older agent would ignore there
	OpPack      Op = "pack"      // guest: Reply, Data..., End; the data is a tar archive of what is in a directory
	OpUnpack    Op = "unpack"    // guest: Reply; host: Data..., End; guest: Reply(FileInfo); the data is a tar archive
)

// Raw is a string of any bytes. Plain JSON would replace those that aren't UTF-8.
type Raw string

// MarshalText implements encoding.TextMarshaler.
func (r Raw) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(r)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Raw) UnmarshalText(text []byte) error {
	decoded, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = Raw(decoded)
	return err
}

// Request opens a call. Each operation reads only its own fields.
type Request struct {
	Op Op `json:"op"`

	Identity Identity `json:"identity,omitzero"`
	Entropy  []byte   `json:"entropy,omitempty"`
	Trust    string   `json:"trust,omitempty"` // certificates in PEM
	KeepSolo bool     `json:"keep_solo,omitempty"`

	CommandID string  `json:"command_id,omitempty"`
	Command   Command `json:"command,omitzero"`
	Offset    int64   `json:"offset,omitempty"` // of the first output that the host lacks

	Selector Selector `json:"selector,omitzero"`

	Input      []byte      `json:"input,omitempty"`
	CloseInput bool        `json:"close_input,omitempty"`
	Signal     int         `json:"signal,omitempty"` // SIGKILL takes all that the command started
	Window     core.Window `json:"window,omitzero"`

	Port int `json:"port,omitempty"`

	Path      Raw      `json:"path,omitempty"`
	Mode      *uint32  `json:"mode,omitempty"`
	Recursive bool     `json:"recursive,omitempty"`
	Exclude   []string `json:"exclude,omitempty"` // patterns for names or paths
	Owner     string   `json:"owner,omitempty"`   // name, uid, name:group or uid:gid
	EntryRequest
}

// Identity is what tells one clone from another.
type Identity struct {
	Hostname  string `json:"hostname"`
	MachineID string `json:"machine_id"`
	// Generation tells a sandbox that has been rolled back from one that has been resumed.
	Generation int `json:"generation,omitempty"`
}

// Woken is the guest's answer to a wake.
type Woken struct {
	Version int `json:"version"`
	// WantsNSS asks for an OpNSS. A guest asks only after a boot or a change of Trust, so other wakes cost no more.
	WantsNSS bool `json:"wants_nss,omitempty"`
}

// Clock is the host's wall clock.
type Clock struct {
	UnixNano int64 `json:"unix_nano"`
}

// Command is a core.Command on the wire.
type Command struct {
	Argv     []Raw         `json:"argv"`
	Env      []Raw         `json:"env,omitempty"` // NAME=value
	Dir      Raw           `json:"dir,omitempty"`
	User     string        `json:"user,omitempty"`
	Timeout  time.Duration `json:"timeout,omitempty"`
	Stdin    bool          `json:"stdin,omitempty"`
	Terminal *core.Window  `json:"terminal,omitempty"`
	// Checkout takes the place of the default directory, if it exists. Agents before version 4 ignore it.
	Checkout Raw `json:"checkout,omitempty"`
	// Layout takes the place of the one in DefaultsFile. Agents before version 5 know only core.SuperserveLayout.
	Layout core.Layout `json:"layout,omitempty"`
	// Durable keeps its output for the host however long that takes, and in forks too.
	// Only OpKill releases it. Its default directory is /workspace.
	Durable bool `json:"durable,omitempty"`
	// Linger spares the children of a durable command when it exits.
	Linger bool `json:"linger,omitempty"`
	// Solo is killed by the wake of a fork or a rollback, unless that has KeepSolo.
	Solo bool `json:"solo,omitempty"`
	// FromHome makes Dir, with or without a leading ~, relative to the user's home. That also takes the place of /workspace.
	FromHome bool `json:"from_home,omitempty"`
	// OwnEnv names the variables that a list of detached commands shows.
	OwnEnv []string `json:"own_env,omitempty"`
}

// FileInfo is a core.FileInfo on the wire.
type FileInfo struct {
	Name         Raw    `json:"name"`
	IsDir        bool   `json:"is_dir,omitempty"`
	Size         int64  `json:"size"`
	Mode         uint32 `json:"mode"`
	ModifiedUnix int64  `json:"modified_unix"`
	Target       Raw    `json:"target,omitempty"`
}

// Core converts to the domain type.
func (f FileInfo) Core() core.FileInfo {
	return core.FileInfo{
		Name: string(f.Name), IsDir: f.IsDir, Size: f.Size,
		Mode: f.Mode, ModifiedUnix: f.ModifiedUnix, Target: string(f.Target),
	}
}

// Listing is part of one level of a directory.
type Listing struct {
	Entries   []FileInfo `json:"entries"`
	Truncated bool       `json:"truncated,omitempty"`
	More      bool       `json:"more,omitempty"` // another part follows
}

// Zipping is the guest's answer to an OpZip. An agent before version 4 leaves it empty.
type Zipping struct {
	KeepsLinks bool `json:"keeps_links,omitempty"`
}

// Activity tells whether a guest is doing anything.
type Activity struct {
	CPUSeconds float64 `json:"cpu_seconds"`
	// Working is set while a command has processes, unless it is a server or a shell at its prompt.
	Working bool `json:"working"`
	// Ports are the TCP ports that something listens on.
	Ports []int `json:"ports"`
}

// TreeEntry is a regular file or a link, by its path under the directory asked for.
type TreeEntry struct {
	Path       Raw   `json:"p"`
	Target     Raw   `json:"t,omitempty"` // of a link
	Executable bool  `json:"x,omitempty"`
	Size       int64 `json:"s"`
	// Inode and Changed stay the same for as long as the file does, in clones of its disk too.
	Inode   uint64 `json:"i"`
	Changed int64  `json:"c"`
}
