package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"emberbox/vm/guest/smallfile"
	"emberbox/vm/guest/wire"
)

// A container gets a directory of files, and variables that point at them. Neither becomes part of an image that is
// built or committed: the variables are only in the runtime's spec, and the mount point is in the container's /dev,
// which is in memory. A mount over the image's own bundle would reach more programs, but update-ca-certificates
// could then not replace that file, and installing ca-certificates would fail.
const (
	insideDir = "/dev/emberbox"
	// outsideDir is in the container's OCI bundle, so it is removed with that.
	outsideDir = "emberbox-trust"
)

// systemJavaStores are where Debian, Alpine and Red Hat keep the cacerts of their JDKs.
var systemJavaStores = []string{"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"}

type container struct {
	spec
	bundle      string
	authorities []byte
}

// equipContainer edits the spec of a container that is about to be made.
func equipContainer(bundle string, authorities []byte) error {
	c := container{bundle: bundle, authorities: authorities}
	name := filepath.Join(bundle, "config.json")
	config, err := readDocument(name, &c.spec)
	if err != nil {
		return err
	}
	if !c.isEquipped() {
		dev, _, ok := c.mountOver(insideDir)
		if !ok || dev.isBind() && slices.Contains(dev.Options, "ro") {
			return errors.New("the container has no /dev in which to mount the authorities")
		}
		options := []string{"bind", "ro", "nosuid", "nodev", "noexec"}
		// The source is relative, so that a bundle still runs once it has been moved.
		if err := config.addMount(mount{insideDir, "bind", outsideDir, options}); err != nil {
			return err
		}
	}
	env, err := c.equip(c.Process.Env)
	if err != nil {
		return err
	}
	if err := config.setEnv(env); err != nil {
		return err
	}
	return config.write(name)
}

// equipProcess edits the spec of one more process in a running container, as of docker exec or a health check.
func equipProcess(bundle, name string, authorities []byte) error {
	c := container{bundle: bundle, authorities: authorities}
	if _, err := readDocument(filepath.Join(bundle, "config.json"), &c.spec); err != nil {
		return err
	}
	if !c.isEquipped() {
		return nil
	}
	var known process
	settings, err := readDocument(name, &known)
	if err != nil {
		return err
	}
	env, err := c.equip(known.Env)
	if err != nil {
		return err
	}
	settings.set("env", env)
	return settings.write(name)
}

func (c container) isEquipped() bool {
	return slices.ContainsFunc(c.Mounts, func(m mount) bool { return m.Destination == insideDir })
}

func (c container) outside(file string) string { return filepath.Join(c.bundle, outsideDir, file) }

func inside(file string) string { return filepath.Join(insideDir, file) }

// equip writes the container's files, and returns a process's variables with those that point at the files.
func (c container) equip(own environment) (environment, error) {
	files := map[string][]byte{"authorities.crt": c.authorities, "bundle.crt": c.systemBundle()}
	variables := wire.TrustVariables(inside("bundle.crt"), inside("authorities.crt"))
	env := slices.Clone(own)

	// A variable that names a file of the image is pointed at a copy, which has the authorities too.
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		name := own.get(variable)
		if _, _, mounted := c.mountOver(name); mounted || !filepath.IsAbs(name) {
			continue
		}
		if bundle, err := c.read(name); err == nil {
			copied := copyName(name)
			files[copied] = joinPEM(bundle, c.authorities)
			env.set(variable, inside(copied))
		}
	}

	// Where these two use GnuTLS, they read no variable for authorities.
	wgetrc, _ := c.read("/etc/wgetrc")
	files["wgetrc"] = fmt.Appendf(nil, "ca_certificate = %s\n%s", inside("authorities.crt"), wgetrc)
	variables["SYSTEM_WGETRC"] = inside("wgetrc")
	files["apt.conf"] = fmt.Appendf(nil, "Acquire::https::CaInfo %q;\n", inside("bundle.crt"))
	variables["APT_CONFIG"] = inside("apt.conf")

	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		if _, isSet := own.lookup(variable); !isSet {
			env.set(variable, variables[variable])
		}
	}
	for file, content := range files {
		if err := smallfile.Ensure(c.outside(file), content, 0o644); err != nil {
			return nil, err
		}
	}
	c.equipJava(&env)
	return env, nil
}

// copyName is the same for all the variables that name one file.
func copyName(name string) string { return strings.ReplaceAll(name, "/", "_") }

// systemBundle is the container's own with the authorities. A container that has none may be about to install
// ca-certificates, so it gets the guest's.
func (c container) systemBundle() []byte {
	for _, name := range slices.Concat([]string{mainBundle}, otherBundles) {
		if bundle, err := c.read(name); err == nil && len(bundle) > 0 {
			return joinPEM(bundle, c.authorities)
		}
	}
	bundle, _ := smallfile.Read(mainBundle)
	return joinPEM(bundle, c.authorities)
}

// equipJava gives a container that has a JDK a copy of its store, with the authorities. Only JAVA_TOOL_OPTIONS
// can name that without a change to the image. A store of the user's choosing stays, and so does an empty variable.
func (c container) equipJava(env *environment) {
	const variable, property, file = "JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore=", "cacerts"
	own, isSet := env.lookup(variable)
	if isSet && own == "" || strings.Contains(own, property) {
		return
	}
	var stores []string
	if home := env.get("JAVA_HOME"); home != "" {
		for _, dir := range javaSecurityDirs {
			stores = append(stores, filepath.Join(home, dir, "jssecacerts"), filepath.Join(home, dir, "cacerts"))
		}
	}
	for _, name := range append(stores, systemJavaStores...) {
		cacerts, err := c.read(name)
		if err != nil {
			continue
		}
		// A store that we cannot read must stay in use.
		if renewJavaStore(c.outside(file), cacerts, c.authorities) == nil {
			env.set(variable, strings.TrimSpace(property+inside(file)+" "+own))
		}
		return
	}
}

// read returns a file as the container will see it.
func (c container) read(name string) ([]byte, error) {
	m, rest, mounted := c.mountOver(name)
	switch {
	case !mounted:
		return smallfile.ReadIn(absolute(c.bundle, c.Root.Path), name)
	case !m.isBind():
		return nil, fs.ErrNotExist
	case rest == ".":
		return smallfile.Read(absolute(c.bundle, m.Source))
	}
	return smallfile.ReadIn(absolute(c.bundle, m.Source), rest)
}
