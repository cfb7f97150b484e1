package wire

import (
	"io/fs"
	"time"
)

// The operations of version 6, each with the frames that follow its Request. Their data is JSON, one value to a line.
const (
	OpAccount  Op = "account"  // guest: Reply(Account), of the Owner or else the template's user
	OpDescribe Op = "describe" // guest: Reply(Entry)
	OpWalk     Op = "walk"     // guest: Reply, Data..., End; the data is an Entry for each file, down to the Depth
	OpMakeDir  Op = "mkdir"    // guest: Reply(bool), which is false if the directory was there already
	OpMove     Op = "move"     // guest: Reply
	OpWatch    Op = "watch"    // guest: Reply(Watching); then again and again host: Reply(Poll); guest: Data..., End of Changes
	// OpWriteAttributes is OpWriteAs with Attributes, which an older agent would ignore there.
	OpWriteAttributes Op = "write-attributes"
)

// Limits of those operations.
const (
	MaxWalkEntries = 100_000
	// MaxAttributeBytes bounds the names and values of an Entry's attributes together.
	MaxAttributeBytes = 16 << 10
	MaxWatches        = 64
)

// EntryRequest is the part of a Request that only those operations read.
type EntryRequest struct {
	To      Raw  `json:"to,omitempty"`
	Replace bool `json:"replace,omitempty"` // what is at To
	Depth   int  `json:"depth,omitempty"`
	// WithEntries has a watch describe each file that changes.
	WithEntries bool `json:"with_entries,omitempty"`
	// Namespace begins the names of the extended attributes to read, or to replace. The others are left alone.
	Namespace string `json:"namespace,omitempty"`
	// Attributes are named without the Namespace.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Account is one of a guest's users.
type Account struct {
	UID  int    `json:"uid"`
	GID  int    `json:"gid"`
	Home string `json:"home"`
	// WorkingDir is the one that the template names, if it names any.
	WorkingDir string `json:"working_dir,omitempty"`
}

// Entry describes a file in full. A link is described as itself.
type Entry struct {
	Path     Raw         `json:"path"`
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size"`
	Modified Clock       `json:"modified"`
	// Owner and Group are names, or numbers where the guest has no name.
	Owner string `json:"owner"`
	Group string `json:"group"`
	// Target is the real path of what a link leads to. For a link that leads nowhere it is the link's own text.
	Target Raw `json:"target,omitempty"`
	// TargetMode is nil unless this is a link that leads somewhere.
	TargetMode *fs.FileMode `json:"target_mode,omitempty"`
	// Attributes are those of the request's Namespace, named without it.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// Time converts to the usual type.
func (c Clock) Time() time.Time { return time.Unix(0, c.UnixNano) }

// Watching is the guest's answer to an OpWatch. Every change from then on is reported.
type Watching struct {
	// Remote is set on a network or FUSE file system, where changes from elsewhere go unseen.
	Remote bool `json:"remote,omitempty"`
}

// Poll asks a watch for all the changes that were made before it.
type Poll struct {
	// Wait is how long to wait for a change, if there is none yet.
	Wait time.Duration `json:"wait,omitempty"`
}

// ChangeKind says what happened to a file.
type ChangeKind string

// The kinds of change. A file that is moved is Renamed under its old path, and Created under its new one.
const (
	Created           ChangeKind = "create"
	Written           ChangeKind = "write"
	Removed           ChangeKind = "remove"
	Renamed           ChangeKind = "rename"
	AttributesChanged ChangeKind = "chmod"
)

// Change is one event of a watch.
type Change struct {
	Kind  ChangeKind `json:"kind"`
	Path  Raw        `json:"path"` // within the watched directory
	IsDir bool       `json:"is_dir,omitempty"`
	// Entry is the file as it is at the poll, if the watch is WithEntries and the file is still there.
	Entry *Entry `json:"entry,omitempty"`
}
