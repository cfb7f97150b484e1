package sandboxcmd

import (
	"io"
	"net/http"
	"net/url"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func exportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export SANDBOX FILE",
		Short: "Write a sandbox, with its memory, to a file",
		Long: `Write a sandbox's memory, processes, disk and settings to a file. If FILE is -, write to stdout.
The sandbox keeps running.

The file holds the sandbox's environment variables and all its files, but not the values of its
secrets.`,
		Example: "  emberbox export demo demo.emberbox",
		Args:    command.ArgCount(2, 2),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return export(in, path)
		}),
	}
}

func exportSnapshotCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "export SNAPSHOT FILE",
		Short:   "Write a snapshot to a file, or to stdout if FILE is -",
		Example: "  emberbox snapshot export before-upgrade before-upgrade.emberbox",
		Args:    command.ArgCount(2, 2),
		RunE: command.WithClient(func(in command.Invocation) error {
			snapshot, err := in.FindSnapshot(in.Ctx, in.Args[0])
			if err != nil {
				return err
			}
			return export(in, "/snapshots/"+snapshot.ID)
		}),
	}
}

// export writes the sandbox or the snapshot that is at a path to the file that the second argument names.
func export(in command.Invocation, path string) error {
	bytes, err := in.WriteArchive(in.Args[1], core.ExportArchive, func(out io.Writer) error {
		return in.Call(in.Ctx, http.MethodGet, path+"/export", nil, out)
	})
	if err != nil {
		return err
	}
	return in.ShowBeside(in.Args[1], map[string]int64{"size_bytes": bytes}, "Exported "+humanize.IBytes(uint64(bytes))+".")
}

func importCommand() *cobra.Command {
	describe := func(sb api.Sandbox) (string, [][]string) { return sb.ID, sandboxRows(sb) }
	return importInto("/sandboxes", describe, &cobra.Command{
		Short: "Make a paused sandbox from an exported file",
		Long: `Make a paused sandbox from an exported file. If FILE is -, read from stdin. The sandbox gets the
network rules in the file, but only the secrets that you name with --secret.`,
		Example: "  emberbox import demo.emberbox --secret ANTHROPIC_API_KEY && emberbox resume demo",
	})
}

func importSnapshotCommand() *cobra.Command {
	describe := func(s api.Snapshot) (string, [][]string) { return s.SandboxID, snapshotRows(s) }
	return importInto("/snapshots", describe, &cobra.Command{
		Short:   "Make a snapshot from an exported file, or from stdin if FILE is -",
		Example: "  emberbox snapshot import before-upgrade.emberbox",
	})
}

// importInto completes a command that imports a file as a new member of the collection at a path.
func importInto[T any](path string, describe func(T) (sandboxID string, rows [][]string), cmd *cobra.Command) *cobra.Command {
	query := url.Values{}
	cmd.Use = "import FILE"
	cmd.Args = command.ArgCount(1, 1)
	cmd.RunE = command.WithClient(func(in command.Invocation) error {
		var made T
		send := func(file io.Reader) error { return in.Import(in.Ctx, path, query, file, &made) }
		if err := in.ReadArchive(in.Ctx, in.Args[0], send); err != nil {
			return err
		}
		sandboxID, rows := describe(made)
		noteUnbound(in, sandboxID)
		return in.Show(made, rows)
	})
	cmd.Flags().Func("name", "a new `name` (default: the name in the file)", func(name string) error {
		query.Set("name", name)
		return command.CheckText(name)
	})
	const secretUsage = "bind the stored `[VARIABLE=]SECRET` to the placeholder token that its processes already hold"
	cmd.Flags().Func("secret", secretUsage, func(text string) error {
		query.Add("secret", text)
		return nil
	})
	return cmd
}

// noteUnbound warns of the variables that had secrets where the file was made, and have none here.
func noteUnbound(in command.Invocation, sandboxID string) {
	var events []api.Event
	// The import is done, so a failure here only costs the warning.
	_ = in.Call(in.Ctx, http.MethodGet, "/sandboxes/"+sandboxID+"/events", nil, &events)
	for _, event := range events {
		if unbound := event.Metadata["unbound"]; event.Action == core.DidImport && unbound != "" {
			in.Note("It had secrets in %s, and has none there now. "+
				"For its running processes to have them, import it with --secret VARIABLE=SECRET.", unbound)
		}
	}
}
