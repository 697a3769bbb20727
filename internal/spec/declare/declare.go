// Package declare lets a spec state its behaviour's ID, level, source, needs and cost in one place.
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

// Behaviour declares the behaviour that an It checks. The text of the It is the promise. The basis is Documented,
// Observed or Disputed.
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

// IDLabel returns the Ginkgo label that selects one behaviour. A label may not contain a slash.
func IDLabel(id string) string { return "id:" + strings.ReplaceAll(id, "/", ".") }

// Documented makes a behaviour required, because the source promises it.
func Documented(source string) Trait {
	return func(b *behaviour.Behaviour) { b.Level, b.Source = report.Required, source }
}

// Observed makes a behaviour advisory: Kubernetes behaves this way, but nothing promises it.
func Observed(source string) Trait {
	return func(b *behaviour.Behaviour) { b.Level, b.Source = report.Advisory, source }
}

// Disputed makes a behaviour advisory because the documentation says otherwise. The spec asserts what clusters really
// do.
func Disputed(source, note string) Trait {
	return func(b *behaviour.Behaviour) { b.Level, b.Source, b.Note = report.Advisory, source, note }
}

// Story adds the label "story", which marks the specs that reproduce problems reported by users.
func Story(b *behaviour.Behaviour) { b.Labels = append(b.Labels, "story") }

// WithClients is for specs that check traffic or DNS.
func WithClients(b *behaviour.Behaviour) { b.Needs.Clients = true }

// WithServers is for specs of nginx, redis or PostgreSQL.
func WithServers(b *behaviour.Behaviour) { b.Needs.Servers = true }

// UnderPolicy is for specs that isolate a pod with a NetworkPolicy. They need clients to show that it is enforced.
func UnderPolicy(b *behaviour.Behaviour) { b.Needs.Policies, b.Needs.Clients = true, true }

// Privileged is for specs whose pods Pod Security would refuse, such as those with a probe's host field.
func Privileged(b *behaviour.Behaviour) { b.Needs.Privileged = true }

// AsAdministrator is for specs that need rights which the gate does not ask for, such as that to write endpoints.
func AsAdministrator(b *behaviour.Behaviour) { b.Needs.Administrator = true }

// AboutMissingProbe is for specs about a container without a probe. The gate then adds none, even if a policy demands
// it.
func AboutMissingProbe(b *behaviour.Behaviour) { b.Needs.MissingProbe = true }

// OnTaintedNode reserves a tainted node for the spec.
func OnTaintedNode(b *behaviour.Behaviour) { b.Needs.Node = target.Tainted }

// OnBlackholedNode reserves the blackholed node for the spec. That node's kubelet cannot reach its own pods.
func OnBlackholedNode(b *behaviour.Behaviour) { b.Needs.Node = target.Blackholed }

// Since declares that the spec needs a feature that the API server and the kubelet have from this version on.
func Since(version, feature string) Trait {
	return func(b *behaviour.Behaviour) {
		if version > b.Needs.Kubelet {
			b.Needs.Kubelet, b.Needs.Server, b.Needs.Feature = version, version, feature
		}
	}
}

// ServerSince is like Since, for a feature that only the API server needs to have.
func ServerSince(version, feature string) Trait {
	return func(b *behaviour.Behaviour) { b.Needs.Server, b.Needs.Feature = version, feature }
}

// WithSidecars is for specs whose pods have a sidecar container.
func WithSidecars(b *behaviour.Behaviour) { Since("1.29", "sidecar containers")(b) }

// Using declares that the spec uses a probe handler. It adds the handler's label, minimum version and cost.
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

// Lasting estimates how many seconds the spec takes. The longest specs start first.
func Lasting(seconds int) Trait { return func(b *behaviour.Behaviour) { b.Cost.Seconds = seconds } }

// Pods declares how many pods the spec runs at once. The default is one.
func Pods(count int) Trait { return func(b *behaviour.Behaviour) { b.Cost.Pods = count } }

// DryRunOnly is for specs that run no pod.
func DryRunOnly(b *behaviour.Behaviour) { b.Cost = behaviour.Cost{Seconds: 1} }
