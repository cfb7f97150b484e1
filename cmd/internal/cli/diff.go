package cli

import (
	"cmp"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

func diffCommand() *cobra.Command {
	var dir string
	var exclude []string
	var list bool
	cmd := &cobra.Command{
		Use:   "diff SANDBOX [SNAPSHOT]",
		Short: "Show what a sandbox has changed",
		Long:  "Print what has changed in a directory since a snapshot, or since the sandbox was created or\nforked, as a patch for git apply. Untracked files are in it, and .git is not.\n\nRun git apply at the top of your repository: in a subdirectory it skips these paths, and says\nnothing. If the files belong in a subdirectory, name it with git apply --directory.",
		Example: `  emberbox diff demo-3f9a1c --list
  emberbox diff demo clean --path /workspace/app --exclude node_modules | git apply`,
		Args:              argCount(1, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, sb api.Sandbox, path string) error {
			query := url.Values{"path": {cmp.Or(dir, core.ComparedDir(sb.WorkingDir))}, "exclude": exclude}
			if len(in.args) > 1 {
				snapshot, err := in.FindSnapshot(in.ctx, in.args[1])
				if err != nil {
					return err
				}
				query.Set("snapshot_id", snapshot.ID)
			}
			if path += "/changes?" + query.Encode(); !list && !in.json {
				return in.Call(in.ctx, http.MethodGet, path+"&format=patch", nil, os.Stdout)
			}
			var changes []api.Change
			if err := in.Call(in.ctx, http.MethodGet, path, nil, &changes); err != nil {
				return err
			}
			var rows [][]string
			for _, change := range changes {
				rows = append(rows, []string{string(change.Change), change.Path})
			}
			return in.show(changes, rows)
		}),
	}
	cmd.Flags().StringVar(&dir, "path", "", "the `directory` to compare (default: the template's, or /workspace)")
	cmd.Flags().StringArrayVar(&exclude, "exclude", nil, "leave out names or paths that match this `pattern`")
	cmd.Flags().BoolVar(&list, "list", false, "only list the files")
	return cmd
}
