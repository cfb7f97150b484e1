// Package sshcmd has the commands that let OpenSSH, and the programs that use it, reach sandboxes.
// Each has ssh start this program as its ProxyCommand, which serves SSH with package sshd.
package sshcmd

import "github.com/spf13/cobra"

// Commands returns the commands of this package.
func Commands() []*cobra.Command {
	return []*cobra.Command{sshCommand(), configCommand(), proxyCommand()}
}
