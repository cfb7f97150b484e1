package envd

import (
	"io/fs"
	"path"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"emberbox/e2b/envd/spec"
	"emberbox/vm/guest"
)

// metadataNamespace begins the extended attributes that are a file's metadata. Programs in sandboxes set them by that name.
const metadataNamespace = "user.e2b."

// asUTF8 makes a guest's bytes fit for a message, which would otherwise fail whole.
func asUTF8[T ~string](text T) string { return strings.ToValidUTF8(string(text), "\uFFFD") }

// showEntry renders a file. A link has the type and mode of what it leads to, if that exists.
func showEntry(entry guest.Entry) *spec.EntryInfo {
	mode := entry.Mode
	if entry.TargetMode != nil {
		mode = *entry.TargetMode
	}
	shown := &spec.EntryInfo{
		Name: path.Base(asUTF8(entry.Path)), Path: asUTF8(entry.Path), Type: fileTypes[mode.Type()], Size: entry.Size,
		Mode: uint32(mode.Perm()), Permissions: entry.Mode.String(), Owner: entry.Owner, Group: entry.Group,
		ModifiedTime: timestamppb.New(entry.Modified.Time()), Metadata: entry.Attributes,
	}
	if entry.Target != "" {
		shown.SymlinkTarget = new(asUTF8(entry.Target))
	}
	return shown
}

// fileTypes lacks devices, pipes and sockets, for which E2B has no type.
var fileTypes = map[fs.FileMode]spec.FileType{
	0:              spec.FileType_FILE_TYPE_FILE,
	fs.ModeDir:     spec.FileType_FILE_TYPE_DIRECTORY,
	fs.ModeSymlink: spec.FileType_FILE_TYPE_SYMLINK,
}

func showChange(change guest.Change) *spec.FilesystemEvent {
	event := &spec.FilesystemEvent{Name: asUTF8(change.Path), Type: eventTypes[change.Kind]}
	if change.Entry != nil {
		event.Entry = showEntry(*change.Entry)
	}
	return event
}

var eventTypes = map[guest.ChangeKind]spec.EventType{
	guest.Created:           spec.EventType_EVENT_TYPE_CREATE,
	guest.Written:           spec.EventType_EVENT_TYPE_WRITE,
	guest.Removed:           spec.EventType_EVENT_TYPE_REMOVE,
	guest.Renamed:           spec.EventType_EVENT_TYPE_RENAME,
	guest.AttributesChanged: spec.EventType_EVENT_TYPE_CHMOD,
}
