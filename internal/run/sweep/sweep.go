// Package sweep checks probes, pod traffic, Services and DNS on every node, and says in plain words what is wrong with each.
//
// Nodes are swept in batches. In a batch each node gets one pod, with a container for each kind of probe, and all share two
// backends that swap readiness. Gathering evidence is kept apart from judging it, which pure functions do.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
)

const (
	// MinPods is the least that a sweep needs: one node's pod and the backends.
	MinPods = 1 + backendPods
	// MaxPods bounds a batch, and with it the port-forwards and requests in flight.
	MaxPods = 50 + backendPods

	backendPods = 2
)

// Sweep is one sweep of one cluster.
type Sweep struct {
	Client kubernetes.Interface
	Config *rest.Config
	// Target says where and how to make pods. Its tolerations cover every node to be swept.
	Target   target.Target
	MaxPods  int
	Patience float64
	// Policed is whether the namespace has network policies, which may forbid the sweep's traffic by design.
	Policed bool
	// Drain waits for the last batch's pods to go, so that their room is free for what follows.
	Drain bool
}

// Run judges the nodes. It also returns an error if a cause common to them all kept every one from being tested.
func (s *Sweep) Run(ctx context.Context, nodes []string) ([]report.NodeResult, error) {
	var all []observation
	batches := splitBatches(nodes, min(s.MaxPods, MaxPods)-backendPods)
	for i, names := range batches {
		w := newBatch(s, i)
		all = append(all, w.run(ctx, names)...)
		w.remove(ctx, s.Drain || i < len(batches)-1)
	}
	return diagnose(all, s.Policed), commonObstacle(all)
}

// TryPod starts one pod wherever the scheduler likes. It stands in for the sweep where nodes may not be read.
func (s *Sweep) TryPod(ctx context.Context) error {
	w := newBatch(s, 0)
	defer w.remove(ctx, s.Drain)
	defer w.pods.follow(ctx)()
	_, err := w.start(ctx, w.probedPod(0, ""), "")
	return err
}

// splitBatches deals nodes out like cards, so that batches are of even size and each has nodes of every pool.
func splitBatches(nodes []string, size int) [][]string {
	batches := make([][]string, (len(nodes)+size-1)/size)
	for i, node := range slices.Sorted(slices.Values(nodes)) {
		batches[i%len(batches)] = append(batches[i%len(batches)], node)
	}
	return batches
}

func commonObstacle(all []observation) error {
	if len(all) == 0 || slices.ContainsFunc(all, func(o observation) bool { return o.obstacle == nil }) {
		return nil
	}
	if errors.Is(all[0].obstacle, context.Canceled) {
		return nil
	}
	return fmt.Errorf("no node could run a pod; on %s, %w", all[0].node, all[0].obstacle)
}

func (s *Sweep) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * s.Patience)
}
