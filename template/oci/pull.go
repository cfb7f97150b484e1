package oci

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"emberbox/core"
	"emberbox/internal/webproxy"
	"emberbox/template/oci/format"
)

const (
	parallelLayers = 3
	layerAttempts  = 3
	maxForeignURLs = 4
)

var retryPause = time.Second

// Puller brings images into a cache.
type Puller struct {
	Cache   Cache
	Mirrors Mirrors
	// Dial is the guarded dialler for every address that a user or a registry names. Only a mirror's own
	// address is dialled without it. The message of a core error reaches the user; Forbidden
	// and BadRequest are refusals, and any other failure is ErrUnreachable.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy, if it is set, is the way to the mirrors that it serves.
	Proxy *webproxy.Proxy
	// Roots are the trusted authorities: the host's, if nil.
	Roots *x509.CertPool
	// Login gives the team's credentials for a registry, or two empty strings. No mirror gets them.
	Login func(registry string) (user, password string)
}

func notUploaded(id string) error {
	return core.Errorf(core.PullFailed, "the uploaded image %s is not all on the server; upload it again", short(id))
}

// Resolve returns the digest that a reference has now. Only a tag needs the network.
func (p Puller) Resolve(ctx context.Context, reference string) (digest string, err error) {
	if IsUploaded(reference) {
		if !p.Cache.Has(reference) {
			return "", notUploaded(reference)
		}
		return reference, nil
	}
	ref, err := format.ParseReference(reference)
	if err != nil {
		return "", err
	}
	if pinned, ok := ref.(name.Digest); ok {
		return pinned.DigestStr(), nil
	}
	all, err := p.sources(ctx, ref)
	if err != nil {
		return "", err
	}
	defer all.close()
	err = all.try(ctx, func(s *source) (err error) {
		digest, err = s.resolve(ctx)
		return err
	})
	return digest, err
}

// Pull brings the linux/amd64 image of a reference at a digest into the cache, fetching
// only what is missing. Its layers, as they are stored, may be limit bytes at most.
func (p Puller) Pull(ctx context.Context, reference, digest string, limit int64, say func(string, ...any)) (Image, error) {
	limit = min(limit, MaxImageBytes)
	if IsUploaded(reference) {
		return p.Cache.uploaded(reference, limit)
	}
	ref, err := format.ParseReference(reference)
	if err != nil {
		return Image{}, err
	}
	all, err := p.sources(ctx, ref)
	if err != nil {
		return Image{}, err
	}
	defer all.close()
	job := pull{cache: p.Cache, sources: all}
	image, layers, err := p.Cache.describe(digest, limit,
		func(digest string) ([]byte, error) { return job.manifest(ctx, digest) },
		func(digest string) ([]byte, error) { return job.config(ctx, digest) })
	if err != nil {
		return Image{}, err
	}
	return image, job.layers(ctx, layers, say)
}

// describe reads an image's manifest and config. It returns the layers that the cache must have for the image.
func (c Cache) describe(
	digest string, limit int64, readManifest, readConfig func(digest string) ([]byte, error),
) (Image, []v1.Descriptor, error) {
	m, err := format.FindManifest(digest, readManifest)
	if err != nil {
		return Image{}, nil, err
	}
	content, err := readConfig(m.Config.Digest.String())
	if err != nil {
		return Image{}, nil, err
	}
	config, err := format.ParseConfig(content)
	if err != nil {
		return Image{}, nil, err
	}
	if len(m.Layers) != len(config.Layers) {
		return Image{}, nil, format.Malformed("its manifest and its config disagree about its layers")
	}
	image := Image{Config: config, cache: c}
	left := limit
	for n, layer := range m.Layers {
		if layer.Size < 0 || layer.Size > left {
			return Image{}, nil, tooLarge(limit)
		}
		image.Layers[n] = layer.Digest.String()
		left -= layer.Size
	}
	return image, m.Layers, format.CheckLayers(image.Layers)
}

