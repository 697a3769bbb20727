package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
)

// Sweep is what the gate measured on every node, and the faults that explain it.
type Sweep struct {
	Paths []Path `json:"paths"`
	// Replicas are the pods of cluster DNS, if they could be listed.
	Replicas []Replica `json:"replicas,omitempty"`
	// Policed is whether the namespace has network policies, which may forbid the sweep's traffic by design.
	Policed bool `json:"policed,omitempty"`
	// Refused holds, by handler, the words with which admission forbids such probes.
	Refused map[string]string `json:"refused,omitempty"`
	Faults  []Fault           `json:"faults,omitempty"`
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
	// ProbePath is from a node's kubelet to its pod. Its variant is the handler.
	ProbePath PathKind = "probe"
	// PodPath is from a pod on one node to a pod on another.
	PodPath     PathKind = "pod-to-pod"
	ServicePath PathKind = "service"
	// DNSPath goes to the pod's own name server, and ReplicaPath straight to one replica.
	DNSPath     PathKind = "dns"
	ReplicaPath PathKind = "dns-replica"
	// EndpointsPath is from a pod's status to its Service's EndpointSlices.
	EndpointsPath PathKind = "endpoints"
)

// Path is the tries of one kind of traffic between two places.
type Path struct {
	Kind PathKind `json:"kind"`
	// From is a node. To is a node, a DNS replica, or for a Service the node of its backend.
	From    string `json:"from"`
	To      string `json:"to,omitempty"`
	Variant string `json:"variant,omitempty"`

	Tries int `json:"tries"`
	// Lost tries got no answer, or one only by a retransmission. Slow ones took over a second, and wrong ones got a stale answer.
	Lost    int `json:"lost,omitempty"`
	Refused int `json:"refused,omitempty"`
	Slow    int `json:"slow,omitempty"`
	Wrong   int `json:"wrong,omitempty"`
	// For probes, the delay is how much later than its period each arrived.
	MedianMillis float64 `json:"medianMillis,omitempty"`
	MaxMillis    float64 `json:"maxMillis,omitempty"`
	// LargestPacket is the most bytes that got through, where large packets do not.
	LargestPacket int    `json:"largestPacket,omitempty"`
	Detail        string `json:"detail,omitempty"`
	// Doubt is why the counts are no evidence.
	Doubt string `json:"doubt,omitempty"`
}

// Bad counts the tries that did not go as they should.
func (p Path) Bad() int { return p.Lost + p.Refused + p.Slow + p.Wrong }

// FaultyTries is how many bad tries make a fault. Every large network loses a packet now and then.
const FaultyTries = 3

// Outcome is the path's own, whatever is to blame.
func (p Path) Outcome() Outcome {
	switch {
	case p.Doubt != "" || p.Tries == 0:
		return Inconclusive
	case p.Bad() >= min(FaultyTries, p.Tries):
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

// Counts words the tries: "4 lost, 1 slow of 48".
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
		sum.Tries, sum.Lost, sum.Refused, sum.Slow, sum.Wrong = sum.Tries+p.Tries, sum.Lost+p.Lost, sum.Refused+p.Refused, sum.Slow+p.Slow, sum.Wrong+p.Wrong
		sum.MedianMillis, sum.MaxMillis, sum.Detail = max(sum.MedianMillis, p.MedianMillis), max(sum.MaxMillis, p.MaxMillis), cmp.Or(sum.Detail, p.Detail)
	}
	return sum
}

// Culprit is the kind of thing that a fault is laid to.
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
	return slices.DeleteFunc(slices.Clone(r.Sweep.Faults), func(f Fault) bool { return f.Culprit == NodeCulprit || f.Culprit == PairCulprit })
}

// Confidence says what the paths that passed rule out, or nothing if none did.
func (s Sweep) Confidence() string {
	var parts []string
	for _, kind := range []PathKind{ProbePath, PodPath, ServicePath, DNSPath, ReplicaPath} {
		passed := slices.DeleteFunc(slices.Clone(s.Paths), func(p Path) bool { return p.Kind != kind || p.Outcome() != Passed })
		if len(passed) > 0 {
			weakest := slices.MaxFunc(passed, func(a, b Path) int { return cmp.Or(b.Tries-a.Tries, a.Bad()-b.Bad()) })
			parts = append(parts, fmt.Sprintf("%s %.0f%%", kind, 100*weakest.RulesOut()))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "A path that passed loses less than this, with 95% confidence: " + strings.Join(parts, ", ") + "."
}
