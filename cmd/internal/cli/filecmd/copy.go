package filecmd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/server/api"
)

// options are the flags of cp.
type options struct {
	all          bool
	allowSecrets bool
	exclude      []string
	owner        string
}

func copyCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "cp SOURCE TARGET",
		Short: "Copy a file or directory into or out of a sandbox",
		Long: `Copy a file or directory into or out of a sandbox. Write the sandbox's side as SANDBOX:PATH.

As with cp -r, if TARGET is a directory or ends in /, the source is copied into it. DIR/. copies
only the contents of DIR. File modes and symbolic links are kept. A relative PATH starts in the
sandbox's working directory, and ~ is the home of the sandbox's user.

Uploading a directory skips the files in it that git ignores, and tells you so. The SOURCE
itself is copied even if git ignores it. A download skips nothing. Uploaded files belong to the
owner of the directory that they go into.

cp refuses to upload an untracked .env that holds a well-known provider's API key, or a
.git/config that holds a credential. It never overwrites a .git, on either side.`,
		Example: `  emberbox cp ./app demo:/workspace
  emberbox cp demo:/workspace/app/report.html .
  emberbox cp demo:/workspace/app/. ./app --exclude .git --exclude node_modules`,
		Args: command.ArgCount(2, 2),
		RunE: command.WithClient(func(in command.Invocation) error {
			from, to := parseLocation(in.Args[0]), parseLocation(in.Args[1])
			if (from.sandbox == "") == (to.sandbox == "") {
				return errors.New("exactly one side must be SANDBOX:PATH; start a local path that holds a colon with ./")
			}
			if from.sandbox != "" && o.owner != "" {
				return errors.New("--owner is for uploads; what you download belongs to you")
			}
			// The sandbox would choose the name of what arrives.
			if from.sandbox != "" && !path.IsAbs(from.path) && strings.Trim(from.path, "~/") == "" {
				return errors.New("name what to copy; SANDBOX:. or SANDBOX:~/. copies everything in that directory")
			}
			session, err := in.Enter(in.Ctx, from.sandbox+to.sandbox)
			if err != nil {
				return err
			}
			t := transfer{Invocation: in, options: o, session: session}
			if to.sandbox != "" {
				return t.upload(from.path, to.path)
			}
			return t.download(from.path, to.path)
		}),
	}
	cmd.Flags().BoolP("recursive", "r", true, "has no effect: directories are always copied whole")
	cmd.Flags().BoolVar(&o.all, "all", false, "also upload the files that git ignores")
	cmd.Flags().StringArrayVar(&o.exclude, "exclude", nil, "skip names or paths that match this `pattern`; may be repeated")
	cmd.Flags().BoolVar(&o.allowSecrets, "allow-secrets", false, "upload a .env or a .git/config even if it holds a key")
	cmd.Flags().StringVar(&o.owner, "owner", "", "make this `user`, or user:group, the owner of uploaded files")
	return cmd
}

// location is a path in a sandbox, or on this machine if sandbox is empty.
type location struct{ sandbox, path string }

func parseLocation(text string) location {
	// On Windows, C: is a drive, and backslashes become the slashes that the rest of cp looks for.
	local := filepath.ToSlash(text)
	sandbox, name, ok := strings.Cut(text, ":")
	if !ok || sandbox == "" || strings.HasPrefix(local, "/") || strings.HasPrefix(local, ".") || filepath.VolumeName(text) != "" {
		return location{path: local}
	}
	return location{sandbox, name}
}

// destination applies cp's rule for where a source ends up.
func destination(source, target string, targetIsDir bool) string {
	name := path.Base(source)
	if (targetIsDir || strings.HasSuffix(target, "/")) && name != ".." {
		return path.Join(target, name)
	}
	return target
}

// transfer is one run of cp, with its session in the sandbox.
type transfer struct {
	command.Invocation
	options
	session client.Session
}

// runScript runs a shell script in the sandbox, with arg as its $1.
func (t transfer) runScript(script, arg string, stdin io.Reader, stdout io.Writer) error {
	if err := command.CheckText(arg); err != nil {
		return err
	}
	var stderr bytes.Buffer
	request := api.Exec{Command: "/bin/sh", Args: []string{"-c", script, "sh", arg}}
	exit, err := t.session.Exec(t.Ctx, request, client.Streams{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("the copy failed in the sandbox: %.1000q", bytes.TrimSpace(stderr.Bytes()))
	}
	return err
}

// absolute asks the sandbox where a relative path starts, since its template decides that.
func (t transfer) absolute(name string) (string, error) {
	if path.IsAbs(name) {
		return name, nil
	}
	script := `printf %s "$PWD"`
	if first, rest, _ := strings.Cut(name, "/"); first == "~" {
		script = `printf %s "$HOME"`
		name = rest
	}
	var start strings.Builder
	err := t.runScript(script, "", nil, &start)
	return start.String() + "/" + name, err
}

func overwritesGit(name string) error {
	return fmt.Errorf("%q exists, and overwriting it could lose commits, so nothing was copied; "+
		"pass --exclude .git, or copy to a new directory", name)
}

func (t transfer) noteSpecial(names []string) {
	if len(names) > 0 {
		t.Note("emberbox: skipped what is not a file, directory or link: %s", someOf(names))
	}
}
