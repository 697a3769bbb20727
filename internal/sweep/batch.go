package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/wire"
)

const (
	// pollInterval is how often the recorded state is looked at, which makes no request.
	pollInterval = 125 * time.Millisecond
	// collectInterval is how often a witness is asked for its tries, and how often they are judged.
	collectInterval = 500 * time.Millisecond
	// collectTimeout gives up on a port-forward that hangs, so that a new one is opened.
	collectTimeout = 10 * time.Second
	// measureTimeout bounds the measuring, from when every node is set up. It outlasts the wait for a DNS cache.
	measureTimeout = cacheTimeout + 20*time.Second
	// outageAllowance is added to timeouts after an outage of the API server, whose clients back off for a minute.
	outageAllowance = 90 * time.Second
)

// batch is the sweep of nodes that are tested together.
type batch struct {
	*Sweep
	cluster cluster
	// hostCluster is for the pods on a node's network, which go to the privileged namespace if the run has one.
	hostCluster cluster
	replicas    []Replica
	members     []*member
	began       time.Time
	// serviceIPs are those of the Service in front of all backends. Without any, serviceErr says why.
	serviceIPs []string
	serviceErr error
	// nodePorts lead to the backends of each member, if a NodePort Service was admitted.
	nodePorts []int
	// publishingIP is that of the publishing Service, if it was admitted.
	publishingIP string
	// tasks are the goroutines that set up nodes and collect tries.
	tasks sync.WaitGroup

	// mu guards the rest, and whatever can change in a member, a pod, a pair or a trial.
	mu sync.Mutex
	// trials are indexed by the ID of their series.
	trials []*trial
	byKey  map[pathKey]*trial
	// The room that is left for optional pods, and for backends behind the headless Service.
	pairsLeft, failingPodsLeft, hostPodsLeft, namedPairsLeft int
	// namedPair is the pair whose swap the DNS answers must follow.
	namedPair      *pair
	notTried       map[string][]string
	secondOpinions bool
	plannedAt      time.Time
	// easedAt is when the rate of tries was lowered, if it was.
	easedAt time.Time
	// lateSinceEased counts the answers that were late all the same.
	lateSinceEased int
}

// measure sweeps one batch of nodes, and removes what it made.
func (s *Sweep) measure(
	ctx context.Context, name string, nodes []target.Node, replicas []Replica, drain bool,
) (found measurements, err error) {
	b := &batch{
		Sweep: s, replicas: replicas, began: time.Now(),
		byKey: map[pathKey]*trial{}, notTried: map[string][]string{}, namedPairsLeft: maxNamedPairs,
	}
	if b.cluster, err = s.openCluster(name, s.Target.Namespace); err != nil {
		return found, err
	}
	defer func() { b.cluster.Remove(ctx, drain || len(found.recovered) > 0) }()
	if b.hostCluster, err = s.openCluster(name+"h", cmp.Or(s.Target.PrivilegedNamespace, s.Target.Namespace)); err != nil {
		return found, err
	}
	defer b.hostCluster.Remove(ctx, drain)
	for i, node := range nodes {
		b.members = append(b.members, &member{node: node, index: i, heard: time.Now()})
	}
	b.shareOutRoom()
	if s.Isolated {
		b.startGently()
	}
	b.run(ctx)
	found = b.results(ctx)
	for _, m := range b.members {
		if b.hasRecovered(ctx, m) {
			found.recovered = append(found.recovered, m.node)
		}
		b.abandonIfSilent(ctx, m)
	}
	return found, nil
}

// shareOutRoom gives what MaxPods leaves, after the main pods and one pair, to the most telling pods first.
func (b *batch) shareOutRoom() {
	nodes := len(b.members)
	spare := b.MaxPods - nodes - backendPods
	b.pairsLeft = 1 + min(nodes-1, spare/backendPods)
	spare -= backendPods * (b.pairsLeft - 1)
	b.failingPodsLeft = min(nodes, spare)
	b.hostPodsLeft = min(nodes, spare-b.failingPodsLeft)
}

// run sets the nodes up side by side, and measures until every path is settled, the time is up or ctx ends.
func (b *batch) run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer b.tasks.Wait()
	defer stop()
	b.serviceErr = b.createServices(ctx)
	for _, m := range b.members {
		var nodeCtx context.Context
		nodeCtx, m.stop = context.WithCancel(ctx)
		b.tasks.Go(func() { b.setUp(nodeCtx, m) })
		b.tasks.Go(func() { b.listenFor(nodeCtx, m) })
	}
	var setUpAt time.Time
	_ = wait.PollUntilContextCancel(ctx, collectInterval, false, func(ctx context.Context) (bool, error) {
		b.refreshEvents(ctx, false)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.dropLostNodes()
		b.plan()
		switch {
		case slices.ContainsFunc(b.members, func(m *member) bool { return m.setUpAt.IsZero() && m.lost == nil }):
			return false, nil
		case !slices.ContainsFunc(b.members, (*member).isLive):
			return true, nil
		case setUpAt.IsZero():
			setUpAt = time.Now()
		}
		if time.Since(b.began) < b.Duration {
			for _, m := range keep(b.members, (*member).isLive) {
				b.forgetProbes(m)
			}
			return false, nil
		}
		timeout := max(measureTimeout, b.allowed(measureTimeout))
		return time.Since(setUpAt) > timeout && time.Since(b.began) > b.Duration+timeout ||
			!slices.ContainsFunc(b.judgeAll(), func(f finding) bool { return !f.settled }), nil
	})
}

