package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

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
