// Package behaviour holds what is declared about each spec, and selects among them.
package behaviour

import (
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
)

// Behaviour is one promise and what it takes to check it.
type Behaviour struct {
	ID      string       `json:"id"`
	Promise string       `json:"promise"`
	Level   report.Level `json:"level"`
	Source  string       `json:"source"`
	// Note says where the documentation and the kubelet disagree.
	Note   string   `json:"note,omitempty"`
	Labels []string `json:"labels"`
	Needs  Needs    `json:"needs"`
	// Cost guides scheduling alone.
	Cost Cost `json:"-"`
}

// Needs are the conditions without which a behaviour is skipped.
type Needs struct {
	// Kubelet and Server are the first minor versions that have the feature, such as "1.29".
	Kubelet string `json:"kubelet,omitempty"`
	Server  string `json:"server,omitempty"`
	// Feature names what those versions brought.
	Feature string `json:"feature,omitempty"`
	// Node is a node that the spec holds alone and may break.
	Node target.Role `json:"node,omitempty"`
	// Privileged is a namespace that admits probes with a host field.
	Privileged bool `json:"privileged,omitempty"`
	// Observers are the shared client pods, for Service and DNS checks.
	Observers bool `json:"observers,omitempty"`
	// Servers is the image of real servers.
	Servers bool `json:"servers,omitempty"`
	// Policies is a network that enforces NetworkPolicy. Unless that is known not to be so, the spec finds out.
	Policies bool `json:"policies,omitempty"`
	// MissingProbe is a namespace that admits a container without the probe whose lack the spec is about.
	MissingProbe bool `json:"missingProbe,omitempty"`
}

// Cost is what a spec takes from a cluster.
type Cost struct {
	Seconds int
	Pods    int
	// ExecProbes counts those that run at once. Each costs a node far more than any other probe.
	ExecProbes int
}

// Topic is the part of the ID before the slash.
func (b Behaviour) Topic() string {
	topic, _, _ := strings.Cut(b.ID, "/")
	return topic
}

// SafeOnSharedCluster is whether the spec leaves every node as it is.
func (b Behaviour) SafeOnSharedCluster() bool { return b.Needs.Node == target.Ordinary }

// DependsOnNode is whether the kubelet or the runtime has a part in the behaviour beyond reporting readiness.
// The other topics are the work of the API server, the controllers and DNS, and the sweep tries Services from every node.
func (b Behaviour) DependsOnNode() bool {
	return b.Cost.Pods > 0 && b.SafeOnSharedCluster() && !slices.Contains([]string{"validation", "workloads", "endpoints", "dns"}, b.Topic())
}

// MakesObjects is whether the spec is of a kind that creates Services or workloads, which quotas may count.
func (b Behaviour) MakesObjects() bool {
	return b.Needs.Observers || slices.Contains([]string{"workloads", "endpoints", "dns"}, b.Topic())
}
