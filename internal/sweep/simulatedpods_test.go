package sweep

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/wire"
)

type simulatedBatch struct {
	*simulation
	running map[string]*simulatedPod
	// endpoints is the history of the routed Service, as of endpointsAt.
	endpoints   []timeline.ServiceState
	endpointsAt time.Time
	named       []*simulatedPod
	targetPorts []int
}

// simulatedNamespace keeps the names of host pods apart from the others.
type simulatedNamespace struct {
	*simulatedBatch
	prefix string
}

type simulatedPod struct {
	name, node string
	spec       *corev1.Pod
	ips        []corev1.PodIP
	booted     time.Time
	// answers and ready are by container. states may lie in the future, if the node's statuses are slow.
	answers     map[string]wire.Answer
	ready       map[string]bool
	states      []timeline.PodState
	journals    map[string]timeline.Journal
	probedUntil time.Time
	events      []corev1.Event

	series    map[int]wire.Series
	due       map[int]time.Time
	connected map[int]string
}

func (b *simulatedBatch) request() (unlock func()) {
	b.mu.Lock()
	b.requests++
	return b.mu.Unlock
}

// reach hangs for as long as the node stands still.
func (b *simulatedBatch) reach(ctx context.Context, node string) error {
	for b.isDead(node, time.Now()) && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
	return ctx.Err()
}

func (n simulatedNamespace) StartPod(ctx context.Context, spec *corev1.Pod, node target.Node) (timeline.Pod, error) {
	if spec.Spec.HostNetwork && n.refusesHostPods {
		return timeline.Pod{}, apierrors.NewForbidden(corev1.Resource("pods"), spec.Name, errors.New("violates PodSecurity"))
	}
	p := &simulatedPod{
		name: n.prefix + spec.Name, node: node.Name, spec: spec, answers: map[string]wire.Answer{},
		ready: map[string]bool{}, journals: map[string]timeline.Journal{}, due: map[int]time.Time{},
		connected: map[int]string{},
	}
	if n.dualStack {
		p.ips = []corev1.PodIP{{IP: p.name}, {IP: secondPrefix + p.name}}
	}
	unlock := n.request()
	n.pods++
	n.running[p.name] = p
	n.mostPods = max(n.mostPods, len(n.running))
	unlock()
	time.Sleep(startTime)
	if err := n.reach(ctx, node.Name); err != nil {
		return timeline.Pod{}, err
	}
	n.mu.Lock()
	p.booted, p.probedUntil = time.Now(), time.Now()
	for _, c := range spec.Spec.Containers {
		p.write(c.Name, wire.Entry{Kind: wire.Booted, Time: p.booted, MTU: simulatedMTU})
		p.answers[c.Name] = wire.Answer{Fail: c.Name == closedPortVariant || strings.HasSuffix(p.name, "joining")}
	}
	p.report(p.booted)
	if spec.Labels["named"] == "true" {
		n.named = append(n.named, p)
	}
	n.mu.Unlock()
	return n.Pod(spec.Name), nil
}

func (p *simulatedPod) write(container string, entry wire.Entry) {
	journal := p.journals[container]
	if entry.Seq = 1; len(journal.Entries) > 0 {
		entry.Seq += journal.Entries[len(journal.Entries)-1].Seq
	}
	journal.Entries = append(journal.Entries, entry)
	p.journals[container] = journal
}

func (p *simulatedPod) report(at time.Time) {
	status := corev1.PodStatus{
		PodIP: p.name, PodIPs: p.ips, HostIP: "node",
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: "True"}},
	}
	for _, c := range p.spec.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses,
			corev1.ContainerStatus{Name: c.Name, Ready: p.ready[c.Name]})
		if !p.ready[c.Name] {
			status.Conditions = nil
		}
	}
	p.states = append(p.states, timeline.PodState{At: at, Pod: &corev1.Pod{Status: status}})
}

// advance plays the kubelet, up to now, and returns the states that it has reported by then.
func (b *simulatedBatch) advance(p *simulatedPod) []timeline.PodState {
	for !p.booted.IsZero() && time.Since(p.probedUntil) >= time.Second {
		if p.probedUntil = p.probedUntil.Add(time.Second); b.isDead(p.node, p.probedUntil) {
			continue
		}
		if b.isDead(p.node, p.probedUntil.Add(-time.Second)) {
			waited := p.probedUntil.Sub(b.began.Add(b.deadFrom))
			p.write(p.spec.Spec.Containers[0].Name,
				wire.Entry{Kind: wire.Stalled, Time: p.probedUntil, WaitedMillis: int(waited.Milliseconds())})
		}
		before := maps.Clone(p.ready)
		for _, c := range p.spec.Spec.Containers {
			p.write(c.Name, wire.Entry{Kind: wire.Idle, Time: p.probedUntil})
			for _, role := range probedRoles {
				if probe := *fixtures.ProbeField(&c, role); probe != nil {
					b.probe(p, c.Name, role, probe)
				}
			}
		}
		if at := p.probedUntil; !maps.Equal(before, p.ready) {
			if p.node == b.slowStatus {
				at = at.Add(15 * time.Second)
			}
			p.report(at)
		}
	}
	return keep(p.states, func(state timeline.PodState) bool { return !state.At.After(time.Now()) })
}

