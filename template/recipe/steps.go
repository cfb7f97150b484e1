package recipe

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"emberbox/core"
	"emberbox/template/buildcontext"
	"emberbox/vm/guest/wire"
)

//go:embed user.sh
var userScript string

// Announce words the step at an index for a build's log.
func Announce(steps []core.Step, index int) string {
	return fmt.Sprintf("Step %d of %d: %s", index+1, len(steps), Describe(steps[index]))
}

// Describe words a step in a line. A variable's value is left out.
func Describe(step core.Step) string {
	switch {
	case step.Env != nil:
		return "env " + step.Env.Key
	case step.User != nil:
		return "user " + step.User.Name
	case step.Copy != nil:
		return "copy " + firstLine(step.Copy.From) + " to " + firstLine(step.Copy.To)
	case step.Workdir != "":
		return "workdir " + step.Workdir
	}
	return "run " + firstLine(step.Run)
}

func firstLine(script string) string {
	first, _, more := strings.Cut(script, "\n")
	first = fmt.Sprintf("%.200s", first)
	if more {
		return first + " ..."
	}
	return first
}

// Do does the step that has an index. Only a copy needs files.
func (w *Workshop) Do(ctx context.Context, index int, step core.Step, files buildcontext.Selection) error {
	what := fmt.Sprintf("step %d", index+1)
	user := cmp.Or(step.As, w.Defaults.User, "0")
	switch {
	case step.Copy != nil:
		return w.copy(ctx, what, step.Copy.To, user, files)
	case step.Env != nil:
		w.Defaults.Env[step.Env.Key] = expand(step.Env.Value, w.Defaults.Env)
		if w.Defaults.Bytes() > core.MaxDefaultsBytes {
			return core.Errorf(core.StepFailed,
				"%s takes the template's variables past %d KiB; keep long values in files", what, core.MaxDefaultsBytes>>10)
		}
		return nil
	case step.User != nil:
		if step.User.Sudo {
			if err := w.asRoot(ctx, what, packagesScript, "needed", "sudo"); err != nil {
				return err
			}
		}
		return w.become(ctx, what, *step.User)
	case step.Workdir != "":
		dir := step.Workdir
		if !path.IsAbs(dir) {
			dir = path.Join(cmp.Or(w.Defaults.Dir, "/"), dir)
		}
		err := w.asRoot(ctx, what, `test -d "$1" || { mkdir -p "$1"; chown "$2" "$1"; }`, dir, w.owner())
		w.Defaults.Dir = path.Clean(dir)
		return err
	}
	return w.run(ctx, what, user, core.Shell(step.Run), w.log.Output)
}

// Settle writes the disk out, and reports whether it now has all that the steps have done.
// It has not while a program that one of them started is still running.
func (w *Workshop) Settle(ctx context.Context) (settled bool, err error) {
	activity, err := w.guest.Activity(ctx)
	hasServer := slices.ContainsFunc(activity.Ports, func(port int) bool { return port != wire.Port })
	if err != nil || activity.Working || hasServer {
		return false, err
	}
	return true, w.Sync(ctx)
}

// owner is the default user, as chown takes one.
func (w *Workshop) owner() string {
	user := cmp.Or(w.Defaults.User, "0")
	if _, err := strconv.Atoi(user); err != nil && !strings.Contains(user, ":") {
		return user + ":" // with the user's own group
	}
	return user
}

func (w *Workshop) become(ctx context.Context, what string, user core.StepUser) error {
	w.Defaults.User = user.Name
	return w.asRoot(ctx, what, userScript, user.Name, strconv.FormatBool(user.Sudo), core.Workspace)
}

var variable = regexp.MustCompile(`\$\w+|\$\{\w+(:-[^}]*)?\}`)

// expand puts in the variables that are set, as in PATH=/opt/bin:$PATH. ${NAME:-TEXT} is TEXT if NAME is unset or
// empty. Any other dollar sign stays.
// It stops once the value is too long to be kept, since a few steps can double it beyond any memory.
func expand(value string, env map[string]string) string {
	added := 0
	return variable.ReplaceAllStringFunc(value, func(written string) string {
		name, fallback, hasFallback := strings.Cut(strings.TrimSuffix(strings.TrimLeft(written, "${"), "}"), ":-")
		if set, ok := env[name]; ok && (set != "" || !hasFallback) && added <= core.MaxDefaultsBytes {
			added += len(set)
			return set
		}
		if name == "PATH" {
			return wire.DefaultPath
		}
		if hasFallback {
			return fallback
		}
		return written
	})
}
