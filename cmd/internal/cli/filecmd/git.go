package filecmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"emberbox/internal/gitenv"
)

const gitPatience = 5 * time.Minute

// runGit returns what git prints in a directory. The repository may have come from a sandbox, so its configuration
// gets no way to run a program: there is no file system monitor, and no transport.
func runGit(ctx context.Context, dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.fsmonitor="}, args...)...)
	cmd.Env = gitenv.With("LC_ALL=C", "GIT_ALLOW_PROTOCOL=none")
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git cannot say what it ignores in %q (%w): %.500q; install git or fix it, or pass --all",
			dir, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// isTracked reports whether git says that it tracks a file.
func isTracked(ctx context.Context, file string) bool {
	_, err := runGit(ctx, filepath.Dir(file), "ls-files", "--error-unmatch", "--", ":(literal)"+filepath.Base(file))
	return err == nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// repositoryTop returns the top of the working tree that holds dir, or "". It needs git only if there is a .git.
func repositoryTop(ctx context.Context, dir string) (string, error) {
	for above := dir; !exists(filepath.Join(above, ".git")); above = filepath.Dir(above) {
		if above == filepath.Dir(above) {
			return "", nil
		}
	}
	out, err := runGit(ctx, dir, "rev-parse", "--is-inside-work-tree", "--show-cdup")
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return "", err
	}
	inside, up, _ := strings.Cut(strings.TrimSpace(out), "\n")
	if inside != "true" {
		return "", nil
	}
	return filepath.Join(dir, up), nil
}

// ignoresDir reports whether a repository's rules ignore a directory below its top.
func ignoresDir(ctx context.Context, top, dir string) (bool, error) {
	relative, err := filepath.Rel(top, dir)
	if err != nil {
		return false, err
	}
	_, err = runGit(ctx, top, "check-ignore", "--quiet", "--no-index", "--", "./"+relative)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}

// listIgnored returns the paths of the untracked files and directories that git ignores in dir. They include dir itself
// if git ignores all that is in it. Git does not look into nested repositories.
func listIgnored(ctx context.Context, dir string, options ...string) (map[string]bool, error) {
	args := slices.Concat(options, []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"})
	out, err := runGit(ctx, dir, args...)
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(out, "\x00") {
		if name != "" {
			ignored[filepath.Join(dir, name)] = true
		}
	}
	return ignored, err
}

// listIgnoredOutside is listIgnored for a directory that is in no repository. It lends git an empty one.
func listIgnoredOutside(ctx context.Context, dir string) (map[string]bool, error) {
	empty, err := os.MkdirTemp("", "emberbox-git-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	if _, err := runGit(ctx, dir, "init", "--quiet", "--bare", "--template=", empty); err != nil {
		return nil, err
	}
	return listIgnored(ctx, dir, "--git-dir", empty, "--work-tree", dir)
}
