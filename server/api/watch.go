package api

// WatchProtocol is the subprotocol of a WebSocket that watches a directory.
const WatchProtocol = "emberbox.watch.v1"

// FileEvent is one change under a watched directory.
type FileEvent struct {
	Type string `json:"type"`
	Path string `json:"path"` // within the directory
	// PathBase64 is the exact path, where it is not UTF-8.
	PathBase64 []byte `json:"path_base64,omitempty"`
	IsDir      bool   `json:"is_dir"`
}
