package processcmd

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func processRows(processes ...api.Process) [][]string {
	rows := [][]string{{"NAME", "STATUS", "RESTARTS", "STARTED", "COMMAND"}}
	for _, p := range processes {
		status := string(p.Status)
		if p.StoppedBy != "" && !p.EndedAt.IsZero() {
			status = "stopped by " + p.StoppedBy
		} else if p.Exit != nil {
			status += fmt.Sprintf(" (%d)", p.Code)
		}
		line := fmt.Sprintf("%.60s", core.CommandLine(p.Argv))
		if p.Terminal {
			line = "(terminal)"
		}
		rows = append(rows, []string{p.Name, status, strconv.Itoa(p.Restarts), humanize.Time(p.CreatedAt.Time), line})
	}
	return rows
}

func processPath(sandboxPath, ref string) string {
	return sandboxPath + "/processes/" + url.PathEscape(ref)
}

func startCommand() *cobra.Command {
	var request api.StartProcess
	var port int
	cmd := &cobra.Command{
		Use:   "start SANDBOX -- COMMAND [ARG...]",
		Short: "Start a background process",
		Long: `Start a background process, which keeps running after you disconnect. The server stores its
output; read it with emberbox logs.`,
		Example: `  emberbox start demo --name web --port 3000 --restart always -- python3 -m http.server 3000
  emberbox logs demo web -f`,
		Args:              command.ArgCount(2, -1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			request.Command, request.Args = in.Args[1], in.Args[2:]
			if port != 0 {
				request.Ready = &api.Ready{Port: port}
			}
			if err := command.CheckText(in.Args...); err != nil {
				return err
			}
			return command.CallAndShowOne(in, http.MethodPost, path+"/processes", request, processRows)
		}),
	}
	commandFlags(cmd, &request.Exec)
	cmd.Flags().StringVar(&request.Name, "name", "", "a `name` for the process, to use with logs and stop")
	cmd.Flags().StringVar(&request.Restart, "restart", "never", "when to restart the process: never, on-failure or always")
	cmd.Flags().IntVar(&port, "port", 0, "wait up to 60 seconds until something listens on this `port`")
	return cmd
}

func psCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ps SANDBOX",
		Short:             "List a sandbox's background processes and terminals",
		Example:           "  emberbox ps demo",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return command.CallAndList(in, path+"/processes", processRows)
		}),
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "stop SANDBOX PROCESS",
		Short:             "Kill a background process and its children, and keep its log",
		Example:           "  emberbox stop demo web",
		Args:              command.ArgCount(2, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return command.CallAndShowOne(in, http.MethodPost, processPath(path, in.Args[1])+"/stop", nil, processRows)
		}),
	}
}

func logsCommand() *cobra.Command {
	var follow, console bool
	var offset int64
	cmd := &cobra.Command{
		Use:   "logs SANDBOX [PROCESS]",
		Short: "Print a process's output, without waking the sandbox",
		Long: `Print the output of a background process. Without PROCESS, use the newest process.

With -f, it keeps printing through pauses and server restarts, and exits with the process's exit
code.`,
		Example: `  emberbox logs demo web -f
  emberbox logs demo --console`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, path string) error {
			if console {
				return in.Call(in.Ctx, http.MethodGet, path+"/console", nil, in.Stdout)
			}
			p, err := findProcess(in, path)
			if err != nil {
				return err
			}
			show := func(entry api.LogEntry) error { return printEntry(in.Output, entry) }
			if !follow {
				return in.ReadLog(in.Ctx, processPath(path, p.ID), offset, show)
			}
			if err := in.Call(in.Ctx, http.MethodGet, path, nil, &sb); err != nil {
				return err
			}
			ended, err := in.FollowLog(in.Ctx, processPath(path, p.ID), sb.AccessToken, offset, show, in.NoteWaiting)
			if err != nil {
				return err
			}
			if ended.Exit == nil {
				return fmt.Errorf("%s was lost: %s", ended.Name, ended.Reason)
			}
			return command.ExitError{Code: ended.Code}
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the process ends")
	cmd.Flags().Int64Var(&offset, "offset", 0, "start at this `byte`; a negative number counts from the end")
	cmd.Flags().BoolVar(&console, "console", false, "print the kernel's console instead")
	cmd.MarkFlagsMutuallyExclusive("console", "follow")
	return cmd
}

// findProcess returns the process that the second argument names, or else the newest that is no terminal.
func findProcess(in command.Invocation, path string) (p api.Process, err error) {
	if len(in.Args) > 1 {
		err = in.Call(in.Ctx, http.MethodGet, processPath(path, in.Args[1]), nil, &p)
		return p, err
	}
	var all []api.Process
	if err := in.Call(in.Ctx, http.MethodGet, path+"/processes", nil, &all); err != nil {
		return p, err
	}
	for _, candidate := range all {
		if !candidate.Terminal {
			p = candidate
		}
	}
	if p.ID == "" {
		err = errors.New("the sandbox has no background process; start one with emberbox start, or pass --console")
	}
	return p, err
}

func printEntry(out command.Output, entry api.LogEntry) error {
	if out.JSON {
		return out.PrintJSONLine(entry)
	}
	if entry.Dropped > 0 {
		out.Note("emberbox: %s of older output is no longer kept", humanize.IBytes(uint64(entry.Dropped)))
	}
	data := entry.Base64
	if data == nil {
		data = []byte(entry.Text)
	}
	stream := out.Stdout
	if entry.Stream == "stderr" {
		stream = out.Stderr
	}
	_, err := stream.Write(data)
	return err
}
