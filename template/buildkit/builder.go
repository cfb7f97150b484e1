package buildkit

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/template/buildcontext"
	"emberbox/template/oci"
	"emberbox/template/oci/format"
	"emberbox/template/recipe"
	"emberbox/vm/guest"
)

var (
	//go:embed daemon.sh
	daemonScript string
	//go:embed build.sh
	buildScript string
)

// The build's files in the guest.
const (
	daemonFile  = "/build/daemon.json"
	dockerfile  = "/build/file/Dockerfile"
	contextsDir = "/build/contexts"
	resultFile  = "/build/result.json"
	blobsDir    = "/build/image/blobs/sha256"
)

// choreLimit bounds the daemon's start, and the clearing up after a build.
const choreLimit = 10 * time.Minute

// Request is one Dockerfile to build.
type Request struct {
	Dockerfile core.Dockerfile
	// Files are what it may copy, or nil.
	Files *buildcontext.Selection
	// Secrets has a stand-in for each variable. The Dockerfile gets it as a build secret and as an ARG of that name.
	Secrets map[string]string
	NoCache bool
}

// Builder is a guest that was booted from the template emberbox/docker, and whose outlet the Registry has diverted.
type Builder struct {
	Guest    *guest.Client
	Registry *Registry
	Log      recipe.Log
}

// Start makes sure that BuildKit runs. A guest that was saved after an earlier build has it running already.
func (b Builder) Start(ctx context.Context) error {
	if err := b.write(ctx, daemonFile, encode(daemonSettings())); err != nil {
		return err
	}
	return b.chore(ctx, "start BuildKit", daemonScript, daemonFile)
}

// Build builds an image, and returns the digest by which Import knows it.
func (b Builder) Build(ctx context.Context, request Request) (digest string, err error) {
	contextDir, err := b.deliver(ctx, request)
	if err != nil {
		return "", err
	}
	command := core.Shell(buildScript, append(options(request), contextDir)...)
	progress := &transcript{log: b.Log, file: request.Dockerfile.Name}
	command.Env = map[string]string{}
	for variable, standIn := range request.Secrets {
		command.Env[secretPrefix+variable] = standIn
	}
	exit, err := b.Guest.Run(ctx, guest.NewCommand(command), progress.write)
	switch pullErr := b.Registry.firstFailure(); {
	case err != nil:
		return "", err
	case exit.Code == 0:
		return b.readDigest(ctx)
	case pullErr != nil && core.CodeOf(pullErr) != core.Internal:
		return "", core.Errorf(core.CodeOf(pullErr), "%s: %v", progress.where(), pullErr)
	}
	return "", progress.failure(exit.Code)
}

// secretPrefix keeps a secret's variable, whatever it is called, from being a setting of Docker's client.
const secretPrefix = "EMBERBOX_SECRET_"

func options(request Request) []string {
	options := []string{"--file=" + dockerfile, "--target=" + request.Dockerfile.Target, fmt.Sprint("--no-cache=", request.NoCache)}
	for _, name := range slices.Sorted(maps.Keys(request.Secrets)) {
		options = append(options, "--secret=id="+name+",env="+secretPrefix+name, "--build-arg="+name+"="+request.Secrets[name])
	}
	for _, name := range slices.Sorted(maps.Keys(request.Dockerfile.Args)) {
		options = append(options, "--build-arg="+name+"="+request.Dockerfile.Args[name])
	}
	return options
}

// deliver gives the guest a request's files, and returns the directory of its context.
func (b Builder) deliver(ctx context.Context, request Request) (contextDir string, err error) {
	texts := map[string]string{
		dockerfile:                  request.Dockerfile.Text,
		"/build/client/config.json": encode(clientSettings(b.Registry)),
		"/build/policy.json":        encode(sourcePolicy()),
	}
	for name, text := range texts {
		if err := b.write(ctx, name, text); err != nil {
			return "", err
		}
	}
	if request.Files == nil {
		contextDir = path.Join(contextsDir, "empty")
		return contextDir, b.chore(ctx, "make an empty context", `mkdir -p "$1"`, contextDir)
	}
	// In a directory whose name it has seen before, BuildKit takes a file of the same size and time for unchanged.
	contextDir = path.Join(contextsDir, request.Files.Digest())
	archive := request.Files.Tar(ctx)
	defer archive.Close()
	_, err = b.Guest.Unpack(ctx, contextDir, "0", archive)
	return contextDir, err
}

func (b Builder) readDigest(ctx context.Context) (string, error) {
	file, err := b.Guest.Open(ctx, resultFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var result struct {
		Digest string `json:"containerimage.digest"`
	}
	err = json.NewDecoder(io.LimitReader(file, format.MaxDocumentBytes)).Decode(&result)
	return result.Digest, err
}

// Import copies to the team's cache those parts of a built image that it lacks.
func (b Builder) Import(ctx context.Context, digest string, limit int64) (oci.Image, error) {
	return b.Registry.cache.Import(ctx, digest, limit, func(digest string) (io.ReadCloser, error) {
		return b.Guest.Open(ctx, path.Join(blobsDir, strings.TrimPrefix(digest, "sha256:")))
	})
}

// Tidy removes a build's files, and trims the cache. The layers of the last image stay where it was exported,
// so that the next export need not write them again.
func (b Builder) Tidy(ctx context.Context, last oci.Image) error {
	const script = `contexts=$1 blobs=$2 keep=$3; shift 3
		rm -rf "$contexts" /build/client/config.json /build/image/index.json /build/image/ingest
		for blob in "$blobs"/*; do
			case " $* " in *" sha256:${blob##*/} "*) ;; *) rm -f "$blob" ;; esac
		done
		curl --silent --show-error --fail --unix-socket /run/docker.sock --output /dev/null --request POST \
			"http://docker/build/prune?all=true&keep-storage=$keep"`
	args := append([]string{contextsDir, blobsDir, fmt.Sprint(CacheGiB * core.GiB)}, last.Layers...)
	return b.chore(ctx, "trim the build cache", script, args...)
}

func (b Builder) write(ctx context.Context, name, text string) error {
	_, err := b.Guest.Write(ctx, name, nil, strings.NewReader(text))
	return err
}

// chore runs a script of the server's own.
func (b Builder) chore(ctx context.Context, doing, script string, args ...string) error {
	command := core.Shell(script, args...)
	command.Timeout = choreLimit
	exit, err := b.Guest.Run(ctx, guest.NewCommand(command), b.Log.Output)
	if err == nil && exit.Code != 0 {
		return core.Errorf(core.InfrastructureFailed, "the builder could not %s; the log has the cause", doing)
	}
	return err
}
