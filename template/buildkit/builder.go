package buildkit

import (
	"archive/tar"
	"bytes"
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

//go:embed daemon.sh
var daemonScript string

// A build's files in the guest.
const (
	workDir     = "/build"
	dockerfile  = workDir + "/file/Dockerfile"
	clientFile  = workDir + "/client/config.json"
	policyFile  = workDir + "/policy.json"
	contextsDir = workDir + "/contexts"
	imageDir    = workDir + "/image" // an OCI layout
	resultFile  = workDir + "/result.json"
)

// buildx is run without Docker's own client, which would only start it.
const buildx = "/usr/libexec/docker/cli-plugins/docker-buildx"

// choreLimit bounds the daemon's start, and the clearing up after a build.
const choreLimit = 10 * time.Minute

// Request is one Dockerfile to build.
type Request struct {
	Dockerfile core.Dockerfile
	// Files are what it may copy.
	Files buildcontext.Selection
	// Secrets has a stand-in for each variable. The Dockerfile gets it as a build secret and as an ARG of that name.
	Secrets map[string]string
	NoCache bool
	// Scope is a short word. A RUN step is taken from the cache only if it ran in the same scope.
	Scope string
	// Pull brings an image that it names into the team's cache, and returns the image with its digest.
	Pull func(ctx context.Context, reference string) (oci.Image, string, error)
	// Previous is the digest of what the template's last build made, if that is known. Most of its layers may come again.
	Previous string
}

// Builder is a guest that was booted from the template emberbox/docker, and whose outlet the Registry has diverted.
type Builder struct {
	Guest    *guest.Client
	Registry *Registry
	Log      recipe.Log
}

// Start makes sure that BuildKit runs. A guest that was saved after an earlier build has it running already.
func (b Builder) Start(ctx context.Context) error {
	return b.chore(ctx, "start BuildKit", daemonScript, encode(daemonSettings()))
}

// Build builds an image, and returns the digest by which Import knows it.
func (b Builder) Build(ctx context.Context, request Request) (digest string, err error) {
	password := b.Registry.open(func(ctx context.Context, reference string) (string, error) {
		image, digest, err := request.Pull(ctx, reference)
		if err != nil {
			return "", err
		}
		return digest, b.write(ctx, placeholders(image))
	})
	contextDir, err := b.deliver(ctx, request, password)
	if err != nil {
		return "", err
	}
	b.Log.Say("Building %s", request.Dockerfile.Name)
	progress := &transcript{log: b.Log, file: request.Dockerfile.Name}
	exit, err := b.Guest.Run(ctx, guest.NewCommand(buildCommand(request, contextDir)), progress.write)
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

func buildCommand(request Request, contextDir string) core.Command {
	argv := []string{
		buildx, "build", "--progress=plain", "--provenance=false", "--metadata-file=" + resultFile,
		"--output=type=oci,tar=false,compression=uncompressed,dest=" + imageDir,
		"--file=" + dockerfile, "--target=" + request.Dockerfile.Target, fmt.Sprint("--no-cache=", request.NoCache),
	}
	if request.Scope != "" {
		// The host name is part of each RUN step's key in the cache.
		argv = append(argv, "--build-arg=BUILDKIT_SANDBOX_HOSTNAME=build-"+request.Scope)
	}
	env := map[string]string{
		"DOCKER_CONFIG": path.Dir(clientFile), "EXPERIMENTAL_BUILDKIT_SOURCE_POLICY": policyFile, "BUILDX_GIT_INFO": "false",
	}
	for _, name := range slices.Sorted(maps.Keys(request.Secrets)) {
		env[secretPrefix+name] = request.Secrets[name]
		argv = append(argv, "--secret=id="+name+",env="+secretPrefix+name, "--build-arg="+name+"="+request.Secrets[name])
	}
	for _, name := range slices.Sorted(maps.Keys(request.Dockerfile.Args)) {
		argv = append(argv, "--build-arg="+name+"="+request.Dockerfile.Args[name])
	}
	return core.Command{Argv: append(argv, contextDir), Env: env}
}

// placeholders returns an empty file for each layer of an image that the host has.
// BuildKit exports no blob whose file is there already, and Import reads none that the host has.
func placeholders(image oci.Image) map[string]string {
	files := map[string]string{}
	for _, layer := range image.Layers {
		files[blobFile(layer)] = ""
	}
	return files
}

func blobFile(digest string) string {
	return path.Join(imageDir, "blobs", strings.Replace(digest, ":", "/", 1))
}

// deliver gives the guest a request's files, and returns the directory of its context.
func (b Builder) deliver(ctx context.Context, request Request, password string) (contextDir string, err error) {
	previous, _ := b.Registry.cache.Find(ctx, request.Previous) // without it, more is exported
	files := placeholders(previous)
	files[dockerfile] = request.Dockerfile.Text
	files[clientFile] = encode(clientSettings(password))
	files[policyFile] = encode(sourcePolicy())
	if err := b.write(ctx, files); err != nil {
		return "", err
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
		return b.Guest.Open(ctx, blobFile(digest))
	})
}

// Tidy removes a build's files, and trims the cache.
func (b Builder) Tidy(ctx context.Context) error {
	const script = `rm -rf "$1"
		curl --silent --show-error --fail --unix-socket /run/docker.sock --output /dev/null --request POST \
			"http://docker/build/prune?all=true&keep-storage=$2"`
	return b.chore(ctx, "trim the build cache", script, workDir, fmt.Sprint(CacheGiB*core.GiB))
}

// write puts small files in the guest, by their paths. They go as one archive, since each call waits for the disk.
func (b Builder) write(ctx context.Context, files map[string]string) error {
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for name, text := range files {
		header := &tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o644, Size: int64(len(text)), ModTime: time.Now()}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
	}
	if err := out.Close(); err != nil {
		return err
	}
	_, err := b.Guest.Unpack(ctx, "/", "0", &archive)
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
