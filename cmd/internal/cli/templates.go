package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

func templateCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{Use: "template", Aliases: []string{"templates"}, Short: "Build the disks that sandboxes start from"},
		buildTemplateCommand(), listTemplatesCommand(), templateLogsCommand(), cancelBuildCommand(), removeTemplatesCommand())
}

// completeTemplates is completeSandboxes for templates.
func completeTemplates(most int) cobra.CompletionFunc {
	return completeList(most, "/templates", func(t api.Template) cobra.Completion { return cobra.CompletionWithDesc(t.Name, string(t.Status)) })
}

func templateRows(templates ...api.Template) [][]string {
	rows := [][]string{{"NAME", "STATUS", "FROM", "AGENT", "VCPU", "MEMORY", "DISK", "BUILT"}}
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
			strconv.Itoa(t.VCPU), inMiB(t.MemoryMiB), inMiB(t.DiskMiB), since(t.BuiltAt, unbuilt),
		})
	}
	return rows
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
	var builds []api.Build
	if err := in.Call(in.ctx, http.MethodGet, client.BuildsPath(t.ID), nil, &builds); err != nil {
		return err
	}
	return in.show(builds, buildRows(builds...))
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

func templateLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME [BUILD]",
		Short: "Print a build's log, and follow it to its end",
		Long: `Print the log of a template's latest build, or of the one whose id begins with BUILD, and follow
it to its end. It fails if the build did. With --json the log is JSON Lines.`,
		Args:              argCount(1, 2),
		ValidArgsFunction: completeTemplates(1),
		RunE: withBuild(func(in invocation, t api.Template, b api.Build) error {
			if in.json {
				return followBuild(in, t.Name, b, func(output api.BuildOutput) error { return printJSONLine(output) })
			}
			return followBuild(in, t.Name, b, buildPrinter(screenOf(os.Stdout)))
		}),
	}
	cmd.Flags().BoolP("follow", "f", true, "accepted from habit; a build is always followed")
	return cmd
}

// followBuild fails unless the build succeeds.
func followBuild(in invocation, name string, b api.Build, show func(api.BuildOutput) error) error {
	b, err := in.FollowBuild(in.ctx, b, show, noteWaiting)
	if err != nil && in.ctx.Err() != nil {
		note("\nDetached. %s", waysToBuild(name))
	}
	if err == nil && b.Status != core.BuildReady {
		err = fmt.Errorf("%s was not built: %s", name, b.ErrorMessage)
	}
	return err
}

func waysToBuild(name string) string {
	return fmt.Sprintf("The build goes on without you.\n  Follow it:  emberbox template logs %s\n  Stop it:    emberbox template cancel %[1]s", name)
}

// buildPrinter sets the server's own lines apart from the steps' output.
func buildPrinter(s screen) func(api.BuildOutput) error {
	midLine := false
	return func(output api.BuildOutput) (err error) {
		switch text := plain(output.Text); {
		case text == "":
		case output.Stream != "system":
			midLine = text[len(text)-1] != '\n'
			_, err = s.file.WriteString(text)
		default:
			if midLine {
				midLine = false
				_, err = s.file.WriteString("\n")
			}
			s.say(bold, "==> "+text)
		}
		return err
	}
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
			if err := in.Call(in.ctx, http.MethodGet, client.BuildPath(b), nil, &b); err != nil {
				return err
			}
			return in.show(b, buildRows(b))
		}),
	}
}

func removeTemplatesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Short:             "Delete templates that no sandbox stems from",
		Args:              argCount(1, -1),
		ValidArgsFunction: completeTemplates(-1),
		RunE: withClient(func(in invocation) (failures error) {
			deleted := []api.Template{}
			var rows [][]string
			for _, ref := range in.args {
				t, err := in.FindTemplate(in.ctx, ref)
				if err == nil {
					err = in.Call(in.ctx, http.MethodDelete, "/templates/"+t.ID, nil, nil)
				}
				if failures = errors.Join(failures, err); err == nil {
					deleted, rows = append(deleted, t), append(rows, []string{"deleted " + t.Name})
				}
			}
			return errors.Join(failures, in.show(deleted, rows))
		}),
	}
}