// collect keeps a pod's witness supplied with the series that it should run, and records their tries.
func (b *batch) collect(ctx context.Context, from *pod, interval time.Duration) {
	var received int
	// lag converts the witness's clock to ours. It is the least time that any reply took to arrive.
	var lag *time.Duration
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		command := wire.Measure{Received: received}
		b.mu.Lock()
		b.plan()
		for _, t := range from.trials {
			if series, wanted := b.nextSeries(t); wanted {
				command.Series = append(command.Series, series)
			}
		}
		b.mu.Unlock()
		if len(command.Series) == 0 && lag == nil {
			return // The pod has not been given anything to try yet.
		}

		attempt, cancel := context.WithTimeout(ctx, b.allowed(collectTimeout))
		defer cancel()
		reply, err := from.cluster.Measure(attempt, from.name, from.controlPort, command)
		b.mu.Lock()
		defer b.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		if from.commandErr = err; err != nil {
			return
		}
		if took := time.Since(reply.Now); lag == nil || took < *lag {
			lag = &took
		}
		received += len(reply.Tries)
		b.watchForCongestion(from, reply.Tries)
		for _, try := range reply.Tries {
			if try.Series >= 0 && try.Series < len(b.trials) {
				b.trials[try.Series].record(try, try.Start.Add(*lag))
			}
		}
	}, interval)
}

// results judges all that was measured. A path that is not settled keeps its counts, and is failed if they show that.
func (b *batch) results(ctx context.Context) measurements {
	until := time.Now()
	b.refreshEvents(ctx, true)
	b.mu.Lock()
	defer b.mu.Unlock()
	found := measurements{untested: map[string]error{}, notTried: b.notTried, delays: b.delays(), until: until}
	stallCounts := b.stallCounts()
	for _, f := range b.judgeAll() {
		if f.Outcome() != report.Failed && f.lacks != "" {
			if f.Doubt = f.lacks; ctx.Err() != nil {
				f.Doubt = errStopped.Error()
			}
		}
		b.doubtIfStillQueued(&f.Path)
		f.doubtIfStarved(stallCounts)
		found.paths = append(found.paths, f.Path)
	}
	if b.easedAt.After(b.began) {
		found.notes = append(found.notes, fmt.Sprintf("Tries were queueing up %.0f s into the sweep, so it went on at a "+
			"quarter of its rate. A network policy agent in user space, or a lack of CPU, can cause that.",
			b.seconds(b.easedAt)))
	}
	for _, m := range b.members {
		if !b.easedAt.IsZero() {
			const what = "other sizes, ports and addresses through a Service, to DNS or from the node, and node ports " +
				"(the sweep ran at a lowered rate, as it does under network policies)"
			found.notTried[what] = append(found.notTried[what], m.node.Name)
		}
		if m.lost != nil {
			found.untested[m.node.Name] = m.lost
		}
		if errors.Is(m.lost, errSilent) || b.wasPaused(m) {
			b.Disturbances.Record(m.node.Name, "stood still for a time")
		}
	}
	return found
}

// allowed stretches a timeout by --patience, and after an outage of the API server.
func (b *batch) allowed(timeout time.Duration) time.Duration {
	timeout = time.Duration(float64(timeout) * b.Patience)
	if b.cluster.Disrupted() {
		timeout += outageAllowance
	}
	return timeout
}

// await reports whether the condition came true in time. It checks the condition with the lock held.
func (b *batch) await(ctx context.Context, timeout time.Duration, condition func() bool) (met bool) {
	began := time.Now()
	_ = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		met = condition()
		return met || time.Since(began) > b.allowed(timeout), nil
	})
	return met
}

// locked makes a change to the batch's state.
func (b *batch) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// take uses up one of the places that are left, if there is one.
func (b *batch) take(left *int) (taken bool) {
	b.locked(func() {
		if taken = *left > 0; taken {
			*left--
		}
	})
	return taken
}

// skip notes that something was not tried on a node, and why. A node that is being given up needs no such note.
func (b *batch) skip(ctx context.Context, m *member, what string, why error) {
	if ctx.Err() == nil {
		sentence := fmt.Sprintf("%s (%v)", what, why)
		b.locked(func() { b.notTried[sentence] = append(b.notTried[sentence], m.node.Name) })
	}
}
