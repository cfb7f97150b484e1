package sandboxcmd

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/eventtext"
	"emberbox/server/api"
)

func eventsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "events [SANDBOX]",
		Short: "Show what has happened to a sandbox or in the team, and why",
		Long: `Show the newest 200 events of a sandbox, or of the whole team, oldest first.

With --follow, it keeps printing until Ctrl-C, or until the sandbox is deleted. If the server
restarts, it reconnects and misses no event. With --follow and --json, each event is one line of
JSON.`,
		Example: `  emberbox events demo
  emberbox events --follow --json | jq 'select(.action == "run_ended")'`,
		Args:              command.ArgCount(0, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithClient(func(in command.Invocation) error {
			log := eventLog{Invocation: in}
			if len(in.Args) > 0 {
				sb, err := in.FindSandbox(in.Ctx, in.Args[0])
				if err != nil {
					return err
				}
				log.sandboxID = sb.ID
			}
			if follow {
				return log.follow()
			}
			return log.show()
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new events")
	return cmd
}

// eventLog prints the events of one sandbox, or with no sandboxID, those of the team.
type eventLog struct {
	command.Invocation
	sandboxID string
}

// recent returns the newest events, oldest first.
func (l eventLog) recent() (events []api.Event, err error) {
	path := "/activity"
	if l.sandboxID != "" {
		path = "/sandboxes/" + l.sandboxID + "/events"
	}
	err = l.Call(l.Ctx, http.MethodGet, path, nil, &events)
	slices.Reverse(events)
	return events, err
}

func (l eventLog) show() error {
	events, err := l.recent()
	if err != nil {
		return err
	}
	rows := [][]string{l.heading()}
	for _, e := range events {
		rows = append(rows, l.row(e))
	}
	return l.Show(events, rows)
}

func (l eventLog) follow() error {
	// The team's newest event is read first. A quiet sandbox is then followed from there, and not from its own last event.
	var newest []api.Event
	if err := l.Call(l.Ctx, http.MethodGet, "/activity?limit=1", nil, &newest); err != nil {
		return err
	}
	past, err := l.recent()
	if err != nil {
		return err
	}
	var afterID int64
	for _, e := range slices.Concat(newest, past) {
		afterID = max(afterID, e.ID)
	}
	if !l.JSON {
		if err := l.printRow(l.heading()); err != nil {
			return err
		}
	}
	for _, e := range past {
		if last, err := l.take(e); err != nil || last {
			return err
		}
	}
	return l.FollowEvents(l.Ctx, afterID, l.take, l.NoteWaiting)
}

// take prints an event if it belongs to the log, and reports whether it is the log's last.
func (l eventLog) take(e api.Event) (last bool, err error) {
	if l.sandboxID != "" && (e.SandboxID == nil || *e.SandboxID != l.sandboxID) {
		return false, nil
	}
	last = l.sandboxID != "" && e.Action == core.DidDelete
	if l.JSON {
		return last, l.PrintJSONLine(e)
	}
	return last, l.printRow(l.row(e))
}

// printRow pads to fixed widths, since the rows to come are not known.
func (l eventLog) printRow(row []string) error {
	for i := range len(row) - 1 {
		row[i] = fmt.Sprintf("%-*s", l.widths()[i], row[i])
	}
	return l.Show(nil, [][]string{row})
}

func (l eventLog) widths() []int { return columnsOf(l, []int{len(time.DateTime), 16, 24, 24}) }

func (l eventLog) heading() []string {
	return columnsOf(l, []string{"TIME", "SANDBOX", "EVENT", "BY", "DETAILS"})
}

func (l eventLog) row(e api.Event) []string {
	text := func(field *string) string { return *cmp.Or(field, new("")) }
	event := core.Event{
		Action: e.Action, Cause: e.Cause, SandboxName: text(e.SandboxName), ActorName: text(e.ActorName),
		Details: e.Metadata, Error: text(e.Error),
	}
	at := e.CreatedAt.Local().Format(time.DateTime)
	sandbox := cmp.Or(event.SandboxName, "-")
	return columnsOf(l, []string{at, sandbox, eventtext.Headline(event), eventtext.Who(event), eventtext.Details(event)})
}

// columnsOf leaves out the second column, the sandbox, where the log is of only one.
func columnsOf[Cell any](l eventLog, all []Cell) []Cell {
	if l.sandboxID != "" {
		return slices.Delete(all, 1, 2)
	}
	return all
}