func (c Cache) uploaded(id string, limit int64) (Image, error) {
	c.Has(id) // to count as a use
	content, err := c.document(id)
	if errors.Is(err, fs.ErrNotExist) {
		return Image{}, notUploaded(id)
	} else if err != nil {
		return Image{}, err
	}
	config, err := format.ParseConfig(content)
	if err != nil {
		return Image{}, err
	}
	image := Image{Config: config, cache: c}
	var total int64
	for _, layer := range image.Layers {
		info, err := os.Stat(c.path(layer))
		if err != nil || !c.Has(layer) {
			return Image{}, notUploaded(id)
		}
		total += info.Size()
		if total > limit {
			return Image{}, tooLarge(limit)
		}
	}
	return image, nil
}

// pull is one call of Pull.
type pull struct {
	cache   Cache
	sources sources
}

func (p pull) manifest(ctx context.Context, digest string) ([]byte, error) {
	return p.document(ctx, digest, func(s *source) (io.ReadCloser, error) {
		content, err := s.manifest(ctx, s.repository.Digest(digest))
		return io.NopCloser(bytes.NewReader(content)), err
	})
}

func (p pull) config(ctx context.Context, digest string) ([]byte, error) {
	return p.document(ctx, digest, func(s *source) (io.ReadCloser, error) { return s.blob(ctx, digest) })
}

// document reads a small blob from the cache, and first fetches it if it is missing there.
func (p pull) document(ctx context.Context, digest string, fetch func(*source) (io.ReadCloser, error)) ([]byte, error) {
	if !format.IsDigest(digest) {
		return nil, format.Malformed("a digest in it is not SHA-256")
	}
	if p.cache.Has(digest) {
		if content, err := p.cache.document(digest); !errors.Is(err, fs.ErrNotExist) {
			return content, err
		}
	}
	err := p.sources.try(ctx, func(s *source) error {
		body, err := fetch(s)
		if err != nil {
			return err
		}
		err = p.store(ctx, digest, body, format.MaxDocumentBytes)
		if errors.Is(err, errOverlong) {
			return format.ErrDocumentTooLarge
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return p.cache.document(digest)
}

func (p pull) store(ctx context.Context, digest string, body io.ReadCloser, most int64) error {
	defer body.Close()
	err := p.cache.put(ctx, digest, body, most)
	if errors.Is(err, errMismatch) {
		return sourceError{err}
	}
	return err
}

func (p pull) layers(ctx context.Context, layers []v1.Descriptor, say func(string, ...any)) error {
	var missing []v1.Descriptor
	var size int64
	for _, layer := range layers {
		listed := slices.ContainsFunc(missing, func(other v1.Descriptor) bool { return other.Digest == layer.Digest })
		if !listed && !p.cache.Has(layer.Digest.String()) {
			missing = append(missing, layer)
			size += layer.Size
		}
	}
	if len(missing) == 0 {
		say("The image's layers are cached")
		return nil
	}
	say("Pulling %d of %d layers (%s)", len(missing), len(layers), humanize.IBytes(uint64(size)))
	var saying sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for _, layer := range missing {
		group.Go(func() error {
			if err := p.layerWithRetries(ctx, layer); err != nil {
				return err
			}
			saying.Lock()
			defer saying.Unlock()
			say("Pulled %s (%s)", short(layer.Digest.String()), humanize.IBytes(uint64(layer.Size)))
			return nil
		})
	}
	return group.Wait()
}

// layerWithRetries also begins again a download that broke off, which the library's own retries cannot.
func (p pull) layerWithRetries(ctx context.Context, layer v1.Descriptor) error {
	for attempt := 1; ; attempt++ {
		err := p.sources.try(ctx, func(s *source) error { return p.layer(ctx, s, layer) })
		if attempt == layerAttempts || !errors.Is(err, ErrUnreachable) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(attempt) * retryPause):
		}
	}
}

func (p pull) layer(ctx context.Context, s *source, layer v1.Descriptor) error {
	body, err := s.blob(ctx, layer.Digest.String())
	for _, address := range layer.URLs[:min(len(layer.URLs), maxForeignURLs)] {
		if err != nil && !s.wire.isMirror {
			body, err = s.foreignBlob(ctx, address)
		}
	}
	if err != nil {
		return err
	}
	err = p.store(ctx, layer.Digest.String(), body, layer.Size)
	if errors.Is(err, errOverlong) {
		return sourceError{err}
	}
	return err
}