func (b *simulatedBatch) probe(p *simulatedPod, container string, role wire.Role, probe *corev1.Probe) {
	b.tries++
	answer, listener, variant := p.answers[container], container, strings.Replace(container, fixtures.App, "http", 1)
	entry := wire.Entry{
		Kind: wire.Requested, Role: role, Time: p.probedUntil, Passed: !answer.Fail, DelayMillis: answer.DelayMillis,
	}
	if probe.HTTPGet != nil && probe.HTTPGet.Path == wire.PortProbePath {
		port := probe.HTTPGet.Port.String()
		listener, variant = p.spec.Spec.Containers[0].Name, probePortPrefix+port
		entry.Role, entry.Request = wire.Traffic, &wire.Request{Local: "pod:" + port}
	}
	kind := packet{from: p.node, toPod: p.name, port: variant}
	if b.probeLoss != nil && b.draw(kind) < b.probeLoss(p.node, variant, p.probedUntil.Sub(b.began)) {
		if at := metav1.NewTime(p.probedUntil); len(p.events)+b.startEvents < eventBurst { // the kubelet's limit
			p.events = append(p.events, corev1.Event{
				Reason: "Unhealthy", Message: string(role) + " probe failed: i/o timeout", FirstTimestamp: at, LastTimestamp: at,
				InvolvedObject: corev1.ObjectReference{FieldPath: "spec.containers{" + container + "}"},
			})
		}
		return
	}
	p.write(listener, entry)
	if role == wire.Readiness && (answer.DelayMillis == 0 || p.node != b.ignoresTimeouts) {
		p.ready[container] = answer == fixtures.Passing || container == closedPortVariant && p.node == b.acceptsAll
	}
}

func (n simulatedNamespace) Pod(name string) timeline.Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.running[n.prefix+name]
	if p == nil {
		return timeline.Pod{}
	}
	return timeline.Pod{Requested: p.spec.Spec, States: n.advance(p), Journals: maps.Clone(p.journals)}
}

func (n simulatedNamespace) Forget(pod string, unneeded func(string, wire.Entry) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	journals := n.running[n.prefix+pod].journals
	for container, journal := range journals {
		newest := journal.Entries[len(journal.Entries)-1].Seq
		journal.Entries = keep(journal.Entries, func(e wire.Entry) bool { return e.Seq == newest || !unneeded(container, e) })
		journals[container], n.longestJournal = journal, max(n.longestJournal, len(journal.Entries))
	}
}

func (b *simulatedBatch) Service(name string) timeline.Service {
	b.mu.Lock()
	defer b.mu.Unlock()
	if name == publishingService && !b.stuckEndpoints {
		listed := map[string][]timeline.Endpoint{}
		for _, p := range b.running {
			listed[p.name] = []timeline.Endpoint{{Ready: p.spec.Labels["app"] == publishingService && !p.booted.IsZero()}}
		}
		return timeline.Service{States: []timeline.ServiceState{{Endpoints: listed}}}
	}
	if b.endpointsAt.Equal(time.Now()) || b.stuckEndpoints {
		return timeline.Service{States: b.endpoints}
	}
	b.endpointsAt = time.Now()
	state := timeline.ServiceState{At: time.Now(), Endpoints: map[string][]timeline.Endpoint{}}
	for _, p := range b.running {
		if p.spec.Labels["app"] == "backend" && b.wasReady(p, time.Now()) {
			state.Endpoints[p.name] = []timeline.Endpoint{{Ready: true}}
		}
	}
	if n := len(b.endpoints); n == 0 || !maps.EqualFunc(b.endpoints[n-1].Endpoints, state.Endpoints, slices.Equal) {
		b.endpoints = append(b.endpoints, state)
	}
	return timeline.Service{States: b.endpoints}
}

func (b *simulatedBatch) wasReady(p *simulatedPod, at time.Time) bool {
	if p.probedUntil.Before(at) {
		b.advance(p)
	}
	for _, state := range slices.Backward(p.states) {
		if !state.At.After(at) {
			return state.Ready()
		}
	}
	return false
}

func (n simulatedNamespace) SetReadiness(ctx context.Context, pod string, port int, answer wire.Answer) error {
	unlock := n.request()
	p := n.running[n.prefix+pod]
	unlock()
	if err := n.reach(ctx, p.node); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.advance(p)
	for _, c := range p.spec.Spec.Containers {
		if fixtures.ControlPort(&c) == port {
			p.answers[c.Name] = answer
		}
	}
	return nil
}

func (n simulatedNamespace) PodEvents(_ context.Context, pod string) []corev1.Event {
	defer n.request()()
	return append([]corev1.Event{{Reason: "Started", Count: int32(n.startEvents)}}, n.running[n.prefix+pod].events...)
}

func (b *simulatedBatch) CreateService(_ context.Context, service *corev1.Service) (*corev1.Service, error) {
	defer b.request()()
	if service.Spec.ClusterIPs = []string{"service"}; b.dualStack {
		service.Spec.ClusterIPs = append(service.Spec.ClusterIPs, secondPrefix+"service")
	}
	if service.Name == publishingService {
		service.Spec.ClusterIPs = []string{publishingService}
	}
	for i, port := range service.Spec.Ports {
		service.Spec.Ports[i].NodePort = port.Port
	}
	return service, nil
}

func (n simulatedNamespace) KubeletAnswers(_ context.Context, pod string) bool {
	defer n.request()()
	p := n.running[n.prefix+pod]
	return p == nil || !n.isDead(p.node, time.Now())
}

func (*simulatedBatch) FullName(name string) string     { return name }
func (*simulatedBatch) Disrupted() bool                 { return false }
func (*simulatedBatch) Abandon(context.Context, string) {}
func (b *simulatedBatch) Remove(context.Context, bool)  { b.request()() }
