package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/wire"
)

// simulation is a made-up cluster in virtual time. It tests the sweep's logic, and says nothing of Kubernetes.
type simulation struct {
	// loss is the chance that a packet is lost, and probeLoss the chance that a probe is.
	loss      func(packet) float64
	probeLoss func(node, variant string, at time.Duration) float64
	// dead is a node that stands still from deadFrom on, and until deadUntil if that is set.
	dead                string
	deadFrom, deadUntil time.Duration
	// Each of these names a node or a replica with that fault.
	frozenProxy, staleReplica, slowStatus, ignoresTimeouts, acceptsAll, cutsConnections string
	// overloaded makes the network queue and drop while a pod tries any path more than once a second.
	overloaded, stuckEndpoints bool
	refusesHostPods, dualStack bool
	// overloadedAtAnyRate does so however seldom paths are tried.
	overloadedAtAnyRate bool
	// startEvents is how many events the start of a pod takes from the kubelet's burst.
	startEvents int
	// proxyDelay is how long every node's Services lag, and cached how long the name server keeps an answer.
	proxyDelay, cached time.Duration
	disturbances       []report.Disturbance
	// configure changes the sweep before it runs, and stopAfter interrupts it.
	configure func(*Sweep)
	stopAfter time.Duration

	mu                                              sync.Mutex
	began                                           time.Time
	seed                                            uint64
	randoms                                         map[packet]*rand.Rand
	pods, mostPods, tries, requests, longestJournal int
}

type packet struct {
	// from and to are nodes. fromPod and toPod are the pods' names, and empty for a node or a DNS replica.
	from, to, fromPod, toPod string
	protocol                 wire.Protocol
	// port is empty for a reply.
	port    string
	size    int
	service bool
	// secondFamily and nodePort say how the packet is addressed.
	secondFamily, nodePort bool
	// at is the time since the start, and age that of the newer of the two pods on each node.
	at, fromAge, toAge time.Duration
}

const (
	simulatedMTU = 1500
	secondPrefix = "6:"
	replicaNode  = "control-plane"
	startTime    = 2 * time.Second
)

func nodeName(i int) string { return fmt.Sprintf("n%d", i) }

