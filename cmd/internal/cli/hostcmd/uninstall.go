package hostcmd

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
	"emberbox/cmd/internal/installed"
	"emberbox/vm/setup"
)

func uninstallCommand() *cobra.Command {
	var data daemon.Data
	var agreed bool
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Delete every sandbox, and take Emberbox off this host",
		Long: `Delete every sandbox, the data directory, the service, the programs, the CLI's saved API key and
the setup for local previews. It lists all of these and asks first. If systemd does not run the
server, stop the server yourself first.

It keeps the packages that Emberbox needed, such as QEMU, a master key that is outside the data
directory, and any files of your own inside the data directory.`,
		Example: "  sudo emberbox uninstall",
		Args:    command.ArgCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return uninstall(cmd.Context(), command.ConsoleOf(cmd), data, agreed)
		},
	}
	dataFlag(cmd.Flags(), &data.Dir)
	cmd.Flags().BoolVarP(&agreed, "yes", "y", false, "do not ask for confirmation")
	return takeVariables(cmd)
}

func uninstall(ctx context.Context, out command.Console, data daemon.Data, agreed bool) error {
	if os.Geteuid() != 0 {
		return errors.New("this needs root; run: sudo emberbox uninstall")
	}
	hasData, dataErr := setup.IsData(data.Dir)
	host, hostErr := installed.Find(ctx)
	if err := errors.Join(dataErr, hostErr); err != nil {
		return err
	}
	keys := data.SavedKeys(ctx)
	doomed := slices.Concat(slices.Sorted(maps.Keys(keys)), host.LocalPreviews, host.Files)
	if host.Package {
		doomed = append(doomed, "the package emberbox")
	}
	if hasData {
		doomed = slices.Insert(doomed, 0, data.Dir+", with every sandbox, snapshot, secret and account")
	} else {
		out.Note("There is no data in %s. If the server has another directory, give that with --data.", data.Dir)
	}
	out.Note("This deletes, for good:\n\n  %s\n", strings.Join(doomed, "\n  "))
	if !agreed {
		if err := out.Confirm("deleted"); err != nil {
			return err
		}
	}

	if err := host.StopService(ctx); err != nil {
		return err
	}
	if hasData {
		left, err := data.Erase(ctx)
		if err != nil {
			return err
		}
		for _, path := range left {
			out.Note("Kept %s, which Emberbox did not make.", path)
		}
	}
	// Both removals are tried, so that a failure leaves as little as it can.
	if err := errors.Join(keys.Remove(), host.Remove(ctx)); err != nil {
		return err
	}
	out.Note("Emberbox is uninstalled.")
	return nil
}
