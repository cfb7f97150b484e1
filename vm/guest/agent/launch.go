package agent

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// launch is a command with the guest's defaults filled in.
type launch struct {
	argv []string
	env  map[string]string
	dir  string
	user account
}

func resolve(spec wire.Command) (launch, error) {
	who, err := findUser(cmp.Or(spec.User, defaults.User))
	if err != nil {
		return launch{}, err
	}
	layout := cmp.Or(spec.Layout, defaults.Layout, core.SuperserveLayout)
	if layout == core.SuperserveLayout {
		who = who.onSuperserve()
	}
	l := launch{user: who, env: environment(who, spec.Env), dir: string(spec.Dir)}
	for _, arg := range spec.Argv {
		l.argv = append(l.argv, string(arg))
	}
	if spec.FromHome && l.dir != "" {
		l.dir = underHome(l.dir, who.Home)
	}
	if !filepath.IsAbs(l.dir) {
		l.dir = filepath.Join(defaultDir(spec, layout, who.Home), l.dir)
	}
	if !isDir(l.dir) {
		return launch{}, core.Errorf(core.BadRequest,
			"the working directory %q does not exist in the sandbox; create it first", l.dir)
	}
	return l, nil
}

// defaultDir is where a command starts, unless it says otherwise. A directory that has been removed gives way to the next.
func defaultDir(spec wire.Command, layout core.Layout, home string) string {
	choices := []string{string(spec.Checkout), defaults.Dir}
	isProcess := spec.Durable && spec.Terminal == nil
	if !spec.FromHome && (isProcess || layout != core.SuperserveLayout) {
		choices = append(choices, core.Workspace)
	}
	for _, dir := range append(choices, home) {
		if isDir(dir) {
			return dir
		}
	}
	return "/"
}

// underHome resolves a path that is relative to a home directory, or that begins with ~ for it.
func underHome(path, home string) string {
	if filepath.IsAbs(path) {
		return path
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = path[1:]
	}
	return filepath.Join(home, path)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func isProgram(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// findProgram looks for a program on a PATH, as a shell that works in a directory would.
func findProgram(name, path, workingDir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(workingDir, dir)
		}
		if candidate := filepath.Join(dir, name); isProgram(candidate) {
			return candidate, nil
		}
	}
	return "", fs.ErrNotExist
}

func (l launch) environ() []string {
	pairs := make([]string, 0, len(l.env))
	for key, value := range l.env {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

func (l launch) credential() *syscall.Credential {
	credential := &syscall.Credential{Uid: uint32(l.user.Uid), Gid: uint32(l.user.Gid)}
	for _, gid := range l.user.Sgids {
		credential.Groups = append(credential.Groups, uint32(gid))
	}
	return credential
}
