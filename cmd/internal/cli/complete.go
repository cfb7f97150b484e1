package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/server/api"
)

// completeSandboxes completes sandboxes' names, for the first most arguments or for all if that is negative.
func completeSandboxes(most int) cobra.CompletionFunc {
	return completeList(most, "/sandboxes", func(sb api.Sandbox) cobra.Completion { return cobra.CompletionWithDesc(sb.Name, string(sb.Status)) })
}

func completeList[T any](most int, path string, complete func(T) cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if most < 0 || len(args) < most {
			_ = withClient(func(in invocation) error {
				var list []T
				err := in.Call(in.ctx, http.MethodGet, path, nil, &list)
				for _, item := range list {
					names = append(names, complete(item))
				}
				return err
			})(cmd, args)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeTemplates is completeSandboxes for templates.
func completeTemplates(most int) cobra.CompletionFunc {
	return completeList(most, "/templates", func(t api.Template) cobra.Completion { return cobra.CompletionWithDesc(t.Name, string(t.Status)) })
}

// completeRuns completes a sandbox, and then one of its runs.
func completeRuns(cmd *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) != 1 {
		return completeSandboxes(1)(cmd, args, typed)
	}
	_ = withSandbox(func(in invocation, sb api.Sandbox, _ string) error {
		runs, err := listRuns(in, sb)
		for _, r := range runs {
			ids = append(ids, cobra.CompletionWithDesc(r.ID[:client.ShortID], clip(string(r.Status)+": "+oneLine(r.Prompt), 60)))
		}
		return err
	})(cmd, args)
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
