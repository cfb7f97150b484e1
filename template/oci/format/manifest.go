package format

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/core"
)

// MaxDocumentBytes bounds a manifest, an index or a config.
const MaxDocumentBytes = 8 * core.MiB

const (
	maxLayers     = 256
	maxIndexDepth = 4
)

// Config is what a template takes from an image's config.
type Config struct {
	Env       map[string]string
	User, Dir string
	// Entrypoint is the command that Docker would start: ENTRYPOINT, and then CMD.
	Entrypoint []string
	Layers     []string // their digests, the lowest first
}

// Manifest is an image's manifest or an index. Its fields tell which, since a media type is optional.
type Manifest struct {
	SchemaVersion int
	Manifests     []v1.Descriptor
	Config        v1.Descriptor
	Layers        []v1.Descriptor
}

// Malformed returns the error for an image that is not made as the specification says.
func Malformed(why string) error {
	return core.Errorf(core.PullFailed, "this is not a usable container image: %s; build it again with a current Docker", why)
}

// ErrDocumentTooLarge is the error for a document of over MaxDocumentBytes.
var ErrDocumentTooLarge = core.Errorf(core.ImageTooLarge,
	"the image's manifest or config is over %d MiB; build it with less metadata", MaxDocumentBytes/core.MiB)

// ReadDocument reads a manifest, an index or a config whole.
func ReadDocument(stream io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(stream, MaxDocumentBytes+1))
	if len(content) > MaxDocumentBytes {
		return nil, ErrDocumentTooLarge
	}
	return content, err
}

func wrongPlatform(has ...string) error {
	return core.Errorf(core.WrongPlatform,
		"the image is for %s, and sandboxes run linux/amd64; build it with --platform linux/amd64",
		Excerpt(strings.Join(has, ", ")))
}

// CheckLayers refuses too many layers, and digests of another kind than SHA-256.
func CheckLayers(digests []string) error {
	if len(digests) > maxLayers {
		return core.Errorf(core.ImageTooLarge,
			"the image has %d layers, and the limit is %d; merge some of its steps", len(digests), maxLayers)
	}
	if slices.ContainsFunc(digests, func(digest string) bool { return !IsDigest(digest) }) {
		return Malformed("a layer's digest is not SHA-256")
	}
	return nil
}

// FindManifest goes from a digest, through any indexes, to the manifest for linux/amd64.
func FindManifest(digest string, read func(digest string) ([]byte, error)) (Manifest, error) {
	for range maxIndexDepth {
		content, err := read(digest)
		if err != nil {
			return Manifest{}, err
		}
		var m Manifest
		if err := json.Unmarshal(content, &m); err != nil {
			return m, Malformed("its manifest is malformed")
		}
		switch {
		case m.SchemaVersion != 2:
			return m, Malformed("its manifest is not of schema 2")
		case len(m.Manifests) == 0 && !m.Config.MediaType.IsConfig():
			return m, Malformed("it is some other kind of artifact")
		case len(m.Manifests) == 0:
			return m, nil
		}
		if digest, err = choose(m.Manifests); err != nil {
			return m, err
		}
	}
	return Manifest{}, Malformed("its indexes nest too deeply")
}

// choose prefers the baseline amd64, which any CPU runs, to a later variant, and that to an entry with no platform.
func choose(entries []v1.Descriptor) (string, error) {
	var variants, unlabelled, others []string
	for _, entry := range entries {
		switch p := entry.Platform; {
		case p == nil:
			unlabelled = append(unlabelled, entry.Digest.String())
		case p.OS != "linux" || p.Architecture != "amd64":
			// Attestations have this for a platform.
			if p.OS != "unknown" {
				others = append(others, p.String())
			}
		case p.Variant == "" || p.Variant == "v1":
			return entry.Digest.String(), nil
		default:
			variants = append(variants, entry.Digest.String())
		}
	}
	if candidates := slices.Concat(variants, unlabelled); len(candidates) > 0 {
		return candidates[0], nil
	}
	if len(others) == 0 {
		return "", Malformed("its index lists no images")
	}
	return "", wrongPlatform(others...)
}

// ParseConfig reads a config for linux/amd64. Its layers are named as they are when uncompressed.
func ParseConfig(content []byte) (Config, error) {
	// Only the fields that are used are read, so that an oddity in another does no harm.
	var config struct {
		OS, Architecture string
		Config           struct {
			Env, Entrypoint, Cmd []string
			User, WorkingDir     string
		}
		RootFS struct {
			DiffIDs []string `json:"diff_ids"`
		}
	}
	if json.Unmarshal(content, &config) != nil || config.OS == "" {
		return Config{}, Malformed("its config is malformed")
	}
	if config.OS != "linux" || config.Architecture != "amd64" {
		return Config{}, wrongPlatform(config.OS + "/" + config.Architecture)
	}
	image := Config{
		Env: map[string]string{}, User: config.Config.User, Dir: config.Config.WorkingDir,
		Entrypoint: slices.Concat(config.Config.Entrypoint, config.Config.Cmd), Layers: config.RootFS.DiffIDs,
	}
	for _, variable := range config.Config.Env {
		if key, value, found := strings.Cut(variable, "="); found && key != "" {
			image.Env[key] = value
		}
	}
	if (core.Defaults{Env: image.Env, User: image.User, Dir: image.Dir}).Bytes() > core.MaxDefaultsBytes {
		return Config{}, core.Errorf(core.ImageTooLarge,
			"the image's ENV is over %d KiB; keep long values in files", core.MaxDefaultsBytes>>10)
	}
	return image, CheckLayers(image.Layers)
}
