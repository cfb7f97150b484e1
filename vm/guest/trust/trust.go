// Package trust makes a guest's programs trust the server's authorities, with no set-up.
//
// Install puts them where the system keeps its own, which is enough for most programs. Java, Chromium and
// containers have stores of their own, and may be installed anywhere and at any time, so Hooks see to each as
// it starts. Nothing here needs a program of the image, and nothing takes an authority of the image's away.
package trust

import (
	"encoding/pem"
	"slices"
	"strings"

	"emberbox/vm/guest/execwatch"
	"emberbox/vm/guest/smallfile"
)

// These are in the guest's memory, so they never outlast the server that they came from.
const (
	runDir          = "/run/emberbox-trust"
	authoritiesFile = runDir + "/authorities.crt"
	nssDir          = runDir + "/nssdb"
	javaDir         = runDir + "/java"
)

// Hooks are what to do before each program starts, by the name of its file.
func Hooks() map[string]execwatch.Hook {
	hooks := map[string]execwatch.Hook{"java": beforeJava}
	for _, name := range chromiumNames {
		hooks[name] = beforeChromium
	}
	for _, name := range runtimeNames {
		hooks[name] = beforeRuntime
	}
	return hooks
}

func beforeJava(launch execwatch.Launch) error {
	authorities, err := smallfile.Read(authoritiesFile)
	if err != nil {
		return err
	}
	// A JDK is seldom its user's to write.
	return PrepareJava(launch.Program, javaDir, authorities, launch.AsOwner)
}

func beforeChromium(launch execwatch.Launch) error {
	return launch.AsCaller(func(caller execwatch.Caller) error {
		// Root often has another user's home, and must not lock them out of its files.
		if err := caller.StandInFor(environment(caller.Env).get("HOME")); err != nil {
			return err
		}
		return PrepareChromium(caller.Env, nssDir)
	})
}

func beforeRuntime(launch execwatch.Launch) error {
	return launch.AsCaller(func(caller execwatch.Caller) error {
		authorities, err := smallfile.Read(authoritiesFile)
		if err != nil {
			return err
		}
		return PrepareContainer(caller.Args, caller.Dir, authorities)
	})
}

// decodePEM returns each certificate in DER.
func decodePEM(text []byte) [][]byte {
	var certificates [][]byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		certificates = append(certificates, block.Bytes)
	}
	return certificates
}

// joinPEM allows for a first text that does not end its last line.
func joinPEM(first, second []byte) []byte { return slices.Concat(first, []byte("\n"), second) }

// environment is a list of NAME=value, of which the last for a name counts.
type environment []string

func (e environment) lookup(name string) (value string, ok bool) {
	for _, pair := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

func (e environment) get(name string) string {
	value, _ := e.lookup(name)
	return value
}

func (e *environment) set(name, value string) {
	*e = slices.DeleteFunc(*e, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	*e = append(*e, name+"="+value)
}
