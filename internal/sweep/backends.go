package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

const (
	// The batch's Services. The routed one has a cluster IP, with a port for each node's backends.
	routedService, headlessService, nodePortService = "routed", "names", "node-ports"

	// maxNamedPairs stand behind the headless Service. One would do, but its node may die.
	maxNamedPairs = 3
	// leavingThreshold failures in a row take the first backend out, so that one lost probe does not.
	leavingThreshold = 2

	// routingTimeout is how long a Service or a DNS replica may take to follow a change.
	// Providers set kube-proxy to sync as seldom as every 10 s.
	routingTimeout = 20 * time.Second
	// cacheTimeout is the same for the pods' name server, which may rightly cache an answer for 30 s.
	cacheTimeout = 45 * time.Second
	// statusTimeout is how long a pod's status is awaited. Its delay is measured, and judged later.
	statusTimeout = 45 * time.Second
	// firstUseTimeout is how long the swap waits for every client to have used the first backend.
	firstUseTimeout = 12 * time.Second

	// A name that nobody has asked for yet is in no cache. So the headless Service has many ports, each with an SRV
	// name of its own, and a replica is asked for another one in each interval.
	freshNameInterval = 2 * time.Second
	freshNames        = int(routingTimeout/freshNameInterval) + 1
)

// pair is a node's two backends. They swap readiness, so that each is the control for the other's absence.
type pair struct {
	// leaving is ready before the swap, and joining after it.
	leaving, joining *pod
	// named is whether the headless Service selects them.
	named bool
	// exposedAt is when the EndpointSlices first had the leaving backend, and swappedAt when they had only the other.
	exposedAt, swapBegan, swappedAt time.Time
	// err says why the swap did not come about.
	err error
}

// errEndpointsStuck is a fault of the control plane. Any other error of a swap only keeps the sweep from judging.
var errEndpointsStuck = errors.New("the EndpointSlices do not follow the backends' status")

func (b *batch) createServices(ctx context.Context) error {
	routed, names := fixtures.Service(routedService), fixtures.Headless(headlessService)
	routed.Spec.Selector, routed.Spec.Ports = map[string]string{"app": "backend"}, nil
	routed.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
	names.Spec.Selector = map[string]string{"app": "backend", "named": "true"}
	for _, m := range b.members {
		routed.Spec.Ports = append(routed.Spec.Ports, ofService(b.servicePorts(m))...)
	}
	for i := range freshNames {
		port := corev1.ServicePort{Name: fmt.Sprint("fresh", i), Port: int32(firstServicePort + i)}
		names.Spec.Ports = append(names.Spec.Ports, port)
	}
	created, err := b.cluster.CreateService(ctx, routed)
	if err == nil {
		b.serviceIPs = created.Spec.ClusterIPs
		_, err = b.cluster.CreateService(ctx, names)
	}
	if err != nil {
		return fmt.Errorf("the Service was not admitted: %w", err)
	}
	b.createNodePorts(ctx)
	b.createPublishingService(ctx)
	return nil
}

// createOptional creates a Service that the sweep can do without. If it cannot, it notes what is not tried.
func (b *batch) createOptional(ctx context.Context, service *corev1.Service, what string) *corev1.Service {
	created, err := b.cluster.CreateService(ctx, service)
	if err == nil {
		return created
	}
	for _, m := range b.members {
		b.skip(ctx, m, what, err)
	}
	return nil
}

// createNodePorts opens only TCP ports, since a stranger could make the witness's UDP replies go to someone else.
func (b *batch) createNodePorts(ctx context.Context) {
	service := fixtures.Service(nodePortService, fixtures.OnNodePort)
	service.Spec.Selector, service.Spec.Ports = map[string]string{"app": "backend"}, nil
	for _, m := range b.members {
		service.Spec.Ports = append(service.Spec.Ports, ofService(b.servicePorts(m))[0])
	}
	if created := b.createOptional(ctx, service, "a NodePort Service"); created != nil {
		for _, port := range created.Spec.Ports {
			b.nodePorts = append(b.nodePorts, int(port.NodePort))
		}
	}
}

func (b *batch) backendPod(m *member, role string, named bool, probe fixtures.Probe) *corev1.Pod {
	name := fmt.Sprint(m.index, "-", role)
	pod := b.newPod(name, m.main.lowPorts).add(fixtures.App, probe).pod
	pod.Labels["app"], pod.Labels["named"] = "backend", fmt.Sprint(named)
	pod.Spec.Hostname, pod.Spec.Subdomain = name, headlessService
	pod.Spec.Containers[0].Ports = ofPod(b.servicePorts(m))
	return pod
}

