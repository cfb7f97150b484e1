package sandboxcmd

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

const defaultCheckpoints = 5

// SizeFlags adds the flags for a sandbox's CPUs, memory and disk.
func SizeFlags(flags *pflag.FlagSet, size *core.SizeRequest) {
	flags.Func("vcpu", "the `number` of CPUs", command.Into(&size.VCPU, strconv.Atoi))
	flags.Func("memory", "the memory's `size`, in MiB or with a unit", command.Into(&size.MemoryMiB, command.ParseMiB))
	flags.Func("disk", "the disk's `size`, in MiB or with a unit", command.Into(&size.DiskMiB, command.ParseMiB))
}

func parseCheckpoints(text string) (c core.Checkpoints, err error) {
	interval, keep, hasKeep := strings.Cut(text, ",")
	c.Keep = defaultCheckpoints
	if hasKeep {
		if c.Keep, err = strconv.Atoi(strings.TrimSpace(keep)); err != nil {
			return c, errors.New("give a time and how many to keep, such as 10m,5")
		}
	}
	c.IntervalSeconds, err = duration.Seconds(interval)
	return c, err
}

func timerFlags(flags *pflag.FlagSet, timers *core.TimersUpdate) {
	timer := func(name, usage string, seconds *core.Setting[int]) {
		flags.Func(name, usage, command.SetOrOff(seconds, duration.Seconds))
	}
	timer("pause-after", "pause it this `time` after each start or resume, busy or not", &timers.AutoPause)
	timer("idle-timeout", "pause it when it has been idle for this `time`", &timers.Idle)
	timer("auto-delete", "delete it when it has been paused for this `time`", &timers.AutoDelete)
	timer("max-lifetime", "delete it this `time` after it was created", &timers.MaxLifetime)
	usage := fmt.Sprintf("take snapshots on a timer: `time[,keep]` is how often, and how many to keep (%d if not given)",
		defaultCheckpoints)
	flags.Func("checkpoints", usage, command.SetOrOff(&timers.Checkpoints, parseCheckpoints))
}

func timerRows(timers core.Timers) [][]string {
	seconds := func(n *int) string {
		if n == nil {
			return ""
		}
		return (time.Duration(*n) * time.Second).String()
	}
	rows := [][]string{
		{"pause after", seconds(timers.AutoPause)}, {"idle timeout", seconds(timers.Idle)},
		{"auto-delete", seconds(timers.AutoDelete)}, {"max lifetime", seconds(timers.MaxLifetime)},
	}
	if c := timers.Checkpoints; c != nil {
		rows = append(rows, []string{"checkpoints", fmt.Sprintf("every %s, keeping %d", seconds(&c.IntervalSeconds), c.Keep)})
	}
	return rows
}

func updateCommand() *cobra.Command {
	var update core.SandboxUpdate
	var labels labelChange
	cmd := &cobra.Command{
		Use:   "update SANDBOX",
		Short: "Rename a sandbox, or change its labels or timers",
		Long:  `Rename a sandbox, or change its labels or timers. To clear a timer, set it to "off".`,
		Example: `  emberbox update demo --idle-timeout 15m --checkpoints 1h,24 --pause-after off
  emberbox update demo --label project=api --remove-label draft`,
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, sb api.Sandbox, path string) (err error) {
			if update.Metadata, err = labels.over(sb); err != nil {
				return err
			}
			if err := in.Call(in.Ctx, http.MethodPatch, path, update, nil); err != nil {
				return err
			}
			return callAndShow(in, http.MethodGet, path, nil)
		}),
	}
	cmd.Flags().Func("name", "its new `name`", command.Into(&update.Name, command.ParseText))
	labels.addFlags(cmd.Flags())
	timerFlags(cmd.Flags(), &update.TimersUpdate)
	return cmd
}

// callAndShow prints the sandbox that a call returns.
func callAndShow(in command.Invocation, method, path string, body any) error {
	return command.CallAndShowOne(in, method, path, body, sandboxRows)
}
