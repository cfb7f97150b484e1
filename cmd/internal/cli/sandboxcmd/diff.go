package sandboxcmd

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func diffCommand() *cobra.Command {
	var dir string
	var exclude []string
	var list, fromStart, ignored bool
	cmd := &cobra.Command{
		Use:   "diff SANDBOX [SNAPSHOT]",
		Short: "Show what a sandbox has changed",
		Long: `Print the changes in a sandbox's directory, as a patch for git apply. It compares with SNAPSHOT,
or else with the moment when the sandbox was created or forked. With --from-start, it compares
with the commit that --repo brought in, even in a fork.

The patch includes untracked files. It leaves out .git and the files that git ignores.

Run git apply at the root of your repository: in a subdirectory, it silently skips these paths.
If the files belong in a subdirectory, name it with git apply --directory.`,
		Example: `  emberbox diff port-2 --list
  emberbox diff port-2 --from-start | git apply
  emberbox diff demo clean --path /workspace/app --exclude node_modules | git apply`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, path string) error {
			compared := dir
			if !strings.HasPrefix(dir, "/") {
				compared = core.ComparedDir(sb.WorkingDir) + "/" + dir
			}
			query := url.Values{
				"path": {compared}, "exclude": exclude, "snapshot_id": in.Args[1:],
				"from_start": {strconv.FormatBool(fromStart)}, "ignored": {strconv.FormatBool(ignored)},
			}
			if len(in.Args) > 1 && strings.TrimSpace(in.Args[1]) == "" {
				return errors.New("the snapshot's name is empty")
			}
			if sb.Repo != nil && sb.ParentID != "" && len(in.Args) == 1 && !fromStart {
				in.Note("This is what %s has changed since it was forked. For all its work, add --from-start.", sb.Name)
			}
			path += "/changes?" + query.Encode()
			if !list && !in.JSON {
				return in.Call(in.Ctx, http.MethodGet, path+"&format=patch", nil, in.Stdout)
			}
			var changes []api.Change
			if err := in.Call(in.Ctx, http.MethodGet, path, nil, &changes); err != nil {
				return err
			}
			var rows [][]string
			for _, change := range changes {
				rows = append(rows, []string{string(change.Change), change.Path})
			}
			return in.Show(changes, rows)
		}),
	}
	cmd.Flags().StringVar(&dir, "path", "",
		"the `directory` to compare (default: the repository, else the template's directory, else /workspace)")
	cmd.Flags().StringArrayVar(&exclude, "exclude", nil, "leave out names or paths that match this `pattern`")
	cmd.Flags().BoolVar(&fromStart, "from-start", false, "compare with the commit that --repo brought in")
	cmd.Flags().BoolVar(&ignored, "ignored", false, "also compare the files that git ignores")
	cmd.Flags().BoolVar(&list, "list", false, "only list the files")
	return cmd
}
