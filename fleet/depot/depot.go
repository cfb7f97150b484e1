// Package depot keeps parcels of sparse files in an S3-compatible object store.
//
// A file is cut into pieces of 1 MiB. Those that are all zeros are left out, and so is any that a like parcel
// already has; the rest are objects, compressed with Zstandard. An index lists each piece with its SHA-256,
// and the caller keeps the index's own, so nothing that the store returns is believed unchecked.
//
// Every format that was released stays readable. Format 1 is, under the fleet's root:
//
//	fleet                  marks the root as this fleet's
//	TEAM/PARCEL/index      an index, as JSON
//	TEAM/PARCEL/SHA-256    a piece that this parcel was the first to have
//
// No name is ever written twice, so Sweep needs no lock. Teams share no object.
package depot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"emberbox/core"
)

const (
	// transfers is how many pieces of a parcel are on their way at once.
	transfers   = 8
	objectLimit = 2 * time.Minute
	checkLimit  = 10 * time.Second
	// foundLimit is over the 20 s that SeaweedFS can take for a new bucket's first object.
	foundLimit = time.Minute
	markName   = "fleet"
	// maxObjectBytes is over the index of the largest disk.
	maxObjectBytes = 512 * core.MiB
)

// ErrDamaged means that the store has lost an object, or changed it.
var ErrDamaged = errors.New("the object store's copy is damaged")

var errUsage = errors.New("--object-store must be a URL such as s3://BUCKET/PREFIX?endpoint=https://HOST:PORT&region=REGION, in which only the bucket is required")

// Depot is one fleet's part of a bucket.
type Depot struct {
	client       *minio.Client
	bucket, root string
}

// New reads an s3:// URL, and does not reach the store yet. Keys come from where AWS's own tools find them.
func New(address string) (*Depot, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "s3" {
		return nil, errUsage
	}
	if u.User != nil {
		return nil, errors.New("--object-store takes no keys; give them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	query := u.Query()
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), "https://s3.amazonaws.com"))
	region := query.Get("region")
	query.Del("endpoint")
	query.Del("region")
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" || len(query) > 0 || s3utils.CheckValidBucketName(u.Host) != nil {
		return nil, errUsage
	}
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{}})
	client, err := minio.New(endpoint.Host, &minio.Options{Creds: keys, Secure: endpoint.Scheme == "https", Region: region, MaxRetries: 4})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUsage, err)
	}
	return &Depot{client: client, bucket: u.Host, root: strings.Trim(u.Path, "/")}, nil
}

// Of returns the part of the depot that is one fleet's.
func (d *Depot) Of(fleetID string) *Depot {
	return &Depot{client: d.client, bucket: d.bucket, root: path.Join(d.root, fleetID)}
}

// Found marks the depot as in use, and first makes its bucket if need be.
func (d *Depot) Found(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, foundLimit)
	defer cancel()
	_, err := d.put(ctx, markName, []byte(markName))
	if codeOf(err) != minio.NoSuchBucket {
		return err
	}
	if err := d.client.MakeBucket(ctx, d.bucket, minio.MakeBucketOptions{}); err != nil {
		return fmt.Errorf("make the bucket %s: %w", d.bucket, err)
	}
	_, err = d.put(ctx, markName, []byte(markName))
	return err
}

// Check returns nil if the store answers, and is the one in which the fleet was founded.
func (d *Depot) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	_, err := d.get(ctx, markName, sum([]byte(markName)))
	if errors.Is(err, ErrDamaged) || codeOf(err) == minio.NoSuchBucket {
		return fmt.Errorf("the bucket %s has no %s, so it is not where this fleet keeps its sandboxes; give every node the same --object-store", d.bucket, path.Join(d.root, markName))
	}
	return err
}

func codeOf(err error) string {
	refusal, _ := errors.AsType[minio.ErrorResponse](err)
	return refusal.Code
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// These options cannot be refused.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pieceBytes), zstd.WithEncoderConcurrency(transfers))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxObjectBytes))
		return d
	})
)

// put returns how many bytes it sent.
func (d *Depot) put(ctx context.Context, name string, data []byte) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, objectLimit)
	defer cancel()
	packed := encoder().EncodeAll(data, nil)
	// The store refuses what does not arrive with this MD5, so a second checksum for the signature would add nothing.
	options := minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true, DisableMultipart: true}
	if _, err := d.client.PutObject(ctx, d.bucket, path.Join(d.root, name), bytes.NewReader(packed), int64(len(packed)), options); err != nil {
		return 0, fmt.Errorf("write to the bucket %s: %w", d.bucket, err)
	}
	return int64(len(packed)), nil
}

func (d *Depot) get(ctx context.Context, name, wantSum string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, objectLimit)
	defer cancel()
	name = path.Join(d.root, name)
	object, err := d.client.GetObject(ctx, d.bucket, name, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	packed, err := io.ReadAll(io.LimitReader(object, maxObjectBytes))
	if codeOf(err) == minio.NoSuchKey {
		return nil, fmt.Errorf("%w: %s is missing", ErrDamaged, name)
	} else if err != nil {
		return nil, fmt.Errorf("read from the bucket %s: %w", d.bucket, err)
	}
	data, err := decoder().DecodeAll(packed, nil)
	if err != nil || sum(data) != wantSum {
		return nil, fmt.Errorf("%w: %s fails its checksum", ErrDamaged, name)
	}
	return data, nil
}

// list passes on the name of each object under a directory, and when it was written.
func (d *Depot) list(ctx context.Context, dir string, take func(name string, written time.Time)) error {
	for object := range d.client.ListObjectsIter(ctx, d.bucket, minio.ListObjectsOptions{Prefix: path.Join(d.root, dir) + "/", Recursive: true}) {
		if object.Err != nil {
			return fmt.Errorf("list the bucket %s: %w", d.bucket, object.Err)
		}
		take(strings.TrimPrefix(object.Key, d.root+"/"), object.LastModified)
	}
	return ctx.Err()
}
