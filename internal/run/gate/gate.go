// Package gate judges a cluster that exists already: a preflight, a sweep of its nodes, then the specs on each kind of node.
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

	"probe-conformance/internal/report"
	"probe-conformance/internal/run"
	"probe-conformance/internal/run/schedule"
	"probe-conformance/internal/run/sweep"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/cleanup"
	"probe-conformance/internal/witness/image"
)

// gate is the environment of one run.
type gate struct {
	options   Options
	placement placement

	*run.Run
	cluster *target.Connection
	target  target.Target
	// swept is empty when nodes may not be read.
	swept     []corev1.Node
	quotaPods int
	// undo removes what the run has made so far.
	undo func(context.Context) error
}

// NewPlan vets the options, and touches no cluster.
func NewPlan(all []behaviour.Behaviour, options Options) (plan run.Plan, err error) {
	g := &gate{options: options}
	plan = run.Plan{Options: options.Options, Environment: g}
	if g.placement, err = options.parse(); err != nil {
		return plan, err
	}
	if plan.Selection.NodesOnly {
		for _, b := range all {
			plan.Selection.Deselected = append(plan.Selection.Deselected, b.ID)
		}
	} else if plan.Behaviours, err = behaviour.Select(all, &plan.Selection); err != nil {
		return plan, err
	} else if !slices.ContainsFunc(plan.Behaviours, behaviour.Behaviour.SafeOnSharedCluster) {
		return plan, errors.New("every selected behaviour breaks a node, which the gate never does: run them with `probe-conformance e2e`")
	}
	if options.Image == "" {
		g.options.Image, err = image.Name()
	}
	return plan, err
}

func (g *gate) Describe(r *report.Report) {
	r.Command, r.AllowUntested = "gate", g.options.AllowUntested
}

// CleanUp waits until all that the run made is gone. What is left has no bearing on the verdict, so it is only noted.
func (g *gate) CleanUp(ctx context.Context, r *run.Run) error {
	if g.undo == nil {
		return nil
	}
	defer r.Console.Wait("Removing what the run made")()
	if err := g.undo(ctx); err != nil {
		command := "probe-conformance cleanup"
		if g.options.Namespace != "" {
			command += " --namespace " + g.options.Namespace
		}
		r.Note("Run %s may have left objects behind (%v): run `%s`.", r.Report.RunID, err, command)
	}
	return nil
}

func (g *gate) SetUp(ctx context.Context, r *run.Run) (_ []schedule.Cluster, err error) {
	g.Run, g.cluster = r, g.options.Connection
	if g.cluster == nil {
		if g.cluster, err = target.Connect(g.options.ConfigFlags, &r.Redactor); err != nil {
			return nil, err
		}
	}
	g.target = target.Target{
		Cluster: g.cluster.Name(), ConfigFlags: g.options.ConfigFlags, Launcher: g.options.Launcher,
		RunID: r.Report.RunID, Namespace: g.options.Namespace,
		Image: g.options.Image, PullSecrets: g.options.PullSecrets, NodeSelector: g.placement.terms(), Tolerations: g.placement.tolerations,
	}
	r.Console.Target("Gate on %s (%s), in %s, as run %s", g.cluster.Name(), g.cluster.Server, g.where(), g.target.RunID)
	if err := g.survey(ctx); err != nil {
		return nil, err
	}
	if len(g.options.PullSecrets) > 0 && g.options.Namespace == "" {
		r.Note("The gate copies no Secret into the namespaces that it makes: unless a controller does, give --namespace with the one that holds the pull secret.")
	}
	if err := g.enterNamespaces(ctx); err != nil {
		return nil, err
	}
	if err := g.sweep(ctx); err != nil || r.Selection.NodesOnly || ctx.Err() != nil {
		return nil, err
	}
	return g.placeSpecs(ctx)
}

func (g *gate) where() string {
	if g.options.Namespace != "" {
		return "namespace " + g.options.Namespace
	}
	return "namespaces of its own"
}

// enterNamespaces makes the run's namespaces, unless it was given one, and starts its heartbeat.
func (g *gate) enterNamespaces(ctx context.Context) error {
	cleaner, err := cleanup.New(g.cluster.Config, g.cluster.Client)
	if err != nil {
		return err
	}
	stopHeartbeat := func() {}
	g.undo = func(ctx context.Context) error {
		stopHeartbeat()
		if g.options.Namespace != "" {
			return cleaner.RemoveObjects(ctx, g.options.Namespace, g.target.RunID)
		}
		return cleaner.RemoveNamespaces(ctx, g.target.RunID)
	}
	ctx, cancel := context.WithTimeout(ctx, g.stepPatience())
	defer cancel()
	if g.options.Namespace == "" {
		g.placement.namespaceLabels[cleanup.HeartbeatLabel] = "true"
		if err := g.target.CreateNamespaces(ctx, g.cluster.Client, g.placement.namespaceLabels); err != nil {
			return fmt.Errorf("%w: give --namespace-label if a policy asks for one, or --namespace to use one that exists", err)
		}
	}
	stop, err := cleaner.Heartbeat(ctx, &g.target)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("namespace %s does not exist: create it, or drop --namespace to let the gate make its own", g.target.Namespace)
	}
	if err == nil {
		stopHeartbeat = stop
	}
	return err
}

func (g *gate) sweep(ctx context.Context) error {
	s := &sweep.Sweep{Config: g.cluster.Config, Target: &g.target, Patience: g.Patience}
	var nodes []target.Node
	for _, node := range g.swept {
		nodes = append(nodes, g.placement.describe(&node))
	}
	if err := g.checkAdmission(ctx, s); err != nil {
		return err
	}
	s.Drain = !g.Selection.NodesOnly && (g.options.MaxPods > 0 || g.quotaPods < mostSpecPods)
	if len(nodes) == 0 {
		defer g.Console.Wait("Starting a first pod")()
		return s.TryPod(ctx)
	}
	done := g.Console.Wait("Sweeping " + report.Count(len(nodes), "node"))
	found, err := s.Run(ctx, nodes)
	done()
	g.Report.Sweep, g.Report.Nodes, g.Report.Notes = found.Sweep, append(g.Report.Nodes, found.Nodes...), append(g.Report.Notes, found.Notes...)
	if err == nil {
		g.showNodes()
	}
	return err
}

func (g *gate) showNodes() {
	slices.SortFunc(g.Report.Nodes, func(a, b report.NodeResult) int { return strings.Compare(a.Name, b.Name) })
	g.Redactor.Report(g.Report)
	g.Console.Nodes(g.Report)
}

// stepPatience bounds each step of the preflight.
func (g *gate) stepPatience() time.Duration {
	return time.Duration(float64(target.ConnectTimeout) * g.Patience)
}
