package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"

	"probe-conformance/internal/kind"
	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
	"probe-conformance/internal/report/output"
	"probe-conformance/tools/prove/faults"
)

// measureSweeps counts how often the sweep raises an alarm on a healthy cluster, first quiet and then with every core
// busy. A busy one may be inconclusive.
func measureSweeps(
	ctx context.Context, c *kind.Cluster, options Options, out *console.Console,
) (shortfalls []string, err error) {
	if err := c.ScaleDNS(ctx, 2); err != nil {
		return nil, err
	}
	for _, series := range []struct {
		name      string
		sweeps    uint
		busyLoops int
	}{{"quiet", options.Sweeps, 0}, {"busy", options.BusyRuns, runtime.NumCPU()}} {
		statuses := map[int]int{}
		for i := uint(0); i < series.sweeps && ctx.Err() == nil; i++ {
			plan, err := faults.GateExperiment(c, nil, nil, "")
			dir, dirErr := output.PrepareDir(filepath.Join(options.Dir, fmt.Sprint(series.name, "-", i+1)))
			if err := errors.Join(err, dirErr); err != nil {
				return nil, err
			}
			var r *report.Report
			measure(ctx, "", series.busyLoops, func() { r = plan.Execute(ctx, dir, console.New(io.Discard)) })
			statuses[r.Verdict().Status]++
			out.Step("%s %d: %.0f s, %s", series.name, i+1, r.Seconds, r.Verdict().Word)
		}
		alarms, unjudged := statuses[report.ExitBroken], statuses[report.ExitCannotJudge]
		result := fmt.Sprintf("Of %d %s sweeps, %d raised an alarm and %d could not judge.",
			series.sweeps, series.name, alarms, unjudged)
		out.Target("%s", result)
		if alarms > 0 || unjudged > 0 && series.busyLoops == 0 {
			shortfalls = append(shortfalls, result)
		}
	}
	return shortfalls, ctx.Err()
}
