package cli

import (
	"cmp"
	"fmt"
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
	var o trafficOptions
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
			return o.print(in, "/sandboxes/"+id)
		}),
	}
	o.addFlags(cmd)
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
