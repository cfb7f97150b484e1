// Package gitenv gives git on the user's machine an environment in which it finds the repository by its directory.
package gitenv

import (
	"os"
	"slices"
	"strings"
)

// repositoryVariables point git at one repository wherever it runs. Git sets them for its hooks and aliases.
var repositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE",
}

// With returns this process's variables but for those that name a repository, and then the given NAME=value pairs.
func With(pairs ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(repositoryVariables, name)
	})
	return append(inherited, pairs...)
}
