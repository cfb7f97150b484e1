package templatecmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/networkcmd"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

func templateLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME [BUILD]",
		Short: "Print a build's log, and follow it to its end",
		Long: `Print the log of a template's latest build, and follow it to its end. For another build, give
the start of its id as BUILD. The command fails if the build failed. With --json, the log is
JSON Lines.`,
		Example:           "  emberbox template logs api",
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteTemplates(1),
		RunE: withBuild(func(in command.Invocation, t api.Template, b api.Build) error {
			if in.JSON {
				return followBuild(in, t.Name, b, func(output api.BuildOutput) error { return in.PrintJSONLine(output) })
			}
			return followBuild(in, t.Name, b, buildPrinter(in.ScreenOf(in.Stdout)))
		}),
	}
	cmd.Flags().BoolP("follow", "f", true, "has no effect: the log is always followed")
	return cmd
}

// followBuild shows a build's log to its end, and fails unless the build succeeds.
func followBuild(in command.Invocation, name string, b api.Build, show func(api.BuildOutput) error) error {
	b, err := in.FollowBuild(in.Ctx, b, show, in.NoteWaiting)
	if err != nil && in.Ctx.Err() != nil {
		in.Note("\nDetached. %s", waysToBuild(name))
	}
	if err == nil && b.Status != core.BuildReady {
		err = fmt.Errorf("%s was not built: %s", name, b.ErrorMessage)
	}
	return err
}

// waysToBuild tells a user who has left a build how to follow it or stop it.
func waysToBuild(name string) string {
	return fmt.Sprintf(`The build goes on without you.
  Follow it:  emberbox template logs %s
  Stop it:    emberbox template cancel %[1]s`, name)
}

// buildPrinter sets the server's own lines apart from the steps' output.
func buildPrinter(s command.Screen) func(api.BuildOutput) error {
	midLine := false
	return func(output api.BuildOutput) (err error) {
		switch text := command.Plain(output.Text); {
		case text == "":
		case output.Stream != "system":
			midLine = text[len(text)-1] != '\n'
			_, err = io.WriteString(s, text)
		default:
			if midLine {
				midLine = false
				_, err = io.WriteString(s, "\n")
			}
			s.Say(command.Bold, "==> "+text)
		}
		return err
	}
}

func templateNetworkCommand() *cobra.Command {
	var o networkcmd.TrafficOptions
	cmd := &cobra.Command{
		Use:   "network NAME [BUILD]",
		Short: "Show a build's DNS lookups, connections and requests",
		Long: `Show the newest 200 rows of the network log of a template's latest build, oldest first. For
another build, give the start of its id as BUILD. With --json, each row is one line of JSON.
--follow stops when the build ends.`,
		Example:           "  emberbox template network api --blocked",
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteTemplates(1),
		RunE: withBuild(func(in command.Invocation, _ api.Template, b api.Build) error {
			return o.Print(in, client.BuildPath(b))
		}),
	}
	o.AddFlags(cmd)
	return cmd
}
