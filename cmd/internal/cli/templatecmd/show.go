package templatecmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func showTemplateCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "show NAME",
		Aliases:           []string{"inspect"},
		Short:             "Show how a template is made",
		Long:              "Show how a template is made. With --json that includes its whole Dockerfile and scripts.",
		Example:           "  emberbox template show api",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteTemplates(1),
		RunE: command.WithClient(func(in command.Invocation) error {
			t, err := in.FindTemplate(in.Ctx, in.Args[0])
			if err != nil {
				return err
			}
			return in.Show(t, detailRows(t))
		}),
	}
}

func detailRows(t api.Template) [][]string {
	spec := *cmp.Or(t.BuildSpec, &core.BuildSpec{})
	rows := [][]string{
		{"name", t.Name}, {"id", t.ID}, {"status", string(t.Status)}, {"last error", command.OneLine(t.ErrorMessage)},
		{"size", fmt.Sprint(core.Size{VCPU: t.VCPU, MemoryMiB: t.MemoryMiB, DiskMiB: t.DiskMiB})},
		{"built", command.Since(t.BuiltAt, "")}, {"from", sourceOf(spec)}, {"image", t.ImageDigest},
	}
	if d := spec.Dockerfile; d != nil {
		args := strings.Join(slices.Sorted(maps.Keys(d.Args)), " ")
		rows = append(rows, []string{"target", d.Target}, []string{"build args", args})
	}
	rows = append(rows, []string{"context", spec.Context})
	for _, variable := range slices.Sorted(maps.Keys(spec.Secrets)) {
		rows = append(rows, []string{"build secret", variable + "=" + spec.Secrets[variable]})
	}
	for i, step := range spec.Steps {
		rows = append(rows, []string{"step " + strconv.Itoa(i+1), describeStep(step)})
	}
	if spec.UseEntrypoint {
		spec.StartCmd = "the image's ENTRYPOINT and CMD"
	}
	rows = append(rows, [][]string{
		{"agent", cmp.Or(spec.Agent, &core.AgentSpec{}).Name}, {"start", brief(spec.StartCmd)}, {"ready", brief(spec.ReadyCmd)},
		{"ports", strings.Trim(fmt.Sprint(spec.Ports), "[]")}, {"network", lockState(t.Network)},
	}...)
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

// sourceOf says what a spec starts from.
func sourceOf(spec core.BuildSpec) string {
	switch {
	case spec.Dockerfile != nil:
		return spec.Dockerfile.Name
	case spec.FromSnapshot != "":
		return fmt.Sprintf("snapshot %.8s", spec.FromSnapshot)
	}
	return cmp.Or(spec.From, spec.FromTemplate)
}

// describeStep words a step in a line. A variable's value is left out.
func describeStep(step core.Step) string {
	switch user := step.As; {
	case user != "":
		step.As = ""
		return "as " + user + ", " + describeStep(step)
	case step.Copy != nil:
		return "copy " + step.Copy.From + " to " + step.Copy.To
	case step.Env != nil:
		return "env " + step.Env.Key
	case step.User != nil && step.User.Sudo:
		return "user " + step.User.Name + ", with sudo"
	case step.User != nil:
		return "user " + step.User.Name
	case step.Workdir != "":
		return "workdir " + step.Workdir
	}
	return "run " + brief(step.Run)
}

// brief returns the start of a script's first line.
func brief(script string) string {
	first, _, more := strings.Cut(script, "\n")
	if more {
		first += " …"
	}
	return command.Clip(command.OneLine(first), 100)
}
