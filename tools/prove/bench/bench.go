// Package bench measures the suite: how long the shared-cluster specs take on a running cluster,
// how much memory the suite's own processes use, and whether repeated runs agree.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"probe-conformance/internal/kind"
	"probe-conformance/internal/machine/release"
	"probe-conformance/internal/report"
	"probe-conformance/internal/report/console"
	"probe-conformance/internal/report/output"
	"probe-conformance/internal/run"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/internal/target"
	"probe-conformance/tools/prove/faults"
)

// Options say what to measure.
type Options struct {
	Version release.Version
	// Runs are on a quiet machine, and BusyRuns, which follow, beside a busy loop.
	Runs, BusyRuns uint
	Procs          int
	// Sweeps, if not zero, measures that many quiet sweeps, and BusyRuns busy ones, in place of the specs.
	Sweeps uint
	// Binary is the probe-conformance whose gate is run for Against and Scenarios.
	Binary string
	// Against, if set, is another build of probe-conformance, whose gate is timed Runs times beside that of Binary.
	Against string
	// Scenarios, if set, selects scenarios to run in place of the specs. Webhook is the path of the fault webhook,
	// which they need.
	Scenarios *regexp.Regexp
	Webhook   string
	Dir       string
}

// Run makes a four-node cluster, runs the specs on it again and again, and prints a line for each run.
// It returns the ways in which the runs differ.
func Run(
	ctx context.Context, all []behaviour.Behaviour, options Options, out *console.Console,
) (disagreements []string, err error) {
	safe := slices.DeleteFunc(slices.Clone(all), func(b behaviour.Behaviour) bool { return !b.SafeOnSharedCluster() })

	host, err := kind.OpenHost(ctx, report.Stack{}, out)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	clusters, err := create(ctx, host, options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, kind.DeleteAll(clusters)) }()
	c := clusters[0]
	switch {
	case options.Against != "":
		return nil, compareGates(ctx, c, options, out)
	case options.Scenarios != nil:
		return runScenarios(ctx, host, c, options, out)
	case options.Sweeps > 0:
		return measureSweeps(ctx, c, options, out)
	}
	out.Step("%d behaviours on Kubernetes %s, with %d cores", len(safe), c.Facts.ServerVersion, runtime.NumCPU())

	self, _ := os.Executable() // without it, memory is not measured
	var first []report.Result
	for i := uint(0); i < options.Runs+options.BusyRuns && ctx.Err() == nil; i++ {
		busy := i >= options.Runs
		dir, err := output.PrepareDir(filepath.Join(options.Dir, fmt.Sprint("run-", i+1)))
		if err != nil {
			return nil, err
		}
		plan := run.Plan{Options: run.Options{Procs: options.Procs}, Behaviours: safe,
			Activities: []run.Activity{run.Specs}, Experiment: true, Environment: &faults.Experiment{
				Clusters: clusters, Note: fmt.Sprintf("This is run %d of `make bench`, with busy loop %t.", i+1, busy),
			}}
		var r *report.Report
		peak := measure(ctx, self, map[bool]int{true: 1}[busy], func() {
			r = plan.Execute(ctx, dir, console.New(io.Discard))
		})
		if r.Error != "" {
			return nil, errors.New(r.Error)
		}
		if first == nil {
			first = r.Results
		}
		out.Step("Run %d, busy loop %t: %.0f s, %s; %s", i+1, busy, r.Seconds, peak, r.Tally())
		for _, difference := range differencesBetween(first, r.Results, busy) {
			out.Step("  %s", difference)
			disagreements = append(disagreements, difference)
		}
	}
	return disagreements, ctx.Err()
}

// workers is fixed, so that figures from different releases can be compared.
const workers = 3

func create(ctx context.Context, host *kind.Host, options Options) ([]*kind.Cluster, error) {

	image, err := host.NodeImage(ctx, options.Version, "")
	if err != nil {
		return nil, err
	}
	return host.CreateAll(ctx, kind.Spec{RunID: target.NewRunID(), Image: image, LogDir: options.Dir},
		kind.WithWorkers(workers))
}

// differencesBetween lists the later run's failures, and its outcomes that differ from the first run's. On a busy
// machine a spec may be inconclusive.
func differencesBetween(first, later []report.Result, busy bool) []string {
	var differences []string
	for i, result := range later {
		tolerated := busy && result.Outcome == report.Inconclusive
		if result.Outcome == report.Failed || result.Outcome != first[i].Outcome && !tolerated {
			differences = append(differences, fmt.Sprintf("%s: %s, and %s in the first run. %s", result.ID, result.Outcome,
				first[i].Outcome, result.Message))
		}
	}
	return differences
}
