package recipe

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"emberbox/core"
	"emberbox/template/oci/format"
	"emberbox/vm/guest"
	"emberbox/vm/guest/wire"
	"emberbox/vm/image"
)

// Log takes a build's account of itself, and what its commands print.
type Log interface {
	Say(format string, args ...any)
	Output(stream core.Stream, data []byte) error
}

// These are in the guest's memory, so nothing of the host's settings stays on the template's disk.
const (
	bundleFile = "/run/emberbox-build/authorities.crt"
	aptFile    = "/run/emberbox-build/apt.conf"
)

// ImageDefaults returns the defaults of a template that is made from an OCI image.
func ImageDefaults(config format.Config) core.Defaults {
	return core.Defaults{Env: config.Env, User: config.User, Dir: config.Dir, Layout: core.StandardLayout}
}

// Files are what an image needs in order to be a template's disk.
func Files(defaults core.Defaults) map[string]string {
	files := image.NetworkFiles()
	files[wire.DefaultsFile] = encode(defaults)
	return files
}

func encode(defaults core.Defaults) string {
	text, _ := json.Marshal(defaults) // strings cannot fail
	return string(text) + "\n"
}

// Workshop is a guest in which a template is being made.
type Workshop struct {
	// Defaults are the template's, as the steps so far have left them.
	Defaults core.Defaults
	// StandIns are variables that the steps get, and the template does not.
	StandIns map[string]string

	guest *guest.Client
	log   Log
}

// Open prepares a guest, whose commands will trust the authorities, in PEM, whatever its image has.
func Open(ctx context.Context, g *guest.Client, log Log, defaults core.Defaults, authorities string) (*Workshop, error) {
	w := &Workshop{Defaults: defaults, guest: g, log: log}
	w.Defaults.Env = map[string]string{}
	maps.Copy(w.Defaults.Env, defaults.Env)
	if err := CheckShell(ctx, g); err != nil {
		return w, err
	}
	if err := w.write(ctx, bundleFile, authorities); err != nil {
		return w, err
	}
	const aptSettings = "Acquire::https::CaInfo %q;\nAcquire::Retries \"3\";\nDPkg::Options:: \"--force-unsafe-io\";\n"
	return w, w.write(ctx, aptFile, fmt.Sprintf(aptSettings, bundleFile))
}

func (w *Workshop) write(ctx context.Context, path, text string) error {
	_, err := w.guest.Write(ctx, path, nil, strings.NewReader(text))
	return err
}

// run runs a command as a user, under the defaults so far. If it does not exit with 0, the error is core.StepFailed.
func (w *Workshop) run(ctx context.Context, what, user string, command core.Command, output guest.Output) error {
	command.User = cmp.Or(user, "0")
	command.Dir = w.Defaults.Dir
	command.Layout = w.Defaults.Layout
	command.Env = maps.Clone(w.Defaults.Env)
	maps.Copy(command.Env, w.StandIns)
	maps.Copy(command.Env, wire.TrustVariables(bundleFile, bundleFile))
	command.Env["APT_CONFIG"] = aptFile
	command.Env["DEBIAN_FRONTEND"] = "noninteractive"
	exit, err := w.guest.Run(ctx, guest.NewCommand(command), output)
	switch {
	case core.CodeOf(err) == core.BadRequest:
		return core.Errorf(core.StepFailed, "%s could not start: %v", what, err)
	case err != nil || exit.Code == 0:
		return err
	case exit.OOMKilled:
		return core.Errorf(core.StepFailed, "%s ran out of memory; give the template more", what)
	}
	return core.Errorf(core.StepFailed, "%s exited with code %d", what, exit.Code)
}

// asRoot runs a script of the server's own. An image's PATH must not be able to spoil that, so it comes last.
func (w *Workshop) asRoot(ctx context.Context, what, script string, args ...string) error {
	const prelude = "set -e; export PATH=" + wire.DefaultPath + `:"$PATH"` + "\n"
	return w.run(ctx, what, "", core.Shell(prelude+script, args...), w.log.Output)
}

// ask runs a script as root, and returns its one short line.
func (w *Workshop) ask(ctx context.Context, what, script string, args ...string) (string, error) {
	var answer []byte
	err := w.run(ctx, what, "", core.Shell(script, args...), func(stream core.Stream, data []byte) error {
		if stream == core.Stdout && len(answer) < 256 {
			answer = append(answer, data...)
		}
		return nil
	})
	return strings.TrimSpace(string(answer)), err
}

// Close ends what the steps have left running, and leaves the disk whole, with the defaults on it.
func (w *Workshop) Close(ctx context.Context) error {
	if err := w.write(ctx, wire.DefaultsFile, encode(w.Defaults)); err != nil {
		return err
	}
	const script = `chown -R 0:0 "${1%/*}"; kill -9 -1 2>/dev/null || true`
	if err := w.asRoot(ctx, "clearing up", script, wire.DefaultsFile); err != nil {
		return err
	}
	return w.Sync(ctx)
}

// Sync leaves on the disk all that the steps so far have made, also in /run, which is in the guest's memory.
func (w *Workshop) Sync(ctx context.Context) error {
	if err := w.guest.SaveRun(ctx); err != nil {
		return err
	}
	return w.guest.Sync(ctx)
}
