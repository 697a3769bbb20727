package sweep

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/fit"
	"probe-conformance/internal/witness/wire"
)

const (
	// A node is quiet after quietAfter with no sign of life, and is given up after silenceTimeout more.
	// A witness writes at least every 1.5 s, and a kubelet that restarts is back within a few seconds.
	quietAfter     = 3 * time.Second
	silenceTimeout = 10 * time.Second
	// unfitTimeout is how long a pod's start is awaited on a node that has been cordoned or is not Ready.
	unfitTimeout = 6 * time.Second
	// readyTimeout is how long a container whose probe passes may take to be reported ready.
	readyTimeout = 20 * time.Second
)

var (
	errSilent = errors.New("it stopped answering")
	errNoRoom = errors.New("--max-pods or a quota leaves no room for the pods")
)

// member is a node of a batch, with its pods. Each is nil until it runs.
type member struct {
	node target.Node
	// index is the node's place in the ring from which its peers are chosen.
	index               int
	main, failing, host *pod
	pair                *pair
	// farHost has the backends that the node uses if its near peers have none.
	farHost *member
	// created lists every pod that was asked for, running or not.
	created []*pod
	// podsUpAt is when the last of its pods had started. setUpAt is when its backends had swapped too.
	podsUpAt, setUpAt time.Time
	// slowedAt is when the failing pod's exec probe was made too slow.
	slowedAt time.Time
	// probes and events are those of the main pod.
	probes   []*arrivals
	events   []corev1.Event
	eventsAt time.Time
	// heard is the node's last sign of life. silence is for how long it has been quiet while others were not.
	heard   time.Time
	silence time.Duration
	// lost says why the node has been given up, and stop ends all work on it.
	lost error
	stop context.CancelFunc
}

func (m *member) isLive() bool  { return m.main != nil && m.lost == nil }
func (m *member) isQuiet() bool { return time.Since(m.heard) > quietAfter }

// addressed returns the pods that have an address of their own, the main one first. Those that do not run are nil.
func (m *member) addressed() []*pod {
	if m.pair == nil {
		return []*pod{m.main, nil, nil, m.failing}
	}
	return []*pod{m.main, m.pair.leaving, m.pair.joining, m.failing}
}

// pod is one of the sweep's pods. The fields describe its first container.
type pod struct {
	cluster     cluster
	member      *member
	name        string
	container   string
	controlPort int
	lowPorts    bool
	// secondIP is empty unless the cluster is dual-stack. hostIP is the node's.
	ip, secondIP, hostIP string
	mtu                  int
	// publishedAt is when the publishing Service was first seen to list it.
	publishedAt time.Time
	// trials are those that it makes, and commandErr is the error of the last command that it was sent.
	trials     []*trial
	commandErr error
	// congested counts the replies in a row whose tries showed a queue on the way.
	congested int
}

func (p *pod) history() timeline.Pod     { return p.cluster.Pod(p.name) }
func (p *pod) journal() timeline.Journal { return p.history().Journals[p.container] }

// ipFor returns the address that the pod has on paths of that variant, if it has one.
func (p *pod) ipFor(variant string) string {
	if isSecondFamily(variant) {
		return p.secondIP
	}
	return p.ip
}

// start creates a pod on the node, and waits until it runs and has an address.
func (b *batch) start(ctx context.Context, c cluster, m *member, wanted *corev1.Pod) (*pod, error) {
	first := &wanted.Spec.Containers[0]
	p := &pod{
		cluster: c, member: m, name: wanted.Name, container: first.Name, controlPort: fixtures.ControlPort(first),
		lowPorts: len(wanted.Spec.SecurityContext.Sysctls) > 0,
	}
	b.locked(func() { m.created = append(m.created, p) })
	if _, err := c.StartPod(ctx, wanted, m.node); err != nil {
		return nil, err
	}
	if !b.await(ctx, readyTimeout, func() bool { p.ip = p.history().Latest().Status.PodIP; return p.ip != "" }) {
		return nil, errors.New("the pod runs, but its status has no IP address: look at the kubelet and the CNI")
	}
	status := p.history().Latest().Status
	if len(status.PodIPs) > 1 {
		p.secondIP = status.PodIPs[1].IP
	}
	p.hostIP, p.mtu = status.HostIP, p.journal().Entries[0].MTU
	interval := collectInterval
	if !wanted.Spec.HostNetwork && m.main != nil {
		interval = idleInterval // These pods have only a path or two, and each request costs the node.
	}
	b.tasks.Go(func() { b.collect(ctx, p, interval) })
	return p, nil
}

// setUp starts the node's main pod and its host pod, and then the others. Those start while the first are measuring
// already, which shows how soon a new pod can be reached.
func (b *batch) setUp(ctx context.Context, m *member) {
	defer b.locked(func() { m.setUpAt = time.Now() })
	// A kubelet before 1.22 rejects a pod with the sysctl for low ports.
	kubelet, unknown := version.ParseGeneric(m.node.KubeletVersion)
	lowPorts := b.lowPortsAllowed && unknown == nil && kubelet.Minor() >= 22
	var starting sync.WaitGroup
	defer starting.Wait()
	starting.Go(func() { b.startHostPod(ctx, m) })
	wanted := published(b.mainPod(strconv.Itoa(m.index), lowPorts), b.servicePorts(m)...)
	main, err := b.start(ctx, b.cluster, m, wanted)
	b.locked(func() {
		if m.main = main; err != nil && ctx.Err() == nil {
			m.lose(err)
		}
	})
	if err != nil {
		return
	}
	if len(b.probedPorts(lowPorts)) < len(b.probedPorts(true)) {
		b.skip(ctx, m, "probes of ports below 1024", errors.New("a pod may not listen there"))
	}

	starting.Go(func() { b.startFailingPod(ctx, m) })
	b.startBackends(ctx, m)
	var exercising sync.WaitGroup
	exercising.Go(func() { b.swapBackends(ctx, m) })
	starting.Wait()
	b.locked(func() { m.podsUpAt = time.Now() })
	b.slowDownExec(ctx, m)
	exercising.Wait()
}

