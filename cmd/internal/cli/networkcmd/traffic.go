package networkcmd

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
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/server/api"
)

// TrafficOptions are the flags of a command that prints a network log.
type TrafficOptions struct{ follow, blocked, all bool }

// AddFlags adds the flags to a command.
func (o *TrafficOptions) AddFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep printing new rows")
	cmd.Flags().BoolVar(&o.blocked, "blocked", false, "show only blocked traffic")
	cmd.Flags().BoolVar(&o.all, "all", false, "show every stored row, not only the newest 200")
}

// Print prints the log of the sandbox or the build that is at a path.
func (o *TrafficOptions) Print(in command.Invocation, path string) error {
	path += "/network?"
	query := url.Values{"limit": {strconv.Itoa(core.MaxPageSize)}}
	if o.blocked {
		query.Set("verdict", string(core.Blocked))
		query.Set("kind", "lookup,connection,request")
	}
	var newest api.NetworkPage
	if err := in.Call(in.Ctx, http.MethodGet, path+query.Encode(), nil, &newest); err != nil {
		return err
	}
	if newest.HasMore && !o.all {
		query.Set("after", strconv.FormatInt(newest.Data[len(newest.Data)-1].ID-1, 10))
	}
	query.Set("format", "jsonl")
	query.Set("follow", strconv.FormatBool(o.follow))
	return in.Call(in.Ctx, http.MethodGet, path+query.Encode(), nil, func(rows *json.Decoder) error {
		var e api.NetworkEvent
		if err := rows.Decode(&e); err != nil {
			return err
		}
		if in.JSON {
			return in.PrintJSONLine(e)
		}
		return in.Show(nil, [][]string{{describeTraffic(e)}})
	})
}

func describeTraffic(e api.NetworkEvent) string {
	var parts []string
	switch e.Kind {
	case core.Lookup:
		parts = []string{e.Host, e.RecordType}
	case core.Connection:
		parts = []string{fmt.Sprint(cmp.Or(e.Host, e.DstIP.String()), ":", e.DstPort)}
		if e.BytesSent != nil && e.BytesRecv != nil && e.Verdict == core.Allowed {
			sent, received := humanize.IBytes(uint64(*e.BytesSent)), humanize.IBytes(uint64(*e.BytesRecv))
			parts = append(parts, fmt.Sprintf("sent %s, received %s", sent, received))
		}
	case core.Request:
		parts = []string{e.Method, e.Host + e.Path, strconv.Itoa(e.Status)}
		if e.SecretID != "" {
			parts = append(parts, "with a secret")
		}
	}
	if e.Verdict != core.Allowed {
		parts = append(parts, "("+rules.Reason(e.NetworkEvent)+")")
	}
	if e.Hint != "" {
		parts = append(parts, "["+e.Hint+"]")
	}
	if e.Dropped > 0 {
		parts = append(parts, fmt.Sprintf("[and %d rows that came too fast to keep]", e.Dropped))
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	at := e.At.Local().Format(time.DateTime)
	return fmt.Sprintf("%s  %-7s  %-10s  %s", at, e.Verdict, e.Kind, strings.Join(parts, " "))
}
