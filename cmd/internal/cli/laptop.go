//go:build !linux || !amd64

package cli

import "github.com/spf13/cobra"

// serverCommands is empty, because the server runs only on x86-64 Linux.
func serverCommands(string) []*cobra.Command { return nil }
