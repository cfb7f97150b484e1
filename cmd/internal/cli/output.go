package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

type output struct{ json bool }

func outputOf(cmd *cobra.Command) output {
	asJSON, _ := cmd.Flags().GetBool("json")
	return output{json: asJSON}
}

// show prints value for a script, or rows for a person.
func (o output) show(value any, rows [][]string) error {
	if o.json {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			// Other people's text must not steer the terminal.
			if strings.ContainsFunc(cell, func(r rune) bool { return !strconv.IsGraphic(r) }) {
				row[i] = strconv.QuoteToGraphic(cell)
			}
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func note(format string, args ...any) { fmt.Fprintln(os.Stderr, plain(fmt.Sprintf(format, args...))) }

func noteWaiting(err error) { note("emberbox: waiting for the server: %v", err) }

// since says how long ago a time was, or otherwise if there is none.
func since(t api.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return humanize.Time(t.Time)
}

// lasted says how long something took, or has taken so far.
func lasted(start, end api.Time) string {
	if start.IsZero() {
		return "-"
	}
	return max(cmp.Or(end.Time, time.Now()).Sub(start.Time), 0).Round(time.Second).String()
}

func inMiB(n int) string { return humanize.IBytes(uint64(n) * core.MiB) }

// shortSource fits the name of an image or a template in a table.
func shortSource(name string) string { return clip(strings.TrimPrefix(name, core.SystemPrefix), 40) }