// startBackends first waits until an HTTP probe has passed on the node, since the backends depend on those.
func (b *batch) startBackends(ctx context.Context, m *member) {
	probesWork := func() bool { return m.main.history().Latest().Container(string(wire.HTTP)).Ready }
	var err error
	switch {
	case b.serviceErr != nil:
		err = b.serviceErr
	case !b.await(ctx, readyTimeout, probesWork):
		err = errors.New("no HTTP probe was reported to pass there")
	case !b.take(&b.pairsLeft):
		err = errNoRoom
	default:
		p := &pair{named: b.take(&b.namedPairsLeft)}
		probe := fixtures.HTTP(wire.Readiness)
		leaving := b.backendPod(m, "leaving", p.named, probe.FailureThreshold(leavingThreshold))
		joining := b.backendPod(m, "joining", p.named, probe.FailureThreshold(neverRestart).Answering(fixtures.Failing))
		var starting sync.WaitGroup
		var joiningErr error
		starting.Go(func() { p.joining, joiningErr = b.start(ctx, b.cluster, m, joining) })
		p.leaving, err = b.start(ctx, b.cluster, m, leaving)
		starting.Wait()
		if err = cmp.Or(err, joiningErr); err == nil {
			b.locked(func() { m.pair = p })
			return
		}
	}
	b.skip(ctx, m, "a Service with its pods on the node", err)
}

// swapBackends never leaves the Service empty, since it takes one probe to make a backend ready and two to take one
// out.
func (b *batch) swapBackends(ctx context.Context, m *member) {
	p := m.pair
	if p == nil {
		return
	}
	err := b.awaitEndpoint(ctx, p.leaving, true)
	if err == nil {
		b.locked(func() { p.exposedAt = time.Now() })
		b.await(ctx, firstUseTimeout, func() bool { return b.isInUse(p) })
		b.locked(func() { p.swapBegan = time.Now() })
		err = b.setReadiness(ctx, p.joining, p.joining.controlPort, fixtures.Passing)
	}
	if err == nil {
		err = b.setReadiness(ctx, p.leaving, p.leaving.controlPort, fixtures.Failing)
	}
	if err == nil {
		err = b.awaitEndpoint(ctx, p.joining, true)
	}
	if err == nil {
		err = b.awaitEndpoint(ctx, p.leaving, false)
	}
	b.locked(func() {
		if p.err = err; err == nil {
			if p.swappedAt = time.Now(); p.named && b.namedPair == nil {
				b.namedPair = p
			}
		}
	})
}

// isInUse is whether every client has had an answer from the pair. That fills each cache and connection table on the
// way with what is about to become wrong.
func (b *batch) isInUse(p *pair) bool {
	return b.plannedAt.After(p.exposedAt) && !slices.ContainsFunc(b.trials, func(t *trial) bool {
		isAway := t.from.member.lost != nil || t.from.member.isQuiet()
		if t.pair != p || t.Kind != report.ServicePath || isVariation(t.Path) || isAway {
			return false
		}
		open := b.byKey[pathKey{report.ConnectionPath, t.From, t.To, tcpVariant}]
		return t.firstAnswer().IsZero() || open == nil || open.firstAnswer().IsZero()
	})
}

// setReadiness tries again for a while, since the kubelet may be restarting.
func (b *batch) setReadiness(ctx context.Context, p *pod, controlPort int, answer wire.Answer) (err error) {
	began := time.Now()
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, b.allowed(collectTimeout))
		defer cancel()
		err = p.cluster.SetReadiness(ctx, p.name, controlPort, answer)
		return err == nil || time.Since(began) > b.allowed(stuckAfter), nil
	})
	if err != nil {
		return fmt.Errorf("a pod on %s took no command: %w", p.member.node.Name, err)
	}
	return nil
}

// awaitEndpoint waits first for the kubelet and then for the control plane, so that it knows which of them is late.
func (b *batch) awaitEndpoint(ctx context.Context, backend *pod, ready bool) error {
	hasStatus := func() bool { return backend.history().Latest().Ready() == ready }
	isListed := func() bool { return b.lists(routedService, backend, ready) }
	late := errors.New("the status of a backend does not follow its probe; look at the kubelet of " +
		backend.member.node.Name)
	if !b.await(ctx, statusTimeout, hasStatus) {
		return late
	}
	versions := len(backend.history().States)
	switch {
	case b.await(ctx, routingTimeout, isListed):
		return nil
	case ctx.Err() != nil || b.cluster.Disrupted():
		return errors.New("the EndpointSlices could not be followed; run again")
	case slices.ContainsFunc(backend.history().States[versions:], func(s timeline.PodState) bool {
		return s.Ready() != ready
	}):
		return late
	}
	return errEndpointsStuck
}

// lists is whether a Service's EndpointSlices have been seen, and now give the pod that readiness.
func (b *batch) lists(service string, p *pod, ready bool) bool {
	states := b.cluster.Service(service).States
	return len(states) > 0 && isReadyIn(states[len(states)-1], p) == ready
}

func isReadyIn(state timeline.ServiceState, backend *pod) bool {
	return slices.ContainsFunc(state.Endpoints[backend.name], func(e timeline.Endpoint) bool { return e.Ready })
}
