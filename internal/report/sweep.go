package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"
)

// Sweep is what the gate measured on every node, and the faults that explain it.
type Sweep struct {
	// StartedAt is the moment from which the times of paths and losses count. Seconds is how long the sweep took.
	StartedAt time.Time `json:"startedAt,omitzero"`
	Seconds   float64   `json:"seconds,omitempty"`
	Paths     []Path    `json:"paths"`
	Delays    []Delay   `json:"delays,omitempty"`
	// NotTried says, in sentences, what the sweep left out and why.
	NotTried []string `json:"notTried,omitempty"`
	// Replicas are the pods of cluster DNS, if they could be listed.
	Replicas []Replica `json:"replicas,omitempty"`
	// Policed is whether the namespace has network policies, which may forbid the sweep's traffic by design.
	Policed bool `json:"policed,omitempty"`
	// Refused holds, by handler, the words with which admission forbids such probes.
	Refused map[string]string `json:"refused,omitempty"`
	Faults  []Fault           `json:"faults,omitempty"`
}

// Step is one link of the chain from a pod's start to its traffic.
type Step string

// The steps whose delay is measured.
const (
	StartToProbe      Step = "start-to-probe"
	ReadyToReachable  Step = "ready-to-reachable"
	ProbeToStatus     Step = "probe-to-status"
	StatusToEndpoint  Step = "status-to-endpoint"
	EndpointToTraffic Step = "endpoint-to-traffic"
	EndpointToDNS     Step = "endpoint-to-dns"
)

// Steps are in the order of the chain.
var Steps = []Step{StartToProbe, ReadyToReachable, ProbeToStatus, StatusToEndpoint, EndpointToTraffic, EndpointToDNS}

// Delay is the longest time that one step took on one node.
type Delay struct {
	Node    string  `json:"node"`
	Step    Step    `json:"step"`
	Seconds float64 `json:"seconds"`
}

// Replica is one pod of cluster DNS.
type Replica struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"`
}

// PathKind is what a path leads to.
type PathKind string

// The kinds of path.
const (
	// ProbePath is from a node's kubelet to its pod. Its variant is the handler, or "http-port-N".
	ProbePath PathKind = "probe"
	// PodPath is from one pod to the address of another, on the same node or not.
	PodPath     PathKind = "pod-to-pod"
	ServicePath PathKind = "service"
	// DNSPath goes to the pod's own name server, and ReplicaPath straight to one replica.
	DNSPath     PathKind = "dns"
	ReplicaPath PathKind = "dns-replica"
	// EndpointsPath is from a pod's status to its Service's EndpointSlices.
	EndpointsPath PathKind = "endpoints"
	// NodePodPath and NodeServicePath start on a node's own network.
	NodePodPath     PathKind = "node-to-pod"
	NodeServicePath PathKind = "node-to-service"
	// FailingProbePath is a probe that must fail. Its one try is wrong if the container became ready.
	FailingProbePath PathKind = "failing-probe"
	// ConnectionPath is an open connection through a Service, which must last when its pod stops being ready.
	ConnectionPath PathKind = "open-connection"
)

// Path is the tries of one kind of traffic between two places.
type Path struct {
	Kind PathKind `json:"kind"`
	// From is a node. To is a node, a DNS replica, or for a Service the node of its backend.
	From    string `json:"from"`
	To      string `json:"to,omitempty"`
	Variant string `json:"variant,omitempty"`
	// Source and Address are the IP addresses at the two ends of a path between pods.
	Source  string `json:"source,omitempty"`
	Address string `json:"address,omitempty"`
	// FirstTry is in seconds since the start of the sweep.
	FirstTry float64 `json:"firstTry,omitempty"`

	Tries int `json:"tries"`
	// Lost tries got no answer, or one only by a retransmission. Slow ones took over a second, and wrong ones got a
	// stale answer.
	Lost    int `json:"lost,omitempty"`
	Refused int `json:"refused,omitempty"`
	Slow    int `json:"slow,omitempty"`
	Wrong   int `json:"wrong,omitempty"`
	// Excused tries went badly for a reason that is no fault of the path's. They are not among Tries.
	Excused int `json:"excused,omitempty"`
	// Losses says when tries went unanswered. It has every outage, and the first few of the other losses.
	Losses []Loss `json:"losses,omitempty"`
	// For probes, the delay is how much later than its period each arrived.
	MedianMillis float64 `json:"medianMillis,omitempty"`
	MaxMillis    float64 `json:"maxMillis,omitempty"`
	// LargestPacket is the most bytes that got through, where large packets do not.
	LargestPacket int    `json:"largestPacket,omitempty"`
	Detail        string `json:"detail,omitempty"`
	// Doubt says why the path is inconclusive, whatever its counts.
	Doubt string `json:"doubt,omitempty"`
}

// Loss is a run of tries that were lost, refused or slow, with no good one between them.
type Loss struct {
	// From and Until are in seconds since the start of the sweep.
	From  float64 `json:"from"`
	Until float64 `json:"until"`
	Tries int     `json:"tries"`
	// AtStart is set if the path had not worked before, and Ongoing if it was not seen to work again.
	AtStart bool `json:"atStart,omitempty"`
	Ongoing bool `json:"ongoing,omitempty"`
	// Excuse says why the loss is no fault, if it is not.
	Excuse string `json:"excuse,omitempty"`
}

// IsOutage is whether the loss is a fault by itself, however well the path worked at other times.
func (l Loss) IsOutage() bool { return l.Excuse == "" && l.Tries >= FaultyTries }

