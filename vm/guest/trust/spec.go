package trust

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"emberbox/vm/guest/smallfile"
)

// spec is the part of a bundle's config.json that says what a container will see (the OCI runtime specification).
type spec struct {
	Root    struct{ Path string }
	Mounts  []mount
	Process process
}

type process struct{ Env environment }

type mount struct {
	Destination string   `json:"destination"`
	Type        string   `json:"type"`
	Source      string   `json:"source"`
	Options     []string `json:"options"`
}

// mountOver returns the mount that has a path of the container's, and the rest of the path.
func (s spec) mountOver(name string) (m mount, rest string, ok bool) {
	// A later mount covers an earlier one.
	for _, m := range slices.Backward(s.Mounts) {
		rest, err := filepath.Rel(filepath.Join("/", m.Destination), name)
		if err == nil && rest != ".." && !strings.HasPrefix(rest, "../") {
			return m, rest, true
		}
	}
	return mount{}, "", false
}

func (m mount) isBind() bool {
	return m.Type == "bind" || slices.Contains(m.Options, "bind") || slices.Contains(m.Options, "rbind")
}

// document is a JSON object that can be edited without losing the fields that we do not know.
type document map[string]json.RawMessage

// readDocument also decodes the file into known.
func readDocument(name string, known any) (document, error) {
	text, err := smallfile.Read(name)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, known); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	d := document{}
	return d, json.Unmarshal(text, &d)
}

func (d document) set(field string, value any) {
	d[field], _ = json.Marshal(value) // strings, and what has been decoded, cannot fail
}

// write replaces a file whole, so that a full disk cannot leave the runtime half of one.
func (d document) write(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return smallfile.Replace(name, text, info.Mode().Perm())
}

// setEnv edits a config.json.
func (d document) setEnv(env environment) error {
	process := document{}
	if err := json.Unmarshal(d["process"], &process); err != nil {
		return err
	}
	process.set("env", env)
	d.set("process", process)
	return nil
}

// addMount edits a config.json.
func (d document) addMount(m mount) error {
	var mounts []json.RawMessage
	if err := json.Unmarshal(d["mounts"], &mounts); err != nil {
		return err
	}
	added, err := json.Marshal(m)
	if err != nil {
		return err
	}
	d.set("mounts", append(mounts, added))
	return nil
}
