package image

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"emberbox/vm/tool"
)

const (
	suite       = "trixie"
	hostKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// archiveKeys are the Debian project's public keys for this suite, from its
// debian-archive-keyring package. Ubuntu and older Debian hosts lack them.
//
//go:embed debian-13-keys.asc
var archiveKeys []byte

// Bootstrap installs Debian packages into a new tree, with the host's proxies,
// credentials and trust store. The variant is one of mmdebstrap's.
func (a Assets) Bootstrap(ctx context.Context, tree, variant string, packages ...string) error {
	program, err := tool.Mmdebstrap.Path()
	if err != nil {
		return err
	}
	// apt reads these as its own user, who cannot enter the data directory.
	keys, err := os.MkdirTemp("", "emberbox-keys-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(keys)
	settings := tree + ".apt.conf"
	defer os.Remove(settings)
	if err := writeAptFiles(ctx, keys, settings); err != nil {
		return err
	}
	args := []string{
		"--mode=root", "--architectures=amd64", "--variant=" + variant, "--include=" + strings.Join(packages, ","),
		"--keyring=" + keys, "--skip=check/signed-by", "--aptopt=" + settings,
		"--dpkgopt=force-unsafe-io",
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-include=/usr/share/doc/*/copyright",
		"--dpkgopt=path-exclude=/usr/share/man/man?/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		suite, tree,
	}
	cmd := exec.CommandContext(ctx, program, append(args, a.sources(ctx, true)...)...)
	cmd.Stdout, cmd.Stderr = a.Progress, a.Progress
	// It mounts /proc, /sys and /dev in the tree. In a namespace of its own, no crash leaves them there.
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("fetch Debian's packages: mmdebstrap: %w; "+
			"check the network, or name a mirror that has %s with --debian-mirror", err, suite)
	}
	// These were for the build, and may hold the host's passwords.
	return removeAll(tree, "etc/apt/apt.conf.d/99mmdebstrap", "etc/dpkg/dpkg.cfg.d/99mmdebstrap")
}

func writeAptFiles(ctx context.Context, keys, settings string) error {
	if err := os.Chmod(keys, 0o755); err != nil {
		return err
	}
	if err := writeFiles(keys, map[string]string{"debian.asc": string(archiveKeys)}); err != nil {
		return err
	}
	if err := copyHostKeyring(keys); err != nil {
		return err
	}
	// A host without apt settings has none to pass on.
	acquire, _ := tool.Program{Name: "apt-config"}.Run(ctx, "dump", "Acquire::http", "Acquire::https", "Acquire::ForceIPv4")
	return os.WriteFile(settings, []byte(acquire+`
Acquire::Retries "3";
Dir::Etc::netrc "/etc/apt/auth.conf";
Dir::Etc::netrcparts "/etc/apt/auth.conf.d";
`), 0o600)
}

// copyHostKeyring adds the host's own keys for Debian, if it has any, to a directory of keys.
//
// The mmdebstrap of Ubuntu 22.04 ignores --skip=check/signed-by. If the directory lacked any key of that keyring,
// it would have apt trust that keyring alone, which is older than the suite.
func copyHostKeyring(keys string) error {
	keyring, err := os.ReadFile(hostKeyring)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return writeFiles(keys, map[string]string{"host.gpg": string(keyring)})
}

// sources returns apt's source lines, or none to leave the choice to mmdebstrap.
func (a Assets) sources(ctx context.Context, withCredentials bool) []string {
	archive, security := a.Mirror, ""
	if archive == "" {
		archive = hostMirror(ctx, "Debian")
		security = hostMirror(ctx, "Debian-Security")
	}
	if archive == "" {
		return nil
	}
	var lines []string
	for _, source := range []struct{ url, suite string }{{archive, suite}, {security, suite + "-security"}} {
		mirror, err := url.Parse(strings.TrimSpace(source.url))
		if err != nil || source.url == "" {
			continue
		}
		if !withCredentials {
			mirror.User = nil
		}
		lines = append(lines, fmt.Sprintf("deb %s %s main", mirror, source.suite))
	}
	return lines
}

// hostMirror is where the host gets one of Debian's archives. On Ubuntu there is none.
func hostMirror(ctx context.Context, label string) string {
	apt := tool.Program{Name: "apt-get"}
	uris, _ := apt.Run(ctx, "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: "+label)
	for uri := range strings.FieldsSeq(uris) {
		if strings.HasPrefix(uri, "http") {
			return uri
		}
	}
	return ""
}

// writeFiles replaces files in a tree. It follows no link out of it.
func writeFiles(tree string, files map[string]string) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		_ = root.Remove(name)
		if err := root.WriteFile(name, []byte(content), 0o644); err != nil {
			return err
		}
		if err := root.Chmod(name, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func removeAll(tree string, names ...string) error {
	for _, name := range names {
		if err := os.RemoveAll(filepath.Join(tree, name)); err != nil {
			return err
		}
	}
	return nil
}

// removeTree deletes a build's directory, unless something of the host is mounted in it.
func removeTree(dir string) error {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("%s is mounted in an unfinished build; unmount it and try again", mounts[0].Mountpoint)
	}
	return os.RemoveAll(dir)
}
