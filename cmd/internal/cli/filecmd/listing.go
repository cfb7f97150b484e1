package filecmd

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// NotIgnored lists what is in a directory, without .git and without what git ignores. The names are relative and have
// slashes, and each directory comes before what it holds.
func NotIgnored(ctx context.Context, dir string) ([]string, error) {
	p, err := planUpload(ctx, dir, options{exclude: []string{".git"}})
	return p.names, err
}

// Tracked lists the files that git tracks in a directory and its submodules, by their relative names.
func Tracked(ctx context.Context, dir string) ([]string, error) {
	if top, err := repositoryTop(ctx, dir); err != nil || top == "" {
		return nil, err
	}
	out, err := runGit(ctx, dir, "ls-files", "-z", "--recurse-submodules")
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// LineWithSecret returns the number of the line for which cp would refuse a file, or 0. The file's path is absolute.
func LineWithSecret(ctx context.Context, file string) (int, error) {
	if gitConfig.MatchString(filepath.ToSlash(file)) {
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
			return 0, err
		}
		return findLine(file, gitCredential.MatchString)
	}
	line, err := LineWithKey(file)
	if line > 0 && isTracked(ctx, file) {
		return 0, nil
	}
	return line, err
}
