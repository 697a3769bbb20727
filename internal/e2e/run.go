package e2e

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"probe-conformance/internal/cluster"
	"probe-conformance/internal/console"
	"probe-conformance/internal/output"
	"probe-conformance/internal/plain"
	"probe-conformance/internal/report"
	"probe-conformance/internal/runner"
	"probe-conformance/internal/stage"
	"probe-conformance/internal/witnessimage"
)

// run is one execution of a plan.
type run struct {
	*Plan
	dir      string
	out      *console.Console
	report   *report.Report
	host     *cluster.Host
	clusters []*cluster.Cluster
}

// Run sets up, judges and cleans up. Whatever goes wrong on the way is in the report,
// which it writes to dir: its error says only that the report could not be written.
func (p *Plan) Run(ctx context.Context, dir string, out *console.Console) (*report.Report, error) {
	r := &run{Plan: p, dir: dir, out: out, report: NewReport(p.options)}
	r.announce()
	switch err := r.setUp(ctx); {
	case ctx.Err() != nil:
		r.report.Results = runner.NotRun(p.behaviours, "the run was interrupted during set-up")
	case err != nil:
		r.report.Error = strings.ReplaceAll(err.Error(), "\n", "; ")
		r.report.Results = runner.NotRun(p.behaviours, "set-up failed")
	default:
		r.judge(ctx)
	}
	r.report.Interrupted = ctx.Err() != nil
	if err := r.tearDown(); err != nil {
		r.report.Error = cmp.Or(r.report.Error, err.Error())
		out.Step("Clean-up failed: %v", err)
	}

	r.report.Seconds = time.Since(r.report.StartedAt).Seconds()
	err := output.Write(dir, r.report)
	out.Summary(r.report, dir)
	if p.options.Keep {
		r.explainKept()
	}
	return r.report, err
}

// NewReport is the report of a run that has yet to find anything.
func NewReport(options Options) *report.Report {
	r := &report.Report{
		SchemaVersion: report.SchemaVersion,
		ToolVersion:   options.ToolVersion,
		Command:       "e2e",
		RunID:         stage.NewRunID(),
		StartedAt:     time.Now().UTC(),
		Config:        options.Config,
		Strict:        options.Strict,
		Selection:     options.Selection,
		Clusters:      []report.Cluster{},
		Results:       []report.Result{},
	}
	if options.NodeImage != "" {
		r.Notes = append(r.Notes, "The nodes' image was "+options.NodeImage+".")
	} else {
		r.Kubernetes = options.Kubernetes
	}
	if options.FeatureGates != "" {
		r.Notes = append(r.Notes, "The feature gates were "+options.FeatureGates+".")
	}
	return r
}

func (r *run) announce() {
	subject := cmp.Or(r.options.NodeImage, "the default Kubernetes")
	if !r.version.IsZero() {
		subject = "Kubernetes " + cmp.Or(strings.TrimPrefix(r.options.Kubernetes, "v"), r.version.String())
	}
	r.out.Target("%s on %s, with the %s config (run %s)", subject, plain.Count(len(r.topologies), "new kind cluster"), r.options.Config, r.report.RunID)
}

func (r *run) setUp(ctx context.Context) (err error) {
	// A binary built without the witness would otherwise find out only once its clusters were up.
	if _, err := witnessimage.Name(); err != nil {
		return err
	}
	if r.host, err = cluster.OpenHost(ctx, r.out); err != nil {
		return err
	}
	if err := r.host.CheckCapacity(ctx, r.topologies...); err != nil {
		return err
	}
	image, err := r.host.NodeImage(ctx, r.version, r.options.NodeImage)
	if err != nil {
		return err
	}
	if !image.Version.IsZero() {
		r.report.Kubernetes = image.Version.String()
	}
	specs := make([]cluster.Spec, len(r.topologies))
	for i, topology := range r.topologies {
		specs[i] = cluster.Spec{RunID: r.report.RunID, Topology: topology, Image: image, FeatureGates: r.gates, LogDir: r.dir}
	}
	began := time.Now()
	if r.clusters, err = r.host.CreateAll(ctx, specs...); err != nil {
		return err
	}
	for _, c := range r.clusters {
		r.report.Clusters = append(r.report.Clusters, c.Facts)
	}
	r.out.Step("Kubernetes %s is ready after %s", r.report.Version(), time.Since(began).Round(time.Second))
	return nil
}

func (r *run) judge(ctx context.Context) {
	targets := make([]runner.Target, len(r.clusters))
	for i, c := range r.clusters {
		targets[i] = runner.Target{Stage: c.Stage, Config: c.Config}
		if i > 0 && !r.options.Keep {
			// Even idle, it would slow the first cluster's specs. tearDown tries again, and reports a failure.
			targets[i].Finished = func() { _ = c.Delete() }
		}
	}
	results, notes := runner.Run(ctx, r.behaviours, targets, runner.Options{
		Procs:     r.options.Procs,
		Patience:  r.options.Patience,
		ReportDir: r.dir,
		Progress:  r.out,
	})
	r.report.Results, r.report.Notes = results, append(r.report.Notes, notes...)
}

func (r *run) tearDown() error {
	if r.host == nil {
		return nil
	}
	if r.options.Keep || len(r.clusters) == 0 {
		return r.host.Close()
	}
	defer r.out.Wait("Deleting " + plain.Count(len(r.clusters), "cluster"))()
	return errors.Join(cluster.DeleteAll(r.clusters), r.host.Close())
}
