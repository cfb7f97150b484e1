package trust

import (
	"path/filepath"
	"slices"
	"strings"
)

// runtimeNames are the programs that start containers from OCI bundles, for Docker, BuildKit, containerd and Podman.
var runtimeNames = []string{"runc", "buildkit-runc", "crun"}

// valueOptions may come before a runtime's command, and are followed by a value.
var valueOptions = []string{"--root", "--log", "--log-format", "--log-level", "--criu", "--rootless", "--cgroup-manager"}

// PrepareContainer makes what a container runtime is about to start trust the authorities. The runtime has
// these arguments, its own name first, and runs in dir.
func PrepareContainer(args []string, dir string, authorities []byte) error {
	command, options := splitCommand(args)
	switch command {
	case "create", "run":
		bundle := optionValue(options, "--bundle", "-b")
		return equipContainer(absolute(dir, bundle), authorities)
	case "exec":
		// This names no bundle, but containerd runs it in the container's.
		if process := optionValue(options, "--process"); process != "" {
			return equipProcess(dir, absolute(dir, process), authorities)
		}
	}
	return nil
}

// splitCommand returns a runtime's command, and all that follows it.
func splitCommand(args []string) (command string, options []string) {
	for i := 1; i < len(args); i++ {
		if slices.Contains(valueOptions, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i], args[i+1:]
		}
	}
	return "", nil
}

func optionValue(options []string, names ...string) string {
	for i, option := range options {
		name, value, joined := strings.Cut(option, "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			return value
		case i+1 < len(options):
			return options[i+1]
		}
	}
	return ""
}

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}
