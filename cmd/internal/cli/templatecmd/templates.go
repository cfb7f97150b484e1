package templatecmd

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

func templateCommand() *cobra.Command {
	parent := &cobra.Command{Use: "template", Aliases: []string{"templates"}, Short: "Build the disks that sandboxes start from"}
	return command.WithSubcommands(parent, buildTemplateCommand(), listTemplatesCommand(), showTemplateCommand(),
		templateLogsCommand(), templateNetworkCommand(), cancelBuildCommand(), removeTemplatesCommand())
}

func templateRows(templates ...api.Template) [][]string {
	rows := [][]string{{"NAME", "STATUS", "FROM", "AGENT", "NETWORK", "VCPU", "MEMORY", "DISK", "BUILT"}}
	for _, t := range templates {
		status := string(t.Status)
		if t.Status == core.TemplateReady && t.ErrorMessage != "" {
			status += " (rebuild failed)"
		}
		spec := cmp.Or(t.BuildSpec, &core.BuildSpec{})
		source := command.ShortSource(cmp.Or(sourceOf(*spec), "-"))
		agent := cmp.Or(spec.Agent, &core.AgentSpec{Name: "-"}).Name
		unbuilt := "-"
		if t.Status == core.TemplatePending && t.Owner == core.SystemTemplate {
			unbuilt = "on first use"
		}
		rows = append(rows, []string{
			t.Name, status, source, agent, lockState(t.Network),
			strconv.Itoa(t.VCPU), command.InMiB(t.MemoryMiB), command.InMiB(t.DiskMiB), command.Since(t.BuiltAt, unbuilt),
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
			b.ID[:client.ShortID], string(b.Status), command.Since(b.StartedAt, "-"),
			command.Lasted(b.StartedAt, b.FinalizedAt), command.Clip(cmp.Or(command.OneLine(b.ErrorMessage), "-"), 80),
		})
	}
	return rows
}

func listTemplatesCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "ls [NAME]",
		Aliases: []string{"list"},
		Short:   "List the team's and the system's templates, or the builds of one template",
		Example: `  emberbox template ls
  emberbox template ls api`,
		Args:              command.ArgCount(0, 1),
		ValidArgsFunction: command.CompleteTemplates(1),
		RunE: command.WithClient(func(in command.Invocation) error {
			if len(in.Args) > 0 {
				return listBuilds(in)
			}
			var templates []api.Template
			if err := in.Call(in.Ctx, http.MethodGet, "/templates", nil, &templates); err != nil {
				return err
			}
			if all {
				var cached []api.Template
				path := "/templates?owner=" + string(core.CachedTemplate)
				if err := in.Call(in.Ctx, http.MethodGet, path, nil, &cached); err != nil {
					return err
				}
				templates = append(templates, cached...)
			}
			return in.Show(templates, templateRows(templates...))
		}),
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also list the templates cached for --image, --agent or --devcontainer")
	return cmd
}

func listBuilds(in command.Invocation) error {
	t, err := in.FindTemplate(in.Ctx, in.Args[0])
	if err != nil {
		return err
	}
	return command.CallAndList(in, client.BuildsPath(t.ID), buildRows)
}

// withBuild is WithClient for a command whose arguments are a template and perhaps a build, by default the latest.
func withBuild(run func(command.Invocation, api.Template, api.Build) error) command.RunFunc {
	return command.WithClient(func(in command.Invocation) error {
		t, err := in.FindTemplate(in.Ctx, in.Args[0])
		if err != nil {
			return err
		}
		if t.BuildID == "" {
			return fmt.Errorf("%s has had no build", t.Name)
		}
		ref := core.Latest
		if len(in.Args) > 1 {
			ref = in.Args[1]
		}
		b, err := in.FindBuild(in.Ctx, t, ref)
		if err != nil {
			return err
		}
		return run(in, t, b)
	})
}

func cancelBuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel NAME",
		Short:             "Stop a template's build, and keep its previous build",
		Example:           "  emberbox template cancel api",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteTemplates(1),
		RunE: withBuild(func(in command.Invocation, t api.Template, b api.Build) error {
			if !b.FinalizedAt.IsZero() {
				return fmt.Errorf("there is nothing to cancel: the latest build of %s has ended, as %s", t.Name, b.Status)
			}
			if err := in.Call(in.Ctx, http.MethodDelete, client.BuildPath(b), nil, nil); err != nil {
				return err
			}
			return command.CallAndShowOne(in, http.MethodGet, client.BuildPath(b), nil, buildRows)
		}),
	}
}

func removeTemplatesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Short:             "Delete templates that no sandbox is based on",
		Example:           "  emberbox template rm api",
		Args:              command.ArgCount(1, -1),
		ValidArgsFunction: command.CompleteTemplates(-1),
		RunE: command.WithClient(func(in command.Invocation) error {
			return command.ForEachArg(in, func(ref string) (api.Template, string, error) {
				t, err := in.FindTemplate(in.Ctx, ref)
				if err == nil {
					err = in.Call(in.Ctx, http.MethodDelete, "/templates/"+t.ID, nil, nil)
				}
				return t, "deleted " + t.Name, err
			})
		}),
	}
}