// sweep must be called in a synctest bubble.
func (s *simulation) sweep(t *testing.T, count int, seed uint64) Findings {
	s.seed, s.randoms, s.began = seed, map[packet]*rand.Rand{}, time.Now()
	sweep := &Sweep{
		Target:  &target.Target{RunID: "sim", Namespace: "plain", PrivilegedNamespace: "privileged"},
		MaxPods: MaxPods, Patience: 1, lowPortsAllowed: true, Disturbances: s,
	}
	var current *simulatedBatch
	sweep.open = func(_, namespace string) (cluster, error) {
		if namespace == "privileged" {
			return simulatedNamespace{current, "host-"}, nil
		}
		current = &simulatedBatch{simulation: s, running: map[string]*simulatedPod{}}
		current.targetPorts = (&batch{Sweep: sweep}).targetPorts()
		return simulatedNamespace{current, ""}, nil
	}
	for i := range max(2, count/16) { // as the autoscaler of cluster DNS would have it
		name := fmt.Sprint("dns-", i)
		sweep.Replicas = append(sweep.Replicas, Replica{report.Replica{Name: name, Node: replicaNode}, name + ":53"})
	}
	if s.configure != nil {
		s.configure(sweep)
	}
	var nodes []target.Node
	for i := range count {
		nodes = append(nodes, target.Node{Name: nodeName(i), KubeletVersion: "v1.34.3"})
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(s.stopAfter, 24*time.Hour))
	defer cancel()
	found, err := sweep.Run(ctx, nodes)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// All gives the disturbances that have begun.
func (s *simulation) All() []report.Disturbance {
	return keep(s.disturbances, func(d report.Disturbance) bool { return !d.From.After(time.Now()) })
}
func (*simulation) Record(string, string)                {}
func (*simulation) Lasting(string, time.Duration) string { return "" }

func (s *simulation) isDead(node string, at time.Time) bool {
	since := at.Sub(s.began)
	return node == s.dead && since >= s.deadFrom && (s.deadUntil == 0 || since < s.deadUntil)
}

// draw has a sequence for each kind of packet, so that the seed decides what is lost and the order of goroutines does
// not.
func (s *simulation) draw(p packet) float64 {
	p.at, p.fromAge, p.toAge = 0, 0, 0
	if s.randoms[p] == nil {
		s.randoms[p] = rand.New(rand.NewPCG(s.seed, uint64(crc32.ChecksumIEEE(fmt.Append(nil, p)))))
	}
	return s.randoms[p].Float64()
}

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

func (b *simulatedBatch) Service(string) timeline.Service {
	b.mu.Lock()
	defer b.mu.Unlock()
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

func (n simulatedNamespace) Measure(
	ctx context.Context, pod string, _ int, measure wire.Measure,
) (wire.Measured, error) {
	unlock := n.request()
	p := n.running[n.prefix+pod]
	unlock()
	if err := n.reach(ctx, p.node); err != nil {
		return wire.Measured{}, err
	}
	n.Service(routedService) // A real watch sees every change, also while nobody asks.
	n.mu.Lock()
	defer n.mu.Unlock()
	reply := wire.Measured{Now: time.Now()}
	for _, id := range slices.Sorted(maps.Keys(p.series)) {
		series := p.series[id]
		for ; p.due[id].Before(reply.Now); p.due[id] = p.due[id].Add(
			time.Duration(series.IntervalMillis) * time.Millisecond) {
			if n.tries++; !n.isDead(p.node, p.due[id]) {
				try := n.try(p, series, p.due[id])
				if (n.overloaded && series.IntervalMillis < 1000 || n.overloadedAtAnyRate) && !series.KeepOpen {
					if try.Took = 800 * time.Millisecond; n.draw(packet{fromPod: p.name}) < 0.7 {
						try = wire.Try{Error: wire.TimedOut}
					}
				}
				try.Series, try.Start = id, p.due[id]
				reply.Tries = append(reply.Tries, try)
			}
		}
	}
	p.series = map[int]wire.Series{}
	for _, series := range measure.Series {
		p.series[series.ID], p.due[series.ID] = series, cmp.Or(p.due[series.ID], reply.Now)
	}
	return reply, nil
}

func (b *simulatedBatch) try(from *simulatedPod, series wire.Series, at time.Time) wire.Try {
	host, port, _ := net.SplitHostPort(series.Address)
	host, second := strings.CutPrefix(host, secondPrefix)
	to, try := b.running[host], wire.Try{Answer: host}
	switch {
	case series.Protocol == wire.DNS:
		to, port, try = &simulatedPod{node: replicaNode}, "53", b.resolve(from, host, at)
		if strings.HasPrefix(series.Name, routedService) {
			try = wire.Try{Answer: "service"}
		}
	case host == "service" || host == "node":
		if to = b.route(from, series, port, at); to == nil {
			return wire.Try{Error: wire.Refused}
		}
		number, _ := strconv.Atoi(port)
		port, try.Answer = fmt.Sprint(b.targetPorts[(number-firstServicePort)/maxBatchNodes]), to.name
	}
	request := packet{
		from: from.node, to: to.node, fromPod: from.name, toPod: to.name, protocol: series.Protocol, port: port,
		size: min(series.RequestBytes, simulatedMTU), service: host == "service" || host == "node",
		secondFamily: second, nodePort: host == "node",
		at: at.Sub(b.began), fromAge: at.Sub(from.booted), toAge: at.Sub(to.booted),
	}
	reply := request
	reply.from, reply.to, reply.fromPod, reply.toPod = request.to, request.from, request.toPod, request.fromPod
	reply.fromAge, reply.toAge = request.toAge, request.fromAge
	reply.port, reply.size = "", min(series.ReplyBytes, simulatedMTU)
	if b.isDead(to.node, at) || b.lost(request) && !series.KeepOpen || b.lost(reply) && !series.KeepOpen {
		return wire.Try{Error: wire.TimedOut}
	}
	return try
}

func (b *simulatedBatch) lost(p packet) bool {
	if b.loss == nil {
		return false
	}
	chance := b.loss(p)
	return chance > 0 && b.draw(p) < chance
}

// route returns the backend that the routed Service leads to, or nil.
func (b *simulatedBatch) route(from *simulatedPod, series wire.Series, port string, at time.Time) *simulatedPod {
	number, _ := strconv.Atoi(port)
	node := fmt.Sprint((number - firstServicePort) % maxBatchNodes)
	leaving, joining := b.running[node+"-leaving"], b.running[node+"-joining"]
	known := at.Add(-b.proxyDelay)
	var to *simulatedPod
	if b.wasReady(leaving, known) || from.node == b.frozenProxy {
		to = leaving
	} else if b.wasReady(joining, known) {
		to = joining
	}
	if open := b.running[from.connected[series.ID]]; open != nil && open != to && from.node == b.cutsConnections {
		delete(from.connected, series.ID)
		return nil
	} else if open != nil {
		return open
	}
	if series.KeepOpen && to != nil {
		from.connected[series.ID] = to.name
	}
	return to
}

func (b *simulatedBatch) resolve(from *simulatedPod, replica string, at time.Time) wire.Try {
	stale, suffix := replica == b.staleReplica && replica != "", ".names:8100"
	if replica == "" {
		stale, suffix = b.staleReplica != "" && b.draw(packet{from: from.node, protocol: wire.DNS}) < 0.5, ""
		at = at.Add(-b.cached)
	}
	var records []string
	for _, p := range b.named {
		if !stale && b.wasReady(p, at) {
			records = append(records, p.name+suffix)
		}
	}
	return wire.Try{Answer: cmp.Or(strings.Join(records, " "), wire.NXDomain), TTL: int(b.cached.Seconds())}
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
