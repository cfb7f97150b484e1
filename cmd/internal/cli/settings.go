package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

const defaultCheckpoints = 5

func sizeFlags(flags *pflag.FlagSet, size *core.SizeRequest) {
	flags.Func("vcpu", "the `number` of CPUs", into(&size.VCPU, strconv.Atoi))
	flags.Func("memory", "the memory's `size`, in MiB or with a unit", into(&size.MemoryMiB, parseMiB))
	flags.Func("disk", "the disk's `size`, in MiB or with a unit", into(&size.DiskMiB, parseMiB))
}

// setOrOff makes the handler of a flag whose setting "off" clears.
func setOrOff[T any](setting *core.Setting[T], parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		if setting.Given, setting.Value = true, nil; strings.EqualFold(strings.TrimSpace(text), "off") {
			return nil
		}
		return into(&setting.Value, parse)(text)
	}
}

func parseCheckpoints(text string) (c core.Checkpoints, err error) {
	interval, keep, hasKeep := strings.Cut(text, ",")
	if c.Keep = defaultCheckpoints; hasKeep {
		if c.Keep, err = strconv.Atoi(strings.TrimSpace(keep)); err != nil {
			return c, errors.New("give a time and how many to keep, such as 10m,5")
		}
	}
	c.IntervalSeconds, err = duration.Seconds(interval)
	return c, err
}

func timerFlags(flags *pflag.FlagSet, timers *core.TimersUpdate) {
	flags.Func("pause-after", "pause it this `time` after each start or resume, busy or not", setOrOff(&timers.AutoPause, duration.Seconds))
	flags.Func("idle-timeout", "pause it when it has been idle for this `time`", setOrOff(&timers.Idle, duration.Seconds))
	flags.Func("auto-delete", "delete it when it has been paused for this `time`", setOrOff(&timers.AutoDelete, duration.Seconds))
	flags.Func("max-lifetime", "delete it this `time` after it was created", setOrOff(&timers.MaxLifetime, duration.Seconds))
	flags.Func("checkpoints", fmt.Sprintf("snapshot it at each `time[,keep]`, keeping the newest %d unless told", defaultCheckpoints), setOrOff(&timers.Checkpoints, parseCheckpoints))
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
	cmd := &cobra.Command{
		Use:               "update SANDBOX",
		Short:             "Rename a sandbox, or change its timers",
		Long:              `Rename a sandbox, or change its timers. "off" clears one.`,
		Example:           "  emberbox update demo --idle-timeout 15m --checkpoints 1h,24 --pause-after off",
		Args:              argCount(1, 1),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			if err := in.Call(in.ctx, http.MethodPatch, path, update, nil); err != nil {
				return err
			}
			return in.callAndShow(http.MethodGet, path, nil)
		}),
	}
	cmd.Flags().Func("name", "its new `name`", into(&update.Name, parseText))
	timerFlags(cmd.Flags(), &update.TimersUpdate)
	return cmd
}

// callAndShow prints the sandbox that a call returns.
func (in invocation) callAndShow(method, path string, body any) error {
	var sb api.Sandbox
	if err := in.Call(in.ctx, method, path, body, &sb); err != nil {
		return err
	}
	return in.show(sb, sandboxRows(sb))
}
