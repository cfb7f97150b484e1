package trust

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"emberbox/vm/guest/smallfile"
	"emberbox/vm/guest/wire"
)

const (
	// ownFile is where update-ca-certificates looks on Debian and Alpine, so that it keeps the authorities.
	ownFile = "/usr/local/share/ca-certificates/emberbox.crt"
	// mainBundle is in every guest, whatever its system.
	mainBundle = "/etc/ssl/certs/ca-certificates.crt"

	sudoersFile = "/etc/sudoers.d/emberbox-trust"
	profileFile = "/etc/profile.d/emberbox-trust.sh"
)

var (
	// otherBundles are where systems unlike Debian and Alpine keep theirs.
	otherBundles = []string{
		"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
	// anchorDirs are what Red Hat, SUSE and Arch make their bundles from.
	anchorDirs = []string{
		"/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors", "/etc/ca-certificates/trust-source/anchors",
	}
)

// Variables are what every command gets, unless its image or its caller sets them.
func Variables() map[string]string { return wire.TrustVariables(mainBundle, ownFile) }

// System is a guest's file system.
type System struct {
	Root string
	// Env is the image's ENV, which may point programs at bundles of the image's own.
	Env map[string]string
	// Public are the authorities for an image that has none. Variables turn programs away from the lists that
	// they bring, so with only the server's authority those would trust no host that the gateway leaves unopened.
	Public []byte
}

func (s System) path(name string) string { return filepath.Join(s.Root, name) }

// Install puts authorities, in PEM, in the system's stores, in place of those that it put there last.
// It does all that it can before it returns an error.
func (s System) Install(authorities []byte) error {
	last, _ := smallfile.Read(s.path(ownFile))
	without := func(bundle []byte) []byte {
		if bytes.Contains(bundle, last) {
			bundle = bytes.ReplaceAll(bundle, last, nil)
		} else {
			// The system's tools have sorted them, or put comments between them.
			for _, certificate := range bytes.SplitAfter(last, []byte("-----END CERTIFICATE-----\n")) {
				bundle = bytes.ReplaceAll(bundle, certificate, nil)
			}
		}
		bundle = bytes.ReplaceAll(bundle, authorities, nil)
		return bytes.TrimSpace(bundle)
	}
	renew := func(bundle []byte) []byte { return joinPEM(without(bundle), authorities) }

	failures := []error{s.replace(authoritiesFile, authorities, 0o644)}
	var systemRoots []byte
	for _, name := range otherBundles {
		bundle, err := smallfile.Read(s.path(name))
		if err != nil {
			continue
		}
		if len(systemRoots) == 0 {
			systemRoots = without(bundle)
		}
		failures = append(failures, s.rewrite(name, renew))
	}
	failures = append(failures, s.rewrite(mainBundle, func(bundle []byte) []byte {
		if len(without(bundle)) == 0 {
			bundle = systemRoots
		}
		if len(bundle) == 0 {
			bundle = s.Public
		}
		return renew(bundle)
	}))
	for variable := range Variables() {
		if name := s.Env[variable]; filepath.IsAbs(name) && name != ownFile {
			_ = smallfile.Rewrite(s.path(name), renew) // one that cannot be written is the image's own fault
		}
	}
	whole := func([]byte) []byte { return authorities }
	for _, dir := range anchorDirs {
		if isDir(s.path(dir)) {
			failures = append(failures, s.rewrite(filepath.Join(dir, filepath.Base(ownFile)), whole))
		}
	}
	// This file comes after the bundles because it is the record of what to take out of them.
	failures = append(failures, s.rewrite(ownFile, whole))
	failures = append(failures, s.keepVariables())
	return errors.Join(failures...)
}

// InstallNSS keeps the authorities as a cert9.db, for PrepareChromium to point at.
func (s System) InstallNSS(database []byte) error {
	return s.replace(nssDir+"/cert9.db", database, 0o644)
}

// keepVariables carries the variables across sudo, and gives them to login shells, as of su - and ssh.
func (s System) keepVariables() error {
	const heading = "# Emberbox writes this at each boot, so that programs trust its certificate authority.\n"
	variables := Variables()
	names := slices.Sorted(maps.Keys(variables))
	sudoers := fmt.Appendf([]byte(heading), "Defaults env_keep += %q\n", strings.Join(names, " "))
	profile := []byte(heading)
	for _, name := range names {
		profile = fmt.Appendf(profile, "export %[1]s=\"${%[1]s-%[2]s}\"\n", name, variables[name])
	}
	// Each file is of use without the other, so both are tried.
	return errors.Join(s.replace(sudoersFile, sudoers, 0o440), s.replace(profileFile, profile, 0o644))
}

func (s System) rewrite(name string, edit func(old []byte) []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o755); err != nil {
		return err
	}
	return smallfile.Rewrite(s.path(name), edit)
}

func (s System) replace(name string, content []byte, mode fs.FileMode) error {
	return smallfile.Ensure(s.path(name), content, mode)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
