package buildcontext

import (
	"errors"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

// DevcontainerFlag is --devcontainer, which may name a file as --devcontainer=PATH.
type DevcontainerFlag struct {
	Given bool
	// Path is relative to the project, and is empty if the file is to be found.
	Path string
}

// Add adds the flag to a set.
func (f *DevcontainerFlag) Add(flags *pflag.FlagSet, usage string) {
	flags.BoolFunc("devcontainer", usage+"; --devcontainer=PATH picks a devcontainer.json", func(text string) error {
		switch text = strings.TrimSpace(text); {
		case text == "true" || text == "false":
			*f = DevcontainerFlag{Given: text == "true"}
		case !filepath.IsLocal(text):
			return errors.New("give a path relative to the project's root, such as .devcontainer/api/devcontainer.json")
		default:
			*f = DevcontainerFlag{Given: true, Path: path.Clean(filepath.ToSlash(text))}
		}
		return nil
	})
}
