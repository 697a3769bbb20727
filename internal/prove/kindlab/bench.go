package kindlab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/cluster"
	"probe-conformance/internal/faults"
	"probe-conformance/internal/page"
	"probe-conformance/internal/prove"
	"probe-conformance/internal/report"
	"probe-conformance/internal/runner"
	"probe-conformance/internal/stage"
)

// bench is a cluster for ordinary specs and, if any needs it, a second with a blackholed node.
type bench struct {
	lab      *Lab
	setup    prove.Setup
	clusters []*benchCluster
}

type benchCluster struct {
	*cluster.Cluster

	mu      sync.Mutex
	webhook *faults.Webhook
}

func (b *bench) Close() error {
	var clusters []*cluster.Cluster
	for _, c := range b.clusters {
		clusters = append(clusters, c.Cluster)
	}
	return cluster.DeleteAll(clusters)
}

func (b *bench) Run(ctx context.Context, experiment prove.Experiment) ([]report.Result, error) {
	dir := filepath.Join(b.lab.options.Dir, experiment.Name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	run := &report.Report{
		SchemaVersion: report.SchemaVersion, ToolVersion: b.lab.options.ToolVersion, Command: "e2e", RunID: stage.NewRunID(),
		StartedAt: time.Now(), Kubernetes: b.setup.Version, Config: cluster.DefaultConfig, Strict: true,
		Notes: []string{"This is the run " + experiment.Name + " of `make prove`."},
	}
	err := b.run(ctx, experiment, run, dir)
	run.Seconds, run.Interrupted = time.Since(run.StartedAt).Seconds(), ctx.Err() != nil
	if err != nil {
		run.Error = err.Error()
	}
	return run.Results, errors.Join(err, save(dir, run))
}

func (b *bench) run(ctx context.Context, experiment prove.Experiment, run *report.Report, dir string) error {
	clusters := b.clusters
	if !needs(experiment.Behaviours, stage.Blackholed) {
		clusters = clusters[:1]
	}
	var targets []runner.Target
	var sites []faults.Site
	for _, c := range clusters {
		own := c.Stage
		own.RunID, own.Namespace, own.PrivilegedNamespace = run.RunID, "", ""
		defer c.deleteNamespaces(ctx, &own)
		if err := own.CreateNamespaces(ctx, c.Client, nil); err != nil {
			return err
		}
		site := faults.Site{Stage: &own, Client: c.Client}
		if _, onAdmission := experiment.Fault.(faults.Admission); onAdmission {
			var err error
			if site.Webhook, err = c.startWebhookOnce(ctx, b.lab); err != nil {
				return err
			}
		}
		sites, targets = append(sites, site), append(targets, runner.Target{Stage: own, Config: c.Config})
		run.Clusters = append(run.Clusters, c.Facts)
	}

	runSpecs := func() error {
		run.Results, run.Notes = runner.Run(ctx, experiment.Behaviours, targets, runner.Options{ReportDir: dir})
		return nil
	}
	if experiment.Fault == nil {
		return runSpecs()
	}
	return faults.With(ctx, experiment.Fault, sites, runSpecs)
}

// The webhook lasts as long as the cluster.
func (c *benchCluster) startWebhookOnce(ctx context.Context, lab *Lab) (webhook *faults.Webhook, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.webhook == nil {
		if err = c.LoadImage(ctx, lab.meddlerArchive); err == nil {
			c.webhook, err = faults.StartWebhook(ctx, c.Client, lab.meddlerImage)
		}
	}
	return c.webhook, err
}

// deleteNamespaces only lightens the load on later experiments: what it misses goes with the cluster.
func (c *benchCluster) deleteNamespaces(ctx context.Context, s *stage.Stage) {
	for _, name := range []string{s.Namespace, s.PrivilegedNamespace} {
		if name != "" {
			_ = c.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{})
		}
	}
}

// save writes no junit.xml and no annotations, since a CI system would take the intended failures for real ones.
func save(dir string, run *report.Report) error {
	run = run.Normalized()
	encoded, encodeErr := json.Marshal(run)
	var html bytes.Buffer
	if err := errors.Join(encodeErr, page.Run(&html, run)); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, report.FileName), encoded, 0o644), os.WriteFile(filepath.Join(dir, "index.html"), html.Bytes(), 0o644))
}
