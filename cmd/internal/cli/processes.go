package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/server/api"
)

func processRows(processes ...api.Process) [][]string {
	rows := [][]string{{"NAME", "STATUS", "RESTARTS", "STARTED", "COMMAND"}}
	for _, p := range processes {
		status, command := string(p.Status), core.CommandLine(p.Argv)
		if p.Exit != nil {
			status += fmt.Sprintf(" (%d)", p.Code)
		}
		if p.Terminal {
			command = "(terminal)"
		}
		rows = append(rows, []string{p.Name, status, strconv.Itoa(p.Restarts), humanize.Time(p.CreatedAt.Time), fmt.Sprintf("%.60s", command)})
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
		Short: "Start a process that runs on without you",
		Long:  "Start a process that depends on no connection. The server keeps its output; read it with logs.",
		Example: `  emberbox start demo --name web --port 3000 --restart always -- python3 -m http.server 3000
  emberbox logs demo web -f`,
		Args:              argCount(2, -1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			if request.Command, request.Args = in.args[1], in.args[2:]; port != 0 {
				request.Ready = &api.Ready{Port: port}
			}
			if err := checkText(in.args...); err != nil {
				return err
			}
			return callAndShowOne(in, http.MethodPost, path+"/processes", request, processRows)
		}),
	}
	commandFlags(cmd.Flags(), &request.Exec, "/workspace")
	cmd.Flags().StringVar(&request.Name, "name", "", "a `name` to find it by")
	cmd.Flags().StringVar(&request.Restart, "restart", "never", "start it again: never, on-failure or always")
	cmd.Flags().IntVar(&port, "port", 0, "wait up to a minute until something listens on this `port`")
	return cmd
}

func psCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ps SANDBOX",
		Short:             "List a sandbox's durable processes and terminals",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			return callAndList(in, path+"/processes", processRows)
		}),
	}
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "stop SANDBOX PROCESS",
		Short:             "Kill a process and all that it started, and keep its log",
		Args:              argCount(2, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			return callAndShowOne(in, http.MethodPost, processPath(path, in.args[1])+"/stop", nil, processRows)
		}),
	}
}

func logsCommand() *cobra.Command {
	var follow, console bool
	var offset int64
	cmd := &cobra.Command{
		Use:   "logs SANDBOX [PROCESS]",
		Short: "Print a process's output, without waking the sandbox",
		Long: `Print the output of a process, or of the newest one. With -f it goes on through
pauses and restarts of the server, and ends with the process's exit code.`,
		Example: `  emberbox logs demo web -f
  emberbox logs demo --console`,
		Args:              argCount(1, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, sb api.Sandbox, path string) error {
			if console {
				return in.Call(in.ctx, http.MethodGet, path+"/console", nil, os.Stdout)
			}
			p, err := findProcess(in, path)
			if err != nil {
				return err
			}
			if !follow {
				return in.ReadLog(in.ctx, processPath(path, p.ID), offset, in.printEntry)
			}
			if err := in.Call(in.ctx, http.MethodGet, path, nil, &sb); err != nil {
				return err
			}
			ended, err := in.FollowLog(in.ctx, processPath(path, p.ID), sb.AccessToken, offset, in.printEntry, noteWaiting)
			if err != nil {
				return err
			}
			if ended.Exit == nil {
				return fmt.Errorf("%s was lost: %s", ended.Name, ended.Reason)
			}
			return exitError{code: ended.Code}
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the process ends")
	cmd.Flags().Int64Var(&offset, "offset", 0, "start at this `byte`; a negative one counts from the end")
	cmd.Flags().BoolVar(&console, "console", false, "print the kernel's console instead")
	cmd.MarkFlagsMutuallyExclusive("console", "follow")
	return cmd
}

func findProcess(in invocation, path string) (p api.Process, err error) {
	if len(in.args) > 1 {
		err = in.Call(in.ctx, http.MethodGet, processPath(path, in.args[1]), nil, &p)
		return p, err
	}
	var all []api.Process
	if err := in.Call(in.ctx, http.MethodGet, path+"/processes", nil, &all); err != nil {
		return p, err
	}
	for _, candidate := range all {
		if !candidate.Terminal {
			p = candidate
		}
	}
	if p.ID == "" {
		err = errors.New("the sandbox has no durable process; begin one with emberbox start, or pass --console")
	}
	return p, err
}

func (o output) printEntry(entry api.LogEntry) error {
	if o.json {
		return printJSONLine(entry)
	}
	if entry.Dropped > 0 {
		note("emberbox: %s of older output is no longer kept", humanize.IBytes(uint64(entry.Dropped)))
	}
	data, stream := entry.Base64, os.Stdout
	if data == nil {
		data = []byte(entry.Text)
	}
	if entry.Stream == "stderr" {
		stream = os.Stderr
	}
	_, err := stream.Write(data)
	return err
}
