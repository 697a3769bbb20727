// Package gate judges a cluster that exists already: a preflight, a sweep of its nodes, then the specs on the healthy ones.
package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"probe-conformance/internal/behaviour"
	"probe-conformance/internal/cleanup"
	"probe-conformance/internal/connect"
	"probe-conformance/internal/console"
	"probe-conformance/internal/plain"
	"probe-conformance/internal/redact"
	"probe-conformance/internal/report"
	"probe-conformance/internal/stage"
	"probe-conformance/internal/sweep"
	"probe-conformance/internal/witnessimage"
)

// Gate is one run.
type Gate struct {
	options    Options
	placement  placement
	behaviours []behaviour.Behaviour
	console    *console.Console
	redactor   redact.Redactor

	report  report.Report
	cluster *connect.Cluster
	stage   stage.Stage
	// swept is empty when nodes may not be read.
	swept     []corev1.Node
	quotaPods int
	// undo removes what the run has made so far.
	undo func(context.Context) error
}

// New vets the options, and touches no cluster.
func New(options Options, all []behaviour.Behaviour, out *console.Console) (*Gate, error) {
	g := &Gate{options: options, console: out}
	var err error
	if g.placement, err = options.parse(); err != nil {
		return nil, err
	}
	if options.Selection.NodesOnly {
		for _, b := range all {
			g.options.Selection.Deselected = append(g.options.Selection.Deselected, b.ID)
		}
	} else if g.behaviours, err = behaviour.Select(all, &g.options.Selection); err != nil {
		return nil, err
	} else if !slices.ContainsFunc(g.behaviours, behaviour.Behaviour.SafeOnSharedCluster) {
		return nil, errors.New("every selected behaviour breaks a node, which the gate never does: run them with `probe-conformance e2e`")
	}
	if options.Image == "" {
		if g.options.Image, err = witnessimage.Name(); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// Run always returns a report, free of credentials. CleanUp must follow.
func (g *Gate) Run(ctx context.Context, toolVersion, reportDir string) *report.Report {
	g.report = report.Report{
		SchemaVersion: report.SchemaVersion, ToolVersion: toolVersion, Command: "gate", RunID: stage.NewRunID(), StartedAt: time.Now(),
		Strict: g.options.Strict, Selection: g.options.Selection, AllowUntested: g.options.AllowUntested,
	}
	err := g.judge(ctx, reportDir)
	if g.report.Interrupted = ctx.Err() != nil; g.report.Interrupted {
		g.markNotRun("the run was interrupted")
	} else if err != nil {
		g.report.Error = err.Error()
		g.markNotRun("the run stopped before the specs")
	}
	g.report.Seconds = time.Since(g.report.StartedAt).Seconds()
	g.redactor.Report(&g.report)
	return &g.report
}

// CleanUp removes all that the run made, and waits until it is gone. An interruption does not stop it.
func (g *Gate) CleanUp(ctx context.Context) error {
	if g.undo == nil {
		return nil
	}
	defer g.console.Wait("Removing what the run made")()
	if err := g.undo(context.WithoutCancel(ctx)); err != nil {
		command := "probe-conformance cleanup"
		if g.options.Namespace != "" {
			command += " --namespace " + g.options.Namespace
		}
		return fmt.Errorf("run %s may have left objects behind (%s): run `%s`", g.stage.RunID, g.redactor.Text(err.Error()), command)
	}
	return nil
}

func (g *Gate) judge(ctx context.Context, reportDir string) (err error) {
	if g.cluster, err = connect.Find(g.options.Kubeconfig, g.options.Context, &g.redactor); err != nil {
		return err
	}
	g.stage = stage.Stage{
		Cluster: g.cluster.Name(), Kubeconfig: g.options.Kubeconfig, Context: g.cluster.Context,
		RunID: g.report.RunID, Namespace: g.options.Namespace,
		Image: g.options.Image, PullSecrets: g.options.PullSecrets, NodeSelector: g.placement.nodeSelector, Tolerations: g.placement.tolerations,
	}
	g.console.Target("Gate on %s (%s), in %s, as run %s", g.cluster.Name(), g.cluster.Server, g.where(), g.stage.RunID)
	if err := g.survey(ctx); err != nil {
		return err
	}
	if len(g.options.PullSecrets) > 0 && g.options.Namespace == "" {
		g.note("The gate copies no Secret into the namespaces that it makes: unless a controller does, give --namespace with the one that holds the pull secret.")
	}
	if err := g.moveIn(ctx); err != nil {
		return err
	}
	if err := g.sweep(ctx); err != nil || g.options.Selection.NodesOnly || ctx.Err() != nil {
		return err
	}
	return g.runSpecs(ctx, reportDir)
}

func (g *Gate) where() string {
	if g.options.Namespace != "" {
		return "namespace " + g.options.Namespace
	}
	return "namespaces of its own"
}

// moveIn makes the run's namespaces, unless it was given one, and starts its heartbeat.
func (g *Gate) moveIn(ctx context.Context) error {
	cleaner, err := cleanup.New(g.cluster.Config, g.cluster.Client)
	if err != nil {
		return err
	}
	stopHeartbeat := func() {}
	g.undo = func(ctx context.Context) error {
		stopHeartbeat()
		if g.options.Namespace != "" {
			return cleaner.RemoveObjects(ctx, g.options.Namespace, g.stage.RunID)
		}
		return cleaner.RemoveNamespaces(ctx, g.stage.RunID)
	}
	ctx, cancel := context.WithTimeout(ctx, g.stepPatience())
	defer cancel()
	if g.options.Namespace == "" {
		g.placement.namespaceLabels[cleanup.HeartbeatLabel] = "true"
		if err := g.stage.CreateNamespaces(ctx, g.cluster.Client, g.placement.namespaceLabels); err != nil {
			return fmt.Errorf("%w: give --namespace-label if a policy asks for one, or --namespace to use one that exists", err)
		}
	}
	stop, err := cleaner.Heartbeat(ctx, &g.stage)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %s does not exist: create it, or drop --namespace to let the gate make its own", g.stage.Namespace)
	}
	if err == nil {
		stopHeartbeat = stop
	}
	return err
}

func (g *Gate) sweep(ctx context.Context) error {
	s := &sweep.Sweep{Client: g.cluster.Client, Config: g.cluster.Config, Stage: g.stage, Patience: g.options.Patience}
	s.Stage.Tolerations = tolerating(g.swept, g.stage.Tolerations)
	if err := g.checkAdmission(ctx, s); err != nil {
		return err
	}
	s.Drain = !g.options.Selection.NodesOnly && (g.options.MaxPods > 0 || g.quotaPods < mostSpecPods)
	if len(g.swept) == 0 {
		defer g.console.Wait("Starting a first pod")()
		return s.TryPod(ctx)
	}
	done := g.console.Wait("Sweeping " + plain.Count(len(g.swept), "node"))
	verdicts, err := s.Run(ctx, namesOf(g.swept))
	done()
	if err != nil {
		// The cause is the run's error, and needs saying only once.
		for i := range verdicts {
			verdicts[i].Diagnosis = "not tested: no node could run a pod."
		}
	}
	g.report.Nodes = append(g.report.Nodes, verdicts...)
	if err == nil {
		g.showNodes()
	}
	return err
}

func (g *Gate) showNodes() {
	slices.SortFunc(g.report.Nodes, func(a, b report.NodeResult) int { return strings.Compare(a.Name, b.Name) })
	g.redactor.Nodes(g.report.Nodes)
	g.console.Nodes(g.report.Nodes)
}

// note is said at once, and again in the report.
func (g *Gate) note(text string) {
	g.console.Step("%s", g.redactor.Text(text))
	g.report.Notes = append(g.report.Notes, text)
}

// stepPatience bounds each step of the preflight.
func (g *Gate) stepPatience() time.Duration {
	return time.Duration(float64(connect.Patience) * g.options.Patience)
}
