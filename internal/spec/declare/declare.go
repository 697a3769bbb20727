// Package declare is how a spec states, once, its ID, level, source, needs and cost.
package declare

import (
	"strings"

	"github.com/onsi/ginkgo/v2"

	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/wire"
)

// Trait is one fact about a behaviour.
type Trait func(*behaviour.Behaviour)

const (
	typicalSeconds = 10
	slowSeconds    = 30
)

// Behaviour decorates an It, whose text is the promise.
func Behaviour(id string, basis Trait, traits ...Trait) ginkgo.Labels {
	b := behaviour.Behaviour{ID: id, Cost: behaviour.Cost{Seconds: typicalSeconds, Pods: 1}}
	b.Labels = []string{b.Topic()}
	basis(&b)
	for _, trait := range traits {
		trait(&b)
	}
	b.Labels = append(b.Labels, string(b.Level))
	if !b.SafeOnSharedCluster() {
		b.Labels = append(b.Labels, "disruptive")
	}
	if b.Cost.Seconds >= slowSeconds {
		b.Labels = append(b.Labels, "slow")
	}
	b.Labels = unique(b.Labels)
	declared[IDLabel(id)] = b
	return append(ginkgo.Labels{IDLabel(id)}, b.Labels...)
}

// IDLabel is the Ginkgo label that selects one behaviour. A label may not have a slash.
func IDLabel(id string) string { return "id:" + strings.ReplaceAll(id, "/", ".") }

// Documented makes a behaviour required: the source promises it.
func Documented(source string) Trait {
	return func(b *behaviour.Behaviour) { b.Level, b.Source = report.Required, source }
}

// Observed makes a behaviour advisory: Kubernetes does it, and nothing promises that.
func Observed(source string) Trait {
	return func(b *behaviour.Behaviour) { b.Level, b.Source = report.Advisory, source }
}

// Disputed makes a behaviour advisory because the source says otherwise. The spec asserts what clusters do.
func Disputed(source, note string) Trait {
	return func(b *behaviour.Behaviour) { b.Level, b.Source, b.Note = report.Advisory, source, note }
}

// Story marks the specs of the five user stories.
func Story(b *behaviour.Behaviour) { b.Labels = append(b.Labels, "story") }

// WithClients is for specs that check traffic or DNS.
func WithClients(b *behaviour.Behaviour) { b.Needs.Observers = true }

// WithServers is for specs of nginx, redis or PostgreSQL.
func WithServers(b *behaviour.Behaviour) { b.Needs.Servers = true }

// UnderPolicy is for specs that isolate a pod. Clients show that the policy is enforced.
func UnderPolicy(b *behaviour.Behaviour) { b.Needs.Policies, b.Needs.Observers = true, true }

// Privileged is for probes with a host field.
func Privileged(b *behaviour.Behaviour) { b.Needs.Privileged = true }

// AboutMissingProbe keeps the gate from adding the probes that a policy demands.
func AboutMissingProbe(b *behaviour.Behaviour) { b.Needs.MissingProbe = true }

// OnTaintedNode gives the spec such a node to itself.
func OnTaintedNode(b *behaviour.Behaviour) { b.Needs.Node = target.Tainted }

// OnBlackholedNode gives the spec that node to itself.
func OnBlackholedNode(b *behaviour.Behaviour) { b.Needs.Node = target.Blackholed }

// Since names a feature and the first version whose API server and kubelet have it.
func Since(version, feature string) Trait {
	return func(b *behaviour.Behaviour) {
		if version > b.Needs.Kubelet {
			b.Needs.Kubelet, b.Needs.Server, b.Needs.Feature = version, version, feature
		}
	}
}

// ServerSince names a feature in which the kubelet has no part.
func ServerSince(version, feature string) Trait {
	return func(b *behaviour.Behaviour) { b.Needs.Server, b.Needs.Feature = version, feature }
}

// WithSidecars is for pods that have one.
func WithSidecars(b *behaviour.Behaviour) { Since("1.29", "sidecar containers")(b) }

// Using declares a probe's handler, with what that needs and costs.
func Using(handler wire.Protocol) Trait {
	return func(b *behaviour.Behaviour) {
		b.Labels = append(b.Labels, string(handler))
		if handler == wire.GRPC {
			Since("1.24", "gRPC probes")(b)
		}
		if handler == wire.Exec {
			b.Cost.ExecProbes++
		}
	}
}

// Lasting is about how many seconds the spec takes. Long ones start first.
func Lasting(seconds int) Trait { return func(b *behaviour.Behaviour) { b.Cost.Seconds = seconds } }

// Pods is how many the spec runs at once, if not one.
func Pods(count int) Trait { return func(b *behaviour.Behaviour) { b.Cost.Pods = count } }

// DryRunOnly is for specs that run no pod.
func DryRunOnly(b *behaviour.Behaviour) { b.Cost = behaviour.Cost{Seconds: 1} }
