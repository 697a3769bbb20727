package sweep

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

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
