//go:build !linux

package compatcmd

import "github.com/spf13/cobra"

// Commands is empty on this system.
func Commands() []*cobra.Command { return nil }
