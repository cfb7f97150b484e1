package recipe

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha512"
	_ "embed"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"emberbox/agents"
	"emberbox/core"
)

//go:embed packages.sh
var packagesScript string

// MaxPackageBytes bounds what npm may hand over as an agent.
const MaxPackageBytes = 512 * core.MiB

// Fetch has npm, in a guest of the base template, get an agent's package, and copies it out.
// With no registry, npm's own is used.
func (w *Workshop) Fetch(ctx context.Context, pkg agents.Package, registry string, to io.Writer) error {
	// Unlike npm pack, this does not unpack it. The package is the largest thing in the cache.
	const script = `npm cache add --cache /cache ${2:+--registry "$2"} --no-update-notifier "$1"
		mv "$(ls -S /cache/_cacache/content-v2/*/*/*/* | head -n 1)" /package`
	if err := w.asRoot(ctx, "fetching "+pkg.Spec+" with npm", script, pkg.Spec, registry); err != nil {
		return err
	}
	file, err := w.guest.Open(ctx, "/package")
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha512.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), io.LimitReader(file, MaxPackageBytes)); err != nil {
		return err
	}
	if "sha512-"+base64.StdEncoding.EncodeToString(hash.Sum(nil)) != pkg.Integrity {
		return core.Errorf(core.StepFailed,
			"the download from npm does not match the official %s; the operator should check --npm-registry", pkg.Spec)
	}
	return nil
}

// systemDir matches the directories that must not be given to a user.
var systemDir = regexp.MustCompile(`^/?$|^/(home|opt|tmp|var|usr|usr/local)/?$|` +
	`^/(root|etc|s?bin|lib\w*|usr(/local)?/(s?bin|lib\w*))(/|$)`)

// wants are what an agent asks of an image.
type wants struct {
	// packages fail the build if the image's package manager cannot install them. extras never do.
	packages, extras []string
	env              map[string]string
}

func wantsOf(kind agents.Kind, musl bool) wants {
	w := wants{packages: []string{"bash", "git"}, extras: append([]string{"ca-certificates", "sudo"}, kind.Tools...)}
	if musl {
		w.packages = append(w.packages, "libgcc", "libstdc++")
	}
	// The ripgrep that Claude Code brings is for glibc.
	if musl && kind.Name == "claude-code" {
		w.extras = append(w.extras, "ripgrep")
		w.env = map[string]string{"USE_BUILTIN_RIPGREP": "0"}
	}
	return w
}

// arguments are those for packagesScript.
func (w wants) arguments() []string {
	return slices.Concat([]string{"wanted"}, w.packages, []string{"--"}, w.extras)
}

// AddAgent gives the image an agent, and the tools and the user that it needs.
// fetch returns the path of a package on the host.
func (w *Workshop) AddAgent(ctx context.Context, kind agents.Kind, fetch func(agents.Package) (string, error)) error {
	const what = "adding the agent"
	w.log.Say("Adding git, CA certificates, sudo and a user for %s", kind.Display)
	// An image may have musl as a mere package.
	const whichLibc = "test -e /lib/ld-musl-x86_64.so.1 && ! test -e /lib64/ld-linux-x86-64.so.2 && echo musl || true"
	libc, err := w.ask(ctx, what, whichLibc)
	if err != nil {
		return err
	}
	musl := libc == "musl"
	wants := wantsOf(kind, musl)
	if err := w.asRoot(ctx, what, packagesScript, wants.arguments()...); err != nil {
		return err
	}
	maps.Copy(w.Defaults.Env, wants.env)
	if err := w.addAgentUser(ctx, what); err != nil {
		return err
	}
	pkg := kind.Package(musl)
	if pkg.Spec == "" {
		return nil
	}
	archive, err := fetch(pkg)
	if err != nil {
		return err
	}
	w.log.Say("Adding %s", pkg.Spec)
	dir := "/opt/emberbox/" + kind.Name
	if err := w.unpack(ctx, archive, dir); err != nil {
		return err
	}
	const script = `chown -R 0:0 "${1%/*}"; chmod 755 "$1/$2"; mkdir -p /usr/local/bin; ln -sf "$1/$2" "/usr/local/bin/$3"`
	return w.asRoot(ctx, what, script, dir, pkg.Program, pkg.Command)
}

// addAgentUser keeps the image's own user if that is an ordinary one, and otherwise makes one.
func (w *Workshop) addAgentUser(ctx context.Context, what string) error {
	wanted, _, _ := strings.Cut(w.Defaults.User, ":")
	name, err := w.ask(ctx, what, `while IFS=: read -r name _ id _ _ home _; do
		if { [ "$name" = "$1" ] || [ "$id" = "$1" ]; } && [ "$id" != 0 ] && [ -d "$home" ]; then echo "$name"; break; fi
	done </etc/passwd || true`, wanted)
	if err != nil {
		return err
	}
	if systemDir.MatchString(w.Defaults.Dir) {
		if w.Defaults.Dir != "" {
			w.log.Say("Commands will start in %s, since %s is the system's", core.Workspace, w.Defaults.Dir)
		}
		w.Defaults.Dir = ""
	}
	if name == "" {
		name = "user"
		// A home that the image set was another user's.
		delete(w.Defaults.Env, "HOME")
	}
	if err := w.become(ctx, what, core.StepUser{Name: name, Sudo: true}); err != nil {
		return err
	}
	w.Defaults.Dir = cmp.Or(w.Defaults.Dir, core.Workspace)
	return w.asRoot(ctx, what, `chown -R "$1" "$2"`, w.owner(), w.Defaults.Dir)
}

// unpack writes a package's files one by one, since the image may have no tar.
func (w *Workshop) unpack(ctx context.Context, archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(plain)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		name := path.Join(dir, strings.TrimPrefix(header.Name, "package/"))
		mode := uint32(header.Mode)&0o755 | 0o644
		if _, err := w.guest.Write(ctx, name, &mode, entries); err != nil {
			return err
		}
	}
}
