package template

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/egress"
	"emberbox/internal/jobs"
	"emberbox/secrets"
	"emberbox/secrets/keyring"
	"emberbox/template/buildcontext"
	"emberbox/template/oci"
	"emberbox/vm"
	"emberbox/vm/store"
)

// recheckLimit is how long a create waits for a registry, when it has an older answer to go by.
const recheckLimit = 10 * time.Second

// HasLayer returns core.NotFound unless the actor's team has a part of an image on this host.
func (s *Service) HasLayer(_ context.Context, actor core.Actor, digest string) error {
	if err := confine.CheckImages(actor); err != nil {
		return err
	}
	if !s.images.layers(actor.TeamID).Has(digest) {
		return core.Errorf(core.NotFound, "there is no layer %.80q; upload it with PUT", digest)
	}
	return nil
}

// PutLayer stores a part of an image for the actor's team: its configuration under its id, or a layer, uncompressed.
func (s *Service) PutLayer(ctx context.Context, actor core.Actor, digest string, content io.Reader) error {
	if err := confine.CheckImages(actor); err != nil {
		return err
	}
	return s.images.layers(actor.TeamID).Put(ctx, digest, content)
}

// PutContext stores a build's context for the actor's team, and returns the digest by which a spec names it.
func (s *Service) PutContext(ctx context.Context, actor core.Actor, archive io.Reader) (digest string, err error) {
	if err := confine.CheckImages(actor); err != nil {
		return "", err
	}
	return s.images.layers(actor.TeamID).Add(ctx, archive, buildcontext.MaxArchiveBytes, buildcontext.ErrTooLarge)
}

// ContextPart is a context that has been stored, as a buildcontext.Part of a larger one.
type ContextPart struct {
	Digest, Dir string
	Mode        *int64
}

// MergeContexts stores a context that is made of others, and returns its digest.
func (s *Service) MergeContexts(ctx context.Context, actor core.Actor, stored []ContextPart) (digest string, err error) {
	parts := make([]buildcontext.Part, len(stored))
	for i, part := range stored {
		parts[i] = buildcontext.Part{Archive: s.images.archive(actor.TeamID, part.Digest), Dir: part.Dir, Mode: part.Mode}
	}
	merged := buildcontext.Merge(ctx, parts)
	defer merged.Close()
	return s.PutContext(ctx, actor, merged)
}

// images gets OCI images for a team, with the team's own cache of layers and its own passwords.
type images struct {
	db      *db.DB
	host    *vm.Host
	egress  *egress.Egress
	secrets *keyring.Service
	mirrors oci.Mirrors
}

func (im *images) layers(teamID string) oci.Cache {
	return oci.Cache{Dir: im.host.Store.Path(store.Layers, teamID), Room: im.host.AdmitBytes}
}

func errNoContext(digest string) error {
	return core.Errorf(core.BadRequest, "the context %.19s is not on the server; upload it again", digest)
}

// archive returns a context that a team has uploaded.
func (im *images) archive(teamID, digest string) buildcontext.Archive {
	return func() (io.ReadCloser, error) {
		file, err := im.layers(teamID).Open(digest)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errNoContext(digest)
		}
		return file, err
	}
}

// pull brings an image that a Dockerfile names into a team's cache, and returns it with its digest.
func (im *images) pull(ctx context.Context, teamID, reference string, say func(string, ...any)) (oci.Image, string, error) {
	digest, err := im.resolve(ctx, teamID, reference)
	if err != nil {
		return oci.Image{}, "", err
	}
	image, err := im.puller(ctx, teamID).Pull(ctx, reference, digest, oci.MaxImageBytes, say)
	return image, digest, err
}

func (im *images) puller(ctx context.Context, teamID string) oci.Puller {
	return oci.Puller{
		Cache:   im.layers(teamID),
		Mirrors: im.mirrors,
		Dial:    im.egress.Dial,
		Proxy:   im.egress.Proxy(),
		Roots:   im.egress.Roots(),
		Login:   func(registry string) (user, password string) { return im.login(ctx, teamID, registry) },
	}
}

// login finds, in a team's vault, a password whose hosts include the registry. Without one the pull is anonymous.
func (im *images) login(ctx context.Context, teamID, registry string) (user, password string) {
	vault, _, err := im.db.Secrets.List(ctx, teamID, core.Page{})
	jobs.LogFailure(err, "look for a registry's password")
	hostname, _, _ := strings.Cut(registry, ":")
	for _, secret := range vault {
		for _, host := range secret.Hosts {
			if !oci.SameRegistry(host, registry) {
				host = hostname // a wildcard among the secret's hosts may cover it
			}
			if user, ok := secrets.BasicUser(secret, host); ok {
				value, err := im.secrets.Value(ctx, secret.ID)
				jobs.LogFailure(err, "read a registry's password")
				return user, value.Value
			}
		}
	}
	return "", ""
}

func digestSetting(teamID, image string) string {
	return "image " + teamID + " " + image
}

// lastDigest returns the digest that an image's name had when the team last used it, or nothing.
func (im *images) lastDigest(ctx context.Context, teamID, image string) (string, error) {
	return im.db.Settings.Get(ctx, digestSetting(teamID, image))
}

// resolve returns the digest that an image's name has now. If the registry is down or slow, the last digest will do.
func (im *images) resolve(ctx context.Context, teamID, image string) (string, error) {
	last, err := im.lastDigest(ctx, teamID, image)
	if err != nil {
		return "", err
	}
	asking := ctx
	if last != "" {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeout(ctx, recheckLimit)
		defer cancel()
	}
	digest, err := im.puller(ctx, teamID).Resolve(asking, image)
	unanswered := errors.Is(err, oci.ErrUnreachable) || asking.Err() != nil
	if last != "" && (digest == last || unanswered) {
		return last, nil
	}
	if err != nil {
		return "", err
	}
	return digest, im.db.Settings.Set(ctx, digestSetting(teamID, image), digest)
}
