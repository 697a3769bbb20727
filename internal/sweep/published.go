package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// The routed Service leads only to a node's two backends, which start late. So its main pod and its failing pod stand
// behind another, which publishes them whether they are ready or not. Then every address is reached through a Service,
// and from the sweep's first seconds.
const publishingService = "all"

// The places of those two pods in member.addressed.
const mainPlace, failingPlace = 0, 3

// publishedPort is the Service port that leads to the pod at that place, and to no other.
func publishedPort(m *member, place int) corev1.ServicePort {
	name := fmt.Sprint("http-", m.index, "-", place)
	return corev1.ServicePort{
		Name: name, Protocol: corev1.ProtocolTCP, Port: int32(servicePortNumber(m, place)),
		TargetPort: intstr.FromString(name),
	}
}

// published puts a pod behind the publishing Service.
func published(pod *corev1.Pod, m *member, place int) *corev1.Pod {
	pod.Labels["app"] = publishingService
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{
		{Name: publishedPort(m, place).Name, Protocol: corev1.ProtocolTCP, ContainerPort: fixtures.TrafficPort},
	}
	return pod
}

func (b *batch) createPublishingService(ctx context.Context) {
	service := fixtures.Service(publishingService, fixtures.PublishingUnready)
	service.Spec.Selector, service.Spec.Ports = map[string]string{"app": publishingService}, nil
	for _, m := range b.members {
		service.Spec.Ports = append(service.Spec.Ports, publishedPort(m, mainPlace), publishedPort(m, failingPlace))
	}
	if created := b.createOptional(ctx, service, "a Service to and from all of a node's pod addresses"); created != nil {
		b.publishingIP = created.Spec.ClusterIPs[0]
	}
}

// planPublished adds the paths from a node to the published pods of another, or to its own.
func (b *batch) planPublished(from, to *member) {
	for _, place := range []int{mainPlace, failingPlace} {
		variant := fmt.Sprint(otherPodPrefix, place+1)
		b.addPublished(report.ServicePath, variant, from.main, to, place)
		b.addPublished(report.NodeServicePath, variant, from.host, to, place)
	}
}

// addPublished adds a path to a published pod, once both pods run and the EndpointSlices list it.
func (b *batch) addPublished(kind report.PathKind, variant string, asker *pod, to *member, place int) {
	receiver := to.addressed()[place]
	// Not every network lets a pod reach itself through a Service.
	if asker == nil || receiver == nil || asker == receiver || b.publishingIP == "" {
		return
	}
	if receiver.publishedAt.IsZero() {
		if !b.lists(publishingService, receiver, true) {
			return
		}
		receiver.publishedAt = time.Now()
	}
	series := wire.Series{Protocol: wire.HTTP, Address: hostPort(b.publishingIP, servicePortNumber(to, place))}
	b.add(kind, to.node.Name, variant, trial{series: series, from: asker, to: receiver, exposedAt: receiver.publishedAt})
}

// planOtherAskers has a node's other pods use DNS and a Service too, since a fault may depend on who asks.
func (b *batch) planOtherAskers(from *member, live []*member) {
	peers := keep(live, func(m *member) bool { return m != from && b.distance(from, m) <= nearPeers })
	for i, asker := range from.addressed() {
		if asker == nil || asker == from.main {
			continue
		}
		variant := fmt.Sprint(otherAskerPrefix, i+1)
		b.add(report.DNSPath, "", variant, b.question(asker))
		hasPath := func(t *trial) bool { return t.Kind == report.ServicePath && t.Variant == variant }
		if len(peers) > 0 && !slices.ContainsFunc(asker.trials, hasPath) {
			b.addPublished(report.ServicePath, variant, asker, peers[0], mainPlace)
		}
	}
}
