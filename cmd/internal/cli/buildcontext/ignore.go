package buildcontext

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

const dockerignore = ".dockerignore"

// Ignore is the patterns of a .dockerignore. The zero value ignores nothing.
type Ignore struct {
	matcher *patternmatcher.PatternMatcher
}

// ReadIgnore reads the patterns for a context in dir. As under Docker, a file beside the Dockerfile that is named after
// it, such as api.Dockerfile.dockerignore, takes the place of the context's own. The Dockerfile's path may be empty.
func ReadIgnore(read func(name string) ([]byte, error), dir, dockerfile string) (Ignore, error) {
	if dockerfile != "" {
		// The builder would apply the context's own file, if it found that there.
		ignore, err := readPatterns(read, dockerfile+dockerignore, dockerignore)
		if !errors.Is(err, fs.ErrNotExist) {
			return ignore, err
		}
	}
	ignore, err := readPatterns(read, path.Join(dir, dockerignore))
	if errors.Is(err, fs.ErrNotExist) {
		return Ignore{}, nil
	}
	return ignore, err
}

func readPatterns(read func(name string) ([]byte, error), name string, more ...string) (Ignore, error) {
	text, err := read(name)
	if err != nil {
		return Ignore{}, err
	}
	patterns, err := ignorefile.ReadAll(bytes.NewReader(text))
	if err != nil {
		return Ignore{}, fmt.Errorf("%s: %w", name, err)
	}
	// A pattern is only compiled when it is first used.
	for _, pattern := range patterns {
		if _, err := patternmatcher.MatchesOrParentMatches("a", []string{strings.TrimPrefix(pattern, "!")}); err != nil {
			return Ignore{}, fmt.Errorf("%s has %.200q, which is not a valid pattern; correct it", name, pattern)
		}
	}
	matcher, err := patternmatcher.New(append(patterns, more...))
	if err != nil {
		return Ignore{}, fmt.Errorf("%s: %w", name, err)
	}
	return Ignore{matcher}, nil
}

func (i Ignore) matches(name string) bool {
	if i.matcher == nil {
		return false
	}
	matches, _ := i.matcher.MatchesOrParentMatches(name) // readPatterns has tried each pattern
	return matches
}

// mayKeepSomeOf reports whether a pattern with ! may take back something in an ignored directory.
func (i Ignore) mayKeepSomeOf(dir string) bool {
	return slices.ContainsFunc(i.matcher.Patterns(), func(pattern *patternmatcher.Pattern) bool {
		return pattern.Exclusion() && overlaps(filepath.ToSlash(pattern.String()), dir, true)
	})
}

// overlaps reports whether a pattern matches a path, a directory above it, or perhaps something in it.
// With anyDepth, ** stands for any number of directories.
func overlaps(pattern, name string, anyDepth bool) bool {
	wanted, parts := strings.Split(pattern, "/"), strings.Split(name, "/")
	for i := range min(len(wanted), len(parts)) {
		if anyDepth && strings.Contains(wanted[i], "**") {
			return true
		}
		if matches, _ := path.Match(wanted[i], parts[i]); !matches {
			return false
		}
	}
	return true
}
