// Package repocmd has the commands that move git commits into and out of a sandbox, and git's own way to one.
package repocmd

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/checkout"
	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

// Commands returns the commands of this package.
func Commands() []*cobra.Command {
	return []*cobra.Command{pullCommand(), pushCommand(), helperCommand(), serveCommand()}
}

func pathFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "path", "", "the checkout's `directory` in the sandbox (default: its working directory)")
}

// openRemote resumes a sandbox, and finds its checkout. A dir that is not absolute starts at its working directory.
func openRemote(in command.Invocation, sb api.Sandbox, dir string) (checkout.Remote, error) {
	session, err := in.Enter(in.Ctx, sb.ID)
	if err != nil {
		return checkout.Remote{}, err
	}
	if !strings.HasPrefix(dir, "/") {
		dir = strings.TrimSuffix(sb.WorkingDir+"/"+dir, "/")
	}
	return checkout.OpenRemote(in.Ctx, session, dir)
}

// extEscapes are what git's ext:: transport needs in an argument.
var extEscapes = strings.NewReplacer("%", "%%", " ", "% ")

// withBothSides runs f with the checkout of this directory and the sandbox's. Git reaches the sandbox through this very
// program, so the helper need not be on PATH.
func withBothSides(
	in command.Invocation, sb api.Sandbox, dir string, f func(checkout.Local, checkout.Source) error,
) error {
	local, err := checkout.Open(in.Ctx, ".")
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	remote, err := openRemote(in, sb, dir)
	if err != nil {
		return err
	}
	url := "ext::" + extEscapes.Replace(self) + " " + serveName + " %S " + sb.ID + " --path=" + extEscapes.Replace(dir)
	return f(local, checkout.Source{Remote: remote, ID: sb.ID, Name: sb.Name, URL: url})
}
