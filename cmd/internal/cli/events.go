package cli

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"emberbox/server/api"
)

func eventsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "events SANDBOX",
		Short:             "Show what has happened to a sandbox, and why",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			var events []api.Event
			if err := in.Call(in.ctx, http.MethodGet, path+"/events", nil, &events); err != nil {
				return err
			}
			slices.Reverse(events)
			rows := [][]string{{"TIME", "EVENT", "CAUSE", "BY", "DETAILS"}}
			for _, e := range events {
				var details []string
				if e.Error != nil {
					details = append(details, "failed: "+*e.Error)
				}
				for _, name := range slices.Sorted(maps.Keys(e.Metadata)) {
					details = append(details, name+"="+e.Metadata[name])
				}
				rows = append(rows, []string{e.CreatedAt.Local().Format(time.DateTime), string(e.Action), string(e.Cause), *cmp.Or(e.ActorName, new("-")), strings.Join(details, ", ")})
			}
			return in.show(events, rows)
		}),
	}
}
