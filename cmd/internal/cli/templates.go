package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

func templateCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "template", Aliases: []string{"templates"}, Short: "Build the disks that sandboxes start from"},
		buildTemplateCommand(), listTemplatesCommand(), templateLogsCommand(), templateNetworkCommand(), cancelBuildCommand(), removeTemplatesCommand())
}

func templateRows(templates ...api.Template) [][]string {
	rows := [][]string{{"NAME", "STATUS", "FROM", "AGENT", "NETWORK", "VCPU", "MEMORY", "DISK", "BUILT"}}
	for _, t := range templates {
		status, spec := string(t.Status), cmp.Or(t.BuildSpec, &core.BuildSpec{})
		if t.Status == core.TemplateReady && t.ErrorMessage != "" {
			status += " (rebuild failed)"
		}
		unbuilt := "-"
		if t.Status == core.TemplatePending && t.Owner == core.SystemTemplate {
			unbuilt = "on first use"
		}
		rows = append(rows, []string{
			t.Name, status, shortSource(cmp.Or(spec.From, spec.FromTemplate, "-")), cmp.Or(spec.Agent, &core.AgentSpec{Name: "-"}).Name,
			lockState(t.Network), strconv.Itoa(t.VCPU), inMiB(t.MemoryMiB), inMiB(t.DiskMiB), since(t.BuiltAt, unbuilt),
		})
	}
	return rows
}

func lockState(network *core.Network) string {
	if network == nil || len(network.AllowOut)+len(network.DenyOut) == 0 {
		return "open"
	}
	return "locked"
}

func buildRows(builds ...api.Build) [][]string {
	rows := [][]string{{"BUILD", "STATUS", "STARTED", "TIME", "ERROR"}}
	for _, b := range builds {
		rows = append(rows, []string{
			b.ID[:client.ShortID], string(b.Status), since(b.StartedAt, "-"), lasted(b.StartedAt, b.FinalizedAt), clip(cmp.Or(oneLine(b.ErrorMessage), "-"), 80),
		})
	}
	return rows
}

func listTemplatesCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "ls [NAME]",
		Aliases:           []string{"list"},
		Short:             "List the team's templates and the system's, or one's builds",
		Args:              argCount(0, 1),
		ValidArgsFunction: completeTemplates(1),
		RunE: withClient(func(in invocation) error {
			if len(in.args) > 0 {
				return listBuilds(in)
			}
			var templates, cached []api.Template
			err := in.Call(in.ctx, http.MethodGet, "/templates", nil, &templates)
			if err == nil && all {
				err = in.Call(in.ctx, http.MethodGet, "/templates?owner="+string(core.CachedTemplate), nil, &cached)
			}
			if templates = append(templates, cached...); err != nil {
				return err
			}
			return in.show(templates, templateRows(templates...))
		}),
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also those that were built and cached for a create's --image or --agent")
	return cmd
}

func listBuilds(in invocation) error {
	t, err := in.FindTemplate(in.ctx, in.args[0])
	if err != nil {
		return err
	}
	return callAndList(in, client.BuildsPath(t.ID), buildRows)
}

// withBuild is withClient for a command whose arguments are a template and perhaps a build, which is otherwise the latest.
func withBuild(run func(invocation, api.Template, api.Build) error) func(*cobra.Command, []string) error {
	return withClient(func(in invocation) error {
		t, err := in.FindTemplate(in.ctx, in.args[0])
		if err != nil {
			return err
		}
		if t.BuildID == "" {
			return fmt.Errorf("%s has had no build", t.Name)
		}
		b, err := in.FindBuild(in.ctx, t, append(in.args, core.Latest)[1])
		if err != nil {
			return err
		}
		return run(in, t, b)
	})
}

func cancelBuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel NAME",
		Short:             "Stop a template's build; what it had built before stays",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeTemplates(1),
		RunE: withBuild(func(in invocation, t api.Template, b api.Build) error {
			if !b.FinalizedAt.IsZero() {
				return fmt.Errorf("there is nothing to cancel: the latest build of %s has ended, as %s", t.Name, b.Status)
			}
			if err := in.Call(in.ctx, http.MethodDelete, client.BuildPath(b), nil, nil); err != nil {
				return err
			}
			return callAndShowOne(in, http.MethodGet, client.BuildPath(b), nil, buildRows)
		}),
	}
}

func removeTemplatesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Short:             "Delete templates that no sandbox stems from",
		Args:              argCount(1, -1),
		ValidArgsFunction: completeTemplates(-1),
		RunE: withClient(func(in invocation) error {
			return forEachArg(in, func(ref string) (api.Template, string, error) {
				t, err := in.FindTemplate(in.ctx, ref)
				if err == nil {
					err = in.Call(in.ctx, http.MethodDelete, "/templates/"+t.ID, nil, nil)
				}
				return t, "deleted " + t.Name, err
			})
		}),
	}
}
