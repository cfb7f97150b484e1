package buildcontext

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"emberbox/core"
	"emberbox/template/devcontainer"
)

// MaxFileBytes bounds a file that describes a build. Each kind has a lower limit of its own.
const MaxFileBytes = core.MiB

// Project is a directory of this machine that describes a build. It may be a stranger's, so no link leads out of it.
type Project string

// Read returns a file, by its path in the project.
func (p Project) Read(name string) ([]byte, error) {
	file, err := p.Path(name)
	if err != nil {
		return nil, err
	}
	return ReadFile(file)
}

// Path returns where something of the project is on this machine.
func (p Project) Path(name string) (string, error) {
	top, err := realPath(string(p))
	if err != nil {
		return "", err
	}
	target, err := resolve(top, name)
	return filepath.Join(top, target), err
}

// Devcontainers lists the paths of the project's devcontainer.json files, for ChooseDevcontainer.
func (p Project) Devcontainers() (found []string) {
	for _, pattern := range devcontainer.Places {
		names, _ := fs.Glob(os.DirFS(string(p)), pattern) // the patterns are valid
		found = append(found, names...)
	}
	return found
}

// ChooseDevcontainer returns the usual file among those that a project has, or else the only one.
func ChooseDevcontainer(project string, found []string) (string, error) {
	switch {
	case len(found) == 0:
		return "", fmt.Errorf("%s has no %s; leave out --devcontainer, or name the file with --devcontainer=PATH",
			project, devcontainer.Places[0])
	case len(found) > 1 && strings.Count(found[0], "/") > 1:
		return "", fmt.Errorf("%s has several dev containers; choose one with --devcontainer=%s",
			project, strings.Join(found, " or --devcontainer="))
	}
	return found[0], nil
}

// ReadFile returns a small, ordinary file of this machine.
func ReadFile(name string) ([]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > MaxFileBytes {
		return nil, NotASmallFile(name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxFileBytes))
}

// NotASmallFile is the error for something that cannot describe a build.
func NotASmallFile(name string) error {
	return fmt.Errorf("%s must be a file of %d MiB at most", name, MaxFileBytes/core.MiB)
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// resolve follows the links in a path of a directory, whose own path has none. The result is relative, with slashes.
func resolve(dir, name string) (string, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(dir, target)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s leads out of %s; copy the file into that directory", name, dir)
	}
	return filepath.ToSlash(relative), nil
}
