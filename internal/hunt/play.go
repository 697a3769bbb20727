package hunt

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"probe-conformance/internal/driver"
	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/match"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/target"
)

const (
	// maxLaunching bounds the pods that start at once. Starting is most of what a scenario costs a node,
	// and more at once would only make the timing of the others noisy.
	maxLaunching = 5
)

// player plays scenarios on a cluster of two workers. Only the second has its kubelet and runtime restarted.
type player struct {
	config *rest.Config
	target *target.Target
	// slots and launching are semaphores: for the scenarios being played, and for those whose pods are starting.
	slots, launching chan struct{}
	// launched counts the scenarios whose pods have run.
	launched atomic.Int64

	mu       sync.Mutex
	restarts []restart
}

func newPlayer(config *rest.Config, t *target.Target, slots, launching int) *player {
	return &player{config: config, target: t, slots: make(chan struct{}, slots), launching: make(chan struct{}, launching)}
}

// keepBusy calls play over and over in every slot, and returns the pods launched per minute after the warm-up.
func (p *player) keepBusy(ctx context.Context, warmUp, duration time.Duration, play func()) float64 {
	playing, stop := context.WithCancel(ctx)
	var players sync.WaitGroup
	defer players.Wait()
	defer stop()
	for range cap(p.slots) {
		players.Go(func() {
			for playing.Err() == nil {
				play()
			}
		})
	}
	driver.Pause(ctx, warmUp)
	began, before := time.Now(), p.launched.Load()
	driver.Pause(ctx, duration)
	return float64(p.launched.Load()-before) / time.Since(began).Minutes()
}

// play returns the history of a scenario, and an error if that is no evidence.
// It ends early once enough returns true for the history so far.
func (p *player) play(ctx context.Context, s Scenario, enough func(timeline.Record) bool) (timeline.Record, error) {
	if !acquire(ctx, p.slots) {
		return timeline.Record{}, ctx.Err()
	}
	defer func() { <-p.slots }()
	options := driver.Options{
		Target: p.target, Namespace: cmp.Or(p.target.PrivilegedNamespace, p.target.Namespace), ID: "s" + rand.String(8),
		Patience: 1, StartTimeout: time.Minute, AwaitFirstWitnessOnly: true,
	}
	session, err := driver.Open(p.config, options)
	if err != nil {
		return timeline.Record{}, err
	}
	r := &round{player: p, Session: session, scenario: s, node: p.target.Nodes[0], began: time.Now()}
	if s.disturbsNode() {
		r.node = p.target.Nodes[1]
	}
	defer r.Close()
	// With no grace period, the kubelet has no more statuses to send.
	defer r.DeleteAll(ctx, 0)
	if err := r.launch(ctx); err != nil {
		return timeline.Record{}, err
	}
	p.launched.Add(1)
	r.watch(ctx, enough)
	record := r.record()
	circumstances := judge.Circumstances{
		Pods: record.Pods, Deleted: r.deleted, Now: time.Now(), Outage: r.Disrupted(), APIDelay: r.Delay(),
	}
	if doubt := circumstances.InconclusiveReason(match.Finding{Status: match.Overdue}); doubt != "" {
		return record, errors.New(doubt)
	}
	return record, cmp.Or(ctx.Err(), r.endpointsErr)
}

func acquire(ctx context.Context, places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// round is a scenario that is being played.
type round struct {
	*player
	*driver.Session
	scenario    Scenario
	node        target.Node
	began       time.Time
	steps       []timeline.Step
	stops       []time.Time
	deleted     []string
	lostSandbox bool
	// endpointsErr is the first error in writing the Endpoints of a mirrored Service.
	endpointsErr error
}

// launch creates the scenario's Service and pod, and waits for the first container.
func (r *round) launch(ctx context.Context) error {
	if !acquire(ctx, r.launching) {
		return ctx.Err()
	}
	defer func() { <-r.launching }()
	r.began = time.Now()
	if r.scenario.Service != "" {
		if _, err := r.CreateService(ctx, r.scenario.Service.service()); err != nil {
			return err
		}
	}
	pod := r.scenario.Pod()
	if r.Namespace == r.target.PrivilegedNamespace {
		// Compiling the seccomp filter is a third of what runc spends on a process, and the cluster is ours.
		pod.Spec.SecurityContext.SeccompProfile = nil
	}
	_, err := r.StartPod(ctx, pod, r.node)
	return err
}

// watch does the scenario's events, second by second, until there is nothing more to see.
func (r *round) watch(ctx context.Context, enough func(timeline.Record) bool) {
	launched, events := time.Now(), slices.Clone(r.scenario.Events)
	slices.SortStableFunc(events, func(a, b Event) int { return a.At - b.At })
	for second := range r.scenario.Seconds + maxOvertimeSeconds + 1 {
		if !driver.Pause(ctx, time.Until(launched.Add(time.Duration(second)*time.Second))) {
			return
		}
		for ; len(events) > 0 && events[0].At <= second; events = events[1:] {
			r.do(ctx, events[0])
		}
		if r.scenario.Service == Mirrored {
			r.endpointsErr = cmp.Or(r.endpointsErr, r.WriteEndpoints(ctx, serviceName))
		}
		soFar := r.record()
		podIsDone := soFar.Pods[0].Gone || len(events) == 0 && r.podHasEnded()
		if podIsDone || enough(soFar) || second >= r.scenario.Seconds && !needsOvertime(soFar) {
			return
		}
	}
}

// podHasEnded is whether the pod has ended, and its endpoint has had time to follow.
func (r *round) podHasEnded() bool {
	last := r.Pod(podName).Latest()
	return (last.Status.Phase == corev1.PodSucceeded || last.Status.Phase == corev1.PodFailed) &&
		time.Since(last.At) > 2*time.Second
}

func (r *round) record() timeline.Record {
	record := timeline.Record{
		Began: r.began, Ended: time.Now(), Steps: slices.Clone(r.steps), Stops: slices.Clone(r.stops),
		Pods: []timeline.Pod{r.Pod(podName)}, Kubelet: r.node.KubeletVersion, LostSandbox: r.lostSandbox,
	}
	if r.scenario.Service != "" {
		record.Services = []timeline.Service{r.Service(serviceName)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, restart := range r.restarts {
		if r.scenario.disturbsNode() && restart.at.After(r.began.Add(-model.Recovery)) {
			record.Restarts = append(record.Restarts, restart.at)
			if restart.action == RestartRuntime {
				record.RestartedRuntime = r.node.Runtime
			}
			record.Steps = append(record.Steps, timeline.Step{At: restart.at, Text: "the node: " + string(restart.action)})
		}
	}
	return record
}