func (b *batch) startFailingPod(ctx context.Context, m *member) {
	if b.Refused[string(wire.TCP)] != "" && b.Refused[string(wire.Exec)] != "" {
		return
	}
	var p *pod
	err := errNoRoom
	if b.take(&b.failingPodsLeft) {
		p, err = b.start(ctx, b.cluster, m, published(b.failingPod(fmt.Sprint(m.index, "-failing")), b.failingPodPort(m)))
	}
	if b.locked(func() { m.failing = p }); err != nil {
		b.skip(ctx, m, "probes that must fail", err)
	}
}

func (b *batch) startHostPod(ctx context.Context, m *member) {
	var p *pod
	err := errNoRoom
	if b.take(&b.hostPodsLeft) {
		// Two runs, or two rounds, get different ports. The range lies below node ports and ephemeral ports.
		port := 21000 + int(crc32.ChecksumIEEE([]byte(b.hostCluster.FullName("")))%5000)
		p, err = b.start(ctx, b.hostCluster, m, hostPod(strconv.Itoa(m.index), port))
	}
	if fit.Refused(err) {
		err = errors.New("the namespace does not admit a pod with hostNetwork")
	}
	if err != nil {
		b.skip(ctx, m, "traffic from the node's own network", err)
		return
	}
	b.locked(func() { m.host = p })
}

// listenFor notes the node's signs of life: its main pod's journal or, until that pod runs, answers of its kubelet.
// The node's Ready condition would take most of a minute to show that it is dead.
func (b *batch) listenFor(ctx context.Context, m *member) {
	name, entries := strconv.Itoa(m.index), 0
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		before := entries
		entries = 0
		for _, journal := range b.cluster.Pod(name).Journals {
			if n := len(journal.Entries); n > 0 {
				entries += journal.Entries[n-1].Seq
			}
		}
		ask := entries == 0 && time.Since(m.heard) > quietAfter/2 // Only this goroutine writes m.heard.
		if entries > before || ask && b.cluster.KubeletAnswers(ctx, name) {
			b.locked(func() { m.heard = time.Now() })
		}
	}, collectInterval)
}

// dropLostNodes gives up the nodes that can no longer be measured, so that the others need not wait for them.
func (b *batch) dropLostNodes() {
	// When all nodes are quiet at once, it is more likely the API server that is away.
	anyHeard := slices.ContainsFunc(b.members, func(m *member) bool { return !m.isQuiet() })
	alone := len(keep(b.members, func(m *member) bool { return m.lost == nil })) == 1 && !b.cluster.Disrupted()
	for _, m := range b.members {
		if !m.isQuiet() {
			m.silence = 0
		} else if anyHeard || alone {
			m.silence += collectInterval
		}
		timeout := time.Duration(float64(silenceTimeout) * max(1, b.Patience))
		switch unfit := b.Disturbances.Lasting(m.node.Name, unfitTimeout); {
		case m.lost != nil:
		case m.silence > timeout, time.Since(m.heard) > timeout+outageAllowance:
			m.lose(fmt.Errorf("%w %.0f s into the sweep; look at the node, its kubelet and its container runtime",
				errSilent, b.seconds(m.heard)))
		case m.main == nil && unfit != "":
			m.lose(errors.New(unfit))
		case m.main != nil && !stoppedAt(m.main.history()).IsZero():
			m.lose(errors.New("its pod was stopped during the sweep"))
		}
	}
}

func (m *member) lose(why error) {
	m.lost = why
	m.stop()
}

// stoppedAt returns when a pod that has started was first seen deleted, ended or restarted, or else the zero time.
func stoppedAt(history timeline.Pod) time.Time {
	for _, state := range history.States {
		ended := slices.ContainsFunc(state.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
			return status.RestartCount > 0 || status.State.Terminated != nil
		})
		if ended || state.Terminating() || state.Status.Phase == corev1.PodFailed {
			return state.At
		}
	}
	if history.Gone {
		return history.Latest().At
	}
	return time.Time{}
}

// hasRecovered is whether a node that was given up in passing trouble can run pods again.
func (b *batch) hasRecovered(ctx context.Context, m *member) bool {
	if m.lost == nil || ctx.Err() != nil || b.Disturbances.Lasting(m.node.Name, 0) != "" {
		return false
	}
	inPassing := m.main != nil || errors.Is(m.lost, errSilent) || len(b.disturbancesOf(m.node.Name)) > 0
	return inPassing && b.cluster.KubeletAnswers(ctx, strconv.Itoa(m.index))
}

// abandonIfSilent keeps the pods of a dead node from holding up the clean-up.
func (b *batch) abandonIfSilent(ctx context.Context, m *member) {
	if errors.Is(m.lost, errSilent) || m.lost == nil && m.isQuiet() && ctx.Err() != nil {
		for _, p := range m.created {
			p.cluster.Abandon(ctx, p.name)
		}
	}
}
