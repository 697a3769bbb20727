package sweep

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/control"
	"probe-conformance/internal/witness/wire"
)

const (
	pollInterval = 500 * time.Millisecond
	// After an outage of the API server, its clients back off for up to a minute before they watch again.
	outageAllowance = 90 * time.Second
	drainPatience   = 30 * time.Second
)

// batch is the sweep of nodes that are tested together.
type batch struct {
	*Sweep
	name string
	pods *podView

	mu       sync.Mutex
	findings map[string]map[check]finding
}

// member is a running pod of a batch.
type member struct {
	node, pod, ip string
}

func newBatch(s *Sweep, index int) *batch {
	w := &batch{Sweep: s, name: fmt.Sprintf("sweep-%s-%d", s.Target.RunID, index), findings: map[string]map[check]finding{}}
	w.pods = &podView{client: s.Client.CoreV1().Pods(s.Target.Namespace), options: w.listOptions()}
	return w
}

func (w *batch) labels() map[string]string {
	return w.Target.Labels(map[string]string{target.SpecLabel: w.name})
}

func (w *batch) listOptions() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Set(w.labels()).String()}
}

func (w *batch) run(ctx context.Context, nodes []string) []observation {
	defer w.pods.follow(ctx)()

	observations := make([]observation, len(nodes))
	started := make([]member, len(nodes))
	var starting, probing sync.WaitGroup
	for i, node := range nodes {
		observations[i].node = node
		starting.Add(1)
		probing.Go(func() {
			pod := w.probedPod(i, node)
			started[i], observations[i].obstacle = w.start(ctx, pod, node)
			starting.Done()
			if observations[i].obstacle == nil {
				w.checkProbes(ctx, started[i], pod)
			}
		})
	}
	starting.Wait()
	var members []member
	for i, o := range observations {
		if o.obstacle == nil {
			members = append(members, started[i])
		}
	}

	w.checkLinks(ctx, members)
	w.checkReadinessIsFollowed(ctx, members)
	probing.Wait()
	for i, node := range nodes {
		observations[i].findings = w.findings[node]
	}
	return observations
}

// record drops what was found after an interruption, which spoils every observation.
func (w *batch) record(ctx context.Context, node string, c check, f finding) {
	if ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.findings[node] == nil {
		w.findings[node] = map[check]finding{}
	}
	w.findings[node][c] = f
}

func (w *batch) found(node string, c check) finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.findings[node][c]
}

func (w *batch) expired(since time.Time, patience time.Duration) bool {
	patience = w.scaled(patience)
	if w.pods.disturbed() {
		patience += outageAllowance
	}
	return time.Since(since) > patience
}

func (w *batch) dial(m member) *control.Client {
	return control.New(w.Config, w.Target.Namespace, m.pod, wire.ControlPort)
}

// remove ignores errors: whatever stays is found by label when the run cleans up.
func (w *batch) remove(ctx context.Context, wait bool) {
	_ = w.pods.client.DeleteCollection(ctx, metav1.DeleteOptions{}, w.listOptions())
	for _, name := range w.serviceNames() {
		_ = w.Client.CoreV1().Services(w.Target.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	}
	for began := time.Now(); wait && !w.expired(began, drainPatience) && observe.Pause(ctx, pollInterval); {
		if left, err := w.pods.client.List(ctx, w.listOptions()); err == nil && len(left.Items) == 0 {
			return
		}
	}
}

func inParallel[Item any](items []Item, do func(int, Item)) {
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { do(i, item) })
	}
	all.Wait()
}
