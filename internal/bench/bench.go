// Package bench measures the suite: how long the shared-cluster specs take on a running cluster,
// how much memory the suite's own processes use, and whether repeated runs agree.
package bench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/cluster"
	"probe-conformance/internal/console"
	"probe-conformance/internal/e2e"
	"probe-conformance/internal/output"
	"probe-conformance/internal/release"
	"probe-conformance/internal/report"
	"probe-conformance/internal/runner"
)

// Options say what to measure.
type Options struct {
	Version release.Version
	// Runs are on a quiet machine, and BusyRuns, which follow, beside a busy loop.
	Runs, BusyRuns uint
	Procs          int
	Dir            string
	ToolVersion    string
}

// Run makes a four-node cluster, runs the specs on it again and again, and prints a line for each run.
// It returns the ways in which the runs disagree.
func Run(ctx context.Context, all []behaviour.Behaviour, options Options, out *console.Console) (disagreements []string, err error) {
	safe := slices.DeleteFunc(slices.Clone(all), func(b behaviour.Behaviour) bool { return !b.SafeOnSharedCluster() })
	newReport := func() *report.Report {
		return e2e.NewReport(e2e.Options{Config: cluster.DefaultConfig, ToolVersion: options.ToolVersion})
	}
	host, err := cluster.OpenHost(ctx, out)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	clusters, err := create(ctx, host, options, newReport().RunID)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cluster.DeleteAll(clusters)) }()
	c := clusters[0]
	out.Step("%d behaviours on Kubernetes %s, with %d cores", len(safe), c.Facts.ServerVersion, runtime.NumCPU())

	var first []report.Result
	for i := uint(0); i < options.Runs+options.BusyRuns && ctx.Err() == nil; i++ {
		r, busy := newReport(), i >= options.Runs
		dir, err := output.PrepareDir(filepath.Join(options.Dir, fmt.Sprint("run-", i+1)))
		if err != nil {
			return nil, err
		}
		peak := measure(ctx, busy, func() {
			r.Results, r.Notes = runner.Run(ctx, safe, []runner.Target{{Stage: c.Stage, Config: c.Config}}, runner.Options{Procs: options.Procs, ReportDir: dir})
		})
		r.Clusters, r.Seconds, r.Interrupted = []report.Cluster{c.Facts}, time.Since(r.StartedAt).Seconds(), ctx.Err() != nil
		if err := output.Write(dir, r); err != nil {
			return nil, err
		}
		if first == nil {
			first = r.Results
		}
		out.Step("Run %d, busy loop %t: %.0f s, %s; %d passed, %d failed, %d known-bug, %d inconclusive, %d skipped", i+1, busy, r.Seconds, peak,
			len(r.With(report.Passed)), len(r.With(report.Failed)), len(r.With(report.KnownBug)), len(r.With(report.Inconclusive)), len(r.With(report.Skipped)))
		for _, difference := range disagree(first, r.Results, busy) {
			out.Step("  %s", difference)
			disagreements = append(disagreements, difference)
		}
	}
	return disagreements, ctx.Err()
}

// nodes is fixed, so that figures from different releases can be compared.
const nodes = 4

func create(ctx context.Context, host *cluster.Host, options Options, runID string) ([]*cluster.Cluster, error) {
	topology, err := cluster.LoadTopology(cluster.DefaultConfig)
	if err != nil {
		return nil, err
	}
	image, err := host.NodeImage(ctx, options.Version, "")
	if err != nil {
		return nil, err
	}
	return host.CreateAll(ctx, cluster.Spec{RunID: runID, Topology: topology.First(nodes), Image: image, LogDir: options.Dir})
}

// disagree lists failures, and outcomes that differ from the first run's. On a busy machine a spec may be inconclusive.
func disagree(first, later []report.Result, busy bool) []string {
	var differences []string
	for i, result := range later {
		excused := busy && result.Outcome == report.Inconclusive
		if result.Outcome == report.Failed || result.Outcome != first[i].Outcome && !excused {
			differences = append(differences, fmt.Sprintf("%s: %s, and %s in the first run. %s", result.ID, result.Outcome, first[i].Outcome, result.Message))
		}
	}
	return differences
}
