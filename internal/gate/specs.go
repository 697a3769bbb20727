package gate

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"probe-conformance/internal/console"
	"probe-conformance/internal/redact"
	"probe-conformance/internal/report"
	"probe-conformance/internal/runner"
	"probe-conformance/internal/stage"
)

// podsOnUnknownNodes is modest, since nothing is known of the room there.
const podsOnUnknownNodes = 30

func (g *Gate) runSpecs(ctx context.Context, reportDir string) error {
	slots := podsOnUnknownNodes
	if len(g.swept) > 0 {
		nodes, notes := specNodes(g.swept, g.report.Nodes, g.stage.Tolerations)
		if len(nodes) == 0 {
			g.markNotRun("probes work on no node: see the sweep's diagnosis")
			return nil
		}
		g.report.Notes = append(g.report.Notes, notes...)
		if nodes, slots = g.freeSlots(ctx, nodes); len(nodes) == 0 {
			return errors.New("the healthy nodes have no free pod slot for the specs: make room on one")
		}
		g.stage.Tolerations = tolerating(nodes, g.stage.Tolerations)
		for _, node := range nodes {
			g.stage.Nodes = append(g.stage.Nodes, stage.Node{Name: node.Name, KubeletVersion: node.Status.NodeInfo.KubeletVersion})
		}
	}
	results, notes := runner.Run(ctx, g.behaviours, []runner.Target{{Stage: g.stage, Config: g.cluster.Config}}, runner.Options{
		Procs: g.options.Procs, MaxPods: cmp.Or(g.options.MaxPods, min(slots, g.quotaPods)), Patience: g.options.Patience,
		ReportDir: reportDir, Progress: redactedProgress{g.console, &g.redactor},
	})
	g.report.Results, g.report.Notes = results, append(g.report.Notes, notes...)
	return g.redactEvidence(reportDir)
}

// markNotRun gives every selected behaviour a result, so that a comparison misses none.
func (g *Gate) markNotRun(reason string) {
	if g.report.Results != nil {
		return
	}
	g.report.Results = runner.NotRun(g.behaviours, reason)
}

// redactEvidence covers what admission may have added to the objects that a failed spec saved.
func (g *Gate) redactEvidence(reportDir string) error {
	var errs []error
	for _, result := range g.report.Results {
		for _, file := range result.Evidence {
			path := filepath.Join(reportDir, file)
			content, err := os.ReadFile(path)
			if err != nil {
				continue
			}
			if redacted := g.redactor.Text(string(content)); redacted != string(content) {
				errs = append(errs, os.WriteFile(path, []byte(redacted), 0o644))
			}
		}
	}
	return errors.Join(errs...)
}

type redactedProgress struct {
	*console.Console
	redactor *redact.Redactor
}

func (p redactedProgress) Waiting(id, what string) { p.Console.Waiting(id, p.redactor.Text(what)) }

func (p redactedProgress) Result(result report.Result) { p.Console.Result(p.redactor.Result(result)) }
