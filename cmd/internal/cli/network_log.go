package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

func networkLogCommand() *cobra.Command {
	var follow, blocked, all bool
	cmd := &cobra.Command{
		Use:   "log SANDBOX",
		Short: "Show a sandbox's lookups, connections and requests",
		Long:  "Show the newest 200 rows of a sandbox's network log, oldest first. With --json they are JSON Lines.\nA deleted sandbox's log is still there, by its id.",
		Example: `  emberbox network log demo --blocked --follow
  emberbox network log demo --all --json > network.jsonl`,
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withClient(func(in invocation) error {
			id := core.CleanID(in.args[0])
			if sb, err := in.FindSandbox(in.ctx, in.args[0]); err == nil {
				id = sb.ID
			} else if uuid.Validate(id) != nil {
				return err
			}
			path, query := "/sandboxes/"+id+"/network?", url.Values{"limit": {strconv.Itoa(core.MaxPageSize)}}
			if blocked {
				query["verdict"], query["kind"] = []string{string(core.Blocked)}, []string{"lookup,connection,request"}
			}
			var newest api.NetworkPage
			if err := in.Call(in.ctx, http.MethodGet, path+query.Encode(), nil, &newest); err != nil {
				return err
			}
			if newest.HasMore && !all {
				query.Set("after", strconv.FormatInt(newest.Data[len(newest.Data)-1].ID-1, 10))
			}
			query["format"], query["follow"] = []string{"jsonl"}, []string{strconv.FormatBool(follow)}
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
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing rows as they come")
	cmd.Flags().BoolVar(&blocked, "blocked", false, "only what was refused")
	cmd.Flags().BoolVar(&all, "all", false, "all rows that are kept")
	return cmd
}

func describeTraffic(e api.NetworkEvent) string {
	var parts []string
	switch e.Kind {
	case core.Lookup:
		parts = []string{e.Host, e.RecordType}
	case core.Connection:
		parts = []string{fmt.Sprint(cmp.Or(e.Host, e.DstIP.String()), ":", e.DstPort)}
		if e.BytesSent != nil && e.BytesRecv != nil && e.Verdict == core.Allowed {
			parts = append(parts, fmt.Sprintf("sent %s, received %s", humanize.IBytes(uint64(*e.BytesSent)), humanize.IBytes(uint64(*e.BytesRecv))))
		}
	case core.Request:
		parts = []string{e.Method, e.Host + e.Path, strconv.Itoa(e.Status)}
		if e.SecretID != "" {
			parts = append(parts, "with a secret")
		}
	}
	if e.Verdict != core.Allowed {
		parts = append(parts, "("+strings.Join(strings.Fields(e.ErrorCode+" "+e.MatchRule), ", ")+")")
	}
	if e.Hint != "" {
		parts = append(parts, "["+e.Hint+"]")
	}
	if e.Dropped > 0 {
		parts = append(parts, fmt.Sprintf("[and %d rows that came too fast to keep]", e.Dropped))
	}
	return fmt.Sprintf("%s  %-7s  %-10s  %s", e.At.Local().Format(time.DateTime), e.Verdict, e.Kind, strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), " "))
}
