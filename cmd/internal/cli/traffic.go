package cli

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/server/api"
)

// trafficOptions are the flags of a command that prints a network log.
type trafficOptions struct{ follow, blocked, all bool }

func (o *trafficOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on printing rows as they come")
	cmd.Flags().BoolVar(&o.blocked, "blocked", false, "only what was refused")
	cmd.Flags().BoolVar(&o.all, "all", false, "all rows that are kept")
}

// print prints the log of the sandbox or the build that is at a path.
func (o *trafficOptions) print(in invocation, path string) error {
	path += "/network?"
	query := url.Values{"limit": {strconv.Itoa(core.MaxPageSize)}}
	if o.blocked {
		query.Set("verdict", string(core.Blocked))
		query.Set("kind", "lookup,connection,request")
	}
	var newest api.NetworkPage
	if err := in.Call(in.ctx, http.MethodGet, path+query.Encode(), nil, &newest); err != nil {
		return err
	}
	if newest.HasMore && !o.all {
		query.Set("after", strconv.FormatInt(newest.Data[len(newest.Data)-1].ID-1, 10))
	}
	query.Set("format", "jsonl")
	query.Set("follow", strconv.FormatBool(o.follow))
	return in.Call(in.ctx, http.MethodGet, path+query.Encode(), nil, func(rows *json.Decoder) error {
		var e api.NetworkEvent
		if err := rows.Decode(&e); err != nil {
			return err
		}
		if in.json {
			return printJSONLine(e)
		}
		return in.show(nil, [][]string{{describeTraffic(e)}})
	})
}

func templateNetworkCommand() *cobra.Command {
	var o trafficOptions
	cmd := &cobra.Command{
		Use:   "network NAME [BUILD]",
		Short: "Show a build's lookups, connections and requests",
		Long: `Show the newest 200 rows of the network log of a template's latest build, or of the one whose id begins
with BUILD, oldest first. With --json they are JSON Lines. --follow ends with the build.`,
		Example:           "  emberbox template network api --blocked",
		Args:              argCount(1, 2),
		ValidArgsFunction: completeTemplates(1),
		RunE:              withBuild(func(in invocation, _ api.Template, b api.Build) error { return o.print(in, client.BuildPath(b)) }),
	}
	o.addFlags(cmd)
	return cmd
}
