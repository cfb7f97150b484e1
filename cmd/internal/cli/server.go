//go:build linux && amd64

package cli

import (
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/hostcmd"
)

func serverCommands(version string) []*cobra.Command { return hostcmd.Commands(version) }
