package hostcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/bench"
	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/timing"
	"emberbox/vm/qemu"
)

func benchCommand() *cobra.Command {
	var options bench.Options
	long := `Start a temporary server, time operations through its API, and show where the time goes. For
comparison, it also times Firecracker or QEMU alone.

It works in a temporary directory under --data, and does not touch your sandboxes. It does put
load on the host, and any other load affects the results. The trials are:
`
	for _, trial := range bench.Trials {
		long += fmt.Sprintf("\n  %-9s%s", trial.Name, trial.Measures)
	}
	cmd := hostCommand(&options.Options, &cobra.Command{
		Use:     "bench",
		Short:   "Measure how fast sandboxes are on this host",
		Long:    long,
		Example: "  sudo emberbox bench\n  sudo emberbox bench --only start,command --runs 50 --json",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			for i, name := range options.Only {
				options.Only[i] = strings.ToLower(strings.TrimSpace(name))
			}
			if options.Program, err = os.Executable(); err != nil {
				return err
			}
			if err := cmp.Or(
				core.CheckRange("--runs", options.Runs, 1, 10_000),
				core.CheckRange("--cycles", options.Cycles, 2, 100_000),
				core.CheckRange("--running", options.Running, 2, 10_000),
				core.CheckRange("--paused", options.Paused, 1, 1_000_000),
			); err != nil {
				return err
			}
			ctx, stop := command.Interruptible(cmd.Context())
			defer stop()
			report, err := bench.Run(ctx, options)
			if len(report.Figures) > 0 {
				err = errors.Join(err, showReport(command.OutputOf(cmd), report))
			}
			return err
		},
	})
	flags := cmd.Flags()
	flags.StringSliceVar(&options.Only, "only", nil, "run only these `trials`, separated by commas")
	flags.IntVar(&options.Runs, "runs", 20, "the `number` of samples per result; fast operations get more, slow ones fewer")
	flags.IntVar(&options.Cycles, "cycles", 200, "the `number` of pauses in the age trial")
	flags.IntVar(&options.Running, "running", 50, "the `number` of running sandboxes in the crowd trial")
	flags.IntVar(&options.Paused, "paused", 10_000, "the `number` of paused sandboxes in the crowd trial")
	return cmd
}

func showReport(out command.Output, report bench.Report) error {
	if out.JSON {
		return out.Show(report, nil)
	}
	fmt.Fprintf(out.Stdout, "%s %s, on %s with Linux %s\n", report.Driver, report.VMMVersion, report.CPU, report.HostKernel)
	if report.Driver == qemu.Name {
		fmt.Fprintln(out.Stdout, "The guests are emulated, so these times say nothing of hardware KVM.")
	}
	fmt.Fprintln(out.Stdout)
	err := out.Show(nil, figureRows(report.Figures))
	if rows := phaseRows(report.Figures); len(rows) > 1 {
		fmt.Fprint(out.Stdout, "\nWhere the time went, as medians in ms:\n\n")
		err = errors.Join(err, out.Show(nil, rows))
	}
	return err
}

func figure(value float64) string {
	if value > -100 && value < 100 {
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

func figureRows(figures []bench.Figure) [][]string {
	rows := [][]string{{"", "UNIT", "P50", "P95", "P99", "AGAINST", "P50", "P95", "RATIO", "OVERHEAD"}}
	for _, f := range figures {
		row := []string{f.Name, f.Unit, figure(f.P50), figure(f.P95), figure(f.P99), "", "", "", "", ""}
		if f.Unit == "MB" {
			row[2] = fmt.Sprintf("%.2f", f.P50)
		}
		if f.P50 == f.P99 {
			row[3], row[4] = "", ""
		}
		if f.Against != "" {
			ratio := fmt.Sprintf("%.2f", f.Ratio)
			copy(row[5:], []string{f.Against, figure(f.Baseline.P50), figure(f.Baseline.P95), ratio, figure(f.Overhead)})
		}
		rows = append(rows, row)
	}
	return rows
}

func phaseRows(figures []bench.Figure) [][]string {
	seen := map[timing.Phase]float64{}
	for _, f := range figures {
		maps.Copy(seen, f.Phases)
		maps.Copy(seen, f.Baseline.Phases)
	}
	phases := slices.Sorted(maps.Keys(seen))
	rows := [][]string{{""}}
	for _, phase := range phases {
		rows[0] = append(rows[0], strings.ToUpper(string(phase)))
	}
	add := func(name string, spread bench.Spread) {
		row := []string{name}
		for _, phase := range phases {
			row = append(row, "-")
			if spent := spread.Phases[phase]; spent > 0 {
				row[len(row)-1] = figure(spent)
			}
		}
		if len(spread.Phases) > 0 {
			rows = append(rows, row)
		}
	}
	for _, f := range figures {
		add(f.Name, f.Spread)
		add("  "+f.Against, f.Baseline)
	}
	return rows
}
