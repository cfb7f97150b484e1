package hostcmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
	"emberbox/core"
	"emberbox/sandbox/transfer"
)

func backupCommand() *cobra.Command {
	var data daemon.Data
	var options daemon.BackupOptions
	cmd := dataCommand(&data, &cobra.Command{
		Use:   "backup FILE",
		Short: "Back up all of the server's data to one file",
		Long: `Write the database, the master key, templates, snapshots and sandboxes to one file. If FILE is
-, write to stdout. The server may be running: each running sandbox is saved with its memory,
and keeps running.

The file is not encrypted. Anyone who has it can read every team's work and secrets.`,
		Example: `  sudo emberbox backup /mnt/backups/emberbox.backup
  sudo emberbox backup - | ssh vault "cat >emberbox-$(date +%F).backup"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := command.Interruptible(cmd.Context())
			defer stop()
			var result struct {
				transfer.BackedUp
				Bytes int64 `json:"size_bytes"`
			}
			out := command.OutputOf(cmd)
			options.Waiting = func(id, name string) {
				out.Note("Waiting for sandbox %s (%s). If it stalls, or stays busy for %.0f s, "+
					"the backup goes on without its memory.", name, id, transfer.BusyLimit.Seconds())
			}
			bytes, err := out.WriteArchive(args[0], core.BackupArchive, func(file io.Writer) (err error) {
				result.BackedUp, err = data.Backup(ctx, file, options)
				return err
			})
			if err != nil {
				return err
			}
			result.Bytes = bytes
			noteWithoutMemory(out, result.BackedUp)
			text := fmt.Sprintf("Backed up %s, in %s.", holds(result.BackedUp), humanize.IBytes(uint64(bytes)))
			return out.ShowBeside(args[0], result, text)
		},
	})
	cmd.Args = command.ArgCount(1, 1)
	cmd.Flags().BoolVar(&options.WithoutKey, "without-master-key", false,
		"leave out the master key, which decrypts secrets; a restore then needs your own copy of it")
	return cmd
}

// holds says how many sandboxes and snapshots a backup has.
func holds(b transfer.BackedUp) string {
	return english.Plural(b.Sandboxes, "sandbox", "sandboxes") + " and " + english.Plural(b.Snapshots, "snapshot", "")
}

func noteWithoutMemory(out command.Output, b transfer.BackedUp) {
	if len(b.WithoutMemory) > 0 {
		out.Note("Warning: these were running, and the backup has their disks but not their memory, "+
			"since the server was stopped or could not save it: %s", strings.Join(b.WithoutMemory, ", "))
	}
}

func restoreCommand() *cobra.Command {
	var data daemon.Data
	var check bool
	var options daemon.RestoreOptions
	cmd := dataCommand(&data, &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup into an empty data directory",
		Long: `Restore a backup into an empty data directory. If FILE is -, read from stdin. Then start the
server on that directory: it resumes the sandboxes that were running. If the restore fails, it
leaves the directory empty.`,
		Example: `  sudo emberbox restore /mnt/backups/emberbox.backup
  sudo emberbox restore --check emberbox.backup`,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := command.Interruptible(cmd.Context())
			defer stop()
			out := command.OutputOf(cmd)
			return out.ReadArchive(ctx, args[0], func(in io.Reader) error {
				if check {
					if err := daemon.CheckBackup(ctx, in); err != nil {
						return err
					}
					return out.Show(map[string]bool{"whole": true}, [][]string{{"The backup is whole."}})
				}
				restored, err := data.Restore(ctx, in, options)
				if err != nil {
					return err
				}
				return showRestored(out, restored, data.Dir)
			})
		},
	})
	cmd.Args = command.ArgCount(1, 1)
	cmd.Flags().BoolVar(&check, "check", false, "only check that the backup is complete and undamaged")
	cmd.Flags().BoolVar(&options.Paused, "paused", false,
		"keep every sandbox paused, for example to test a backup while the originals still run")
	cmd.Flags().BoolVar(&options.WithoutKey, "without-master-key", false,
		"restore even if the backup has no master key and you have no copy of it")
	return cmd
}

func showRestored(out command.Output, restored daemon.Restored, dir string) error {
	noteWithoutMemory(out, restored.BackedUp)
	if restored.Spared > 0 {
		out.Note("Timers would have deleted %d of these at once, and have been turned off.", restored.Spared)
	}
	if restored.KeyMissing {
		out.Note("It has no master key. Put that in place, or give up the secrets and tokens with: " +
			"sudo emberbox rotate-key --lost")
	}
	text := fmt.Sprintf("Restored %s into %s. Start the server on it.", holds(restored.BackedUp), dir)
	return out.Show(restored, [][]string{{text}})
}
