package devcontainer

import (
	"path"
	"regexp"
	"strings"
)

var variable = regexp.MustCompile(`\$\{[^}]*\}`)

// maxValueBytes bounds a value with its variables put in.
const maxValueBytes = 2 * MaxBytes

// substitute puts in the variables of the specification. Any other ${...} stays, since it may be a shell's.
func (f *file) substitute(property, text string) string {
	length := len(text)
	return variable.ReplaceAllStringFunc(text, func(written string) string {
		value := f.valueOf(property, written)
		length += len(value)
		if length > maxValueBytes {
			f.fail(property, "is too long with its variables put in; move it into a script")
			return ""
		}
		return value
	})
}

func (f *file) valueOf(property, written string) string {
	kind, rest, _ := strings.Cut(written[2:len(written)-1], ":")
	name, fallback, hasFallback := strings.Cut(rest, ":")
	switch kind {
	case "localWorkspaceFolderBasename":
		return f.folderName
	case "containerWorkspaceFolder":
		return f.folder
	case "containerWorkspaceFolderBasename":
		return path.Base(f.folder)
	case "localEnv", "env":
		// A repository must not be able to read the variables of whoever builds it, so each counts as unset.
		if !hasFallback {
			f.fail(property, "uses %.80s, but your own variables are never read: give a default, as in ${localEnv:%.60s:VALUE}, "+
				"or set it with --env or --secret", written, name)
		}
		return fallback
	case "containerEnv":
		if !strings.HasPrefix(property, "remoteEnv.") && !strings.HasPrefix(property, "containerEnv.") {
			f.fail(property, "uses %.80s, which only remoteEnv may; in a command, write $%.60s", written, name)
		}
		return "${" + name + ":-" + fallback + "}" // which an env step puts in
	case "localWorkspaceFolder", "devcontainerId":
		f.fail(property, "uses ${%s}, which a sandbox does not have; use ${containerWorkspaceFolder} or a fixed value", kind)
	}
	return written
}
