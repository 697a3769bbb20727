// Package behaviour describes the behaviours that the specs check, and selects among them.
package behaviour

import (
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/target"
)

// Behaviour is one promise of Kubernetes, and what a spec needs in order to check it.
type Behaviour struct {
	ID      string       `json:"id"`
	Promise string       `json:"promise"`
	Level   report.Level `json:"level"`
	Source  string       `json:"source"`
	// Note says where the documentation and the kubelet disagree.
	Note   string   `json:"note,omitempty"`
	Labels []string `json:"labels"`
	Needs  Needs    `json:"needs"`
	// Cost is used only for scheduling.
	Cost Cost `json:"-"`
}

// Needs are the conditions without which a behaviour is skipped.
type Needs struct {
	// Kubelet and Server are the first minor versions that have the feature, such as "1.29".
	Kubelet string `json:"kubelet,omitempty"`
	Server  string `json:"server,omitempty"`
	// Feature is the name of that feature, for messages.
	Feature string `json:"feature,omitempty"`
	// Node is the role of a node that the spec needs to itself, and may break.
	Node target.Role `json:"node,omitempty"`
	// Administrator means that the spec needs rights that the gate does not ask for.
	Administrator bool `json:"administrator,omitempty"`
	// Privileged means that the spec needs a namespace that admits probes with a host field.
	Privileged bool `json:"privileged,omitempty"`
	// Clients means that the spec needs the shared client pods, to check traffic or DNS.
	Clients bool `json:"observers,omitempty"`
	// Servers means that the spec needs the image with nginx, redis and PostgreSQL.
	Servers bool `json:"servers,omitempty"`
	// Policies means that the spec needs a network that enforces NetworkPolicy. Where that is unknown, the spec tests
	// it.
	Policies bool `json:"policies,omitempty"`
	// MissingProbe means that the spec is about a container without a probe, so the gate must not add one for a policy.
	MissingProbe bool `json:"missingProbe,omitempty"`
}

// Cost estimates the load that a spec puts on a cluster.
type Cost struct {
	Seconds int
	Pods    int
	// ExecProbes is how many exec probes run at once. Each loads a node far more than any other kind of probe.
	ExecProbes int
}

// Topic returns the part of the ID before the slash.
func (b Behaviour) Topic() string {
	topic, _, _ := strings.Cut(b.ID, "/")
	return topic
}

// SafeOnSharedCluster reports whether the spec leaves every node as it is.
func (b Behaviour) SafeOnSharedCluster() bool { return b.Needs.Node == target.Ordinary }

// DependsOnNode reports whether the spec has to run on every pool, because it tests the kubelet or the runtime. The
// other topics test the API server, the controllers and DNS, and the sweep tries Services from every node.
func (b Behaviour) DependsOnNode() bool {
	return b.Cost.Pods > 0 && b.SafeOnSharedCluster() &&
		!slices.Contains([]string{"validation", "workloads", "endpoints", "dns"}, b.Topic())
}

// MakesObjects reports whether the spec is likely to create Services or workloads, which a quota may limit.
func (b Behaviour) MakesObjects() bool {
	return b.Needs.Clients || slices.Contains([]string{"workloads", "endpoints", "dns"}, b.Topic())
}