// Bad counts the tries that did not go as they should.
func (p Path) Bad() int { return p.Lost + p.Refused + p.Slow + p.Wrong }

// FaultyTries is how many bad tries make a fault. Every large network loses a packet now and then.
const FaultyTries = 3

// FaultyAmong is how many bad tries make a fault among so many: FaultyTries, or 2% of a long measurement.
func FaultyAmong(tries int) int { return min(tries, max(FaultyTries, tries/50)) }

// Outcome is the path's own, whatever is to blame.
func (p Path) Outcome() Outcome {
	switch {
	case p.Doubt != "" || p.Tries == 0:
		return Inconclusive
	case p.Bad() >= FaultyAmong(p.Tries) || slices.ContainsFunc(p.Losses, Loss.IsOutage):
		return Failed
	}
	return Passed
}

// RulesOut is the lowest rate of loss that would have shown more bad tries in 19 of 20 measurements.
func (p Path) RulesOut() float64 {
	percent := sort.Search(100, func(percent int) bool {
		rate := float64(percent) / 100
		term := math.Pow(1-rate, float64(p.Tries))
		chance := term
		for k := range p.Bad() {
			term *= float64(p.Tries-k) / float64(k+1) * rate / (1 - rate)
			chance += term
		}
		return chance <= 0.05
	})
	return float64(percent) / 100
}

// Counts describes the tries: "4 lost, 1 slow of 48".
func (p Path) Counts() string {
	var parts []string
	for i, n := range []int{p.Lost, p.Refused, p.Slow, p.Wrong} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", []string{"lost", "refused", "slow", "wrong"}[i]))
		}
	}
	return fmt.Sprintf("%s of %d", cmp.Or(strings.Join(parts, ", "), "none lost"), p.Tries)
}

// Sum adds up the counts of paths, and takes the longest of their delays.
func Sum(paths []Path) (sum Path) {
	for _, p := range paths {
		sum.Tries += p.Tries
		sum.Lost += p.Lost
		sum.Refused += p.Refused
		sum.Slow += p.Slow
		sum.Wrong += p.Wrong
		sum.Excused += p.Excused
		sum.MedianMillis, sum.MaxMillis = max(sum.MedianMillis, p.MedianMillis), max(sum.MaxMillis, p.MaxMillis)
		sum.Detail = cmp.Or(sum.Detail, p.Detail)
	}
	return sum
}

// Culprit is the kind of thing that is to blame for a fault.
type Culprit string

// The culprits.
const (
	NodeCulprit         Culprit = "node"
	PairCulprit         Culprit = "pair"
	ReplicaCulprit      Culprit = "dns-replica"
	DNSCulprit          Culprit = "dns"
	ControlPlaneCulprit Culprit = "control-plane"
	// UnknownCulprit is for evidence that fits several causes. The fault's names are the nodes that it shows on.
	UnknownCulprit Culprit = "unknown"
)

// Fault is the smallest culprit that explains some failed paths.
type Fault struct {
	Culprit Culprit  `json:"culprit"`
	Names   []string `json:"names,omitempty"`
	// Cause names the kind of fault, for comparing runs.
	Cause  string `json:"cause"`
	Text   string `json:"text"`
	Waived string `json:"waived,omitempty"`
}

// Subject names the culprit: "DNS replica coredns-abc".
func (f Fault) Subject() string {
	switch f.Culprit {
	case NodeCulprit, PairCulprit:
		return strings.Join(f.Names, " and ")
	case ReplicaCulprit:
		return "DNS replica " + strings.Join(f.Names, ", ")
	case DNSCulprit:
		return "cluster DNS"
	case ControlPlaneCulprit:
		return "the control plane"
	}
	return "no single culprit"
}

// Explanation is the fault, led by its culprit.
func (f Fault) Explanation() string { return f.Subject() + ": " + f.Text }

// Key tells faults apart, within a run and between runs.
func (f Fault) Key() string { return f.Subject() + "/" + f.Cause }

// ClusterFaults lists the faults that no node's own verdict stands for.
func (r *Report) ClusterFaults() []Fault {
	return slices.DeleteFunc(slices.Clone(r.Sweep.Faults), func(f Fault) bool {
		return f.Culprit == NodeCulprit || f.Culprit == PairCulprit
	})
}

// Confidence says what the paths that passed rule out, or nothing if none did.
func (s Sweep) Confidence() string {
	var parts []string
	for _, kind := range []PathKind{ProbePath, PodPath, ServicePath, DNSPath, ReplicaPath} {
		passed := slices.DeleteFunc(slices.Clone(s.Paths), func(p Path) bool {
			return p.Kind != kind || p.Outcome() != Passed
		})
		if len(passed) > 0 {
			weakest := slices.MaxFunc(passed, func(a, b Path) int { return cmp.Or(b.Tries-a.Tries, a.Bad()-b.Bad()) })
			parts = append(parts, fmt.Sprintf("%s %.0f%%", kind, 100*weakest.RulesOut()))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	looked := ""
	if s.Seconds > 0 {
		looked = fmt.Sprintf("The sweep looked for %.0f s, and says nothing of other times. ", s.Seconds)
	}
	last := slices.MaxFunc(s.Paths, func(a, b Path) int { return cmp.Compare(a.FirstTry, b.FirstTry) })
	if last.FirstTry > 0 {
		looked += fmt.Sprintf("Each path began once its pods ran, the last after %.0f s. ", last.FirstTry)
	}
	return looked + "On the paths that passed, the tries rule out a steady loss above (95% confidence): " +
		strings.Join(parts, ", ") + "."
}
