package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// The routed Service leads only to a node's two backends, which start late. So its main pod and its failing pod stand
// behind another, which publishes them whether they are ready or not. Then every address is reached through a Service,
// and every protocol, size and port from the sweep's first seconds.
const publishingService = "all"

// The variants of the plain paths to those two pods. The number is the pod's place in member.addressed.
const (
	tcpToMainPod, udpToMainPod = otherPodPrefix + "1", "udp-pod-1"
	tcpToFailingPod            = otherPodPrefix + "4"
)

// toMainPod renames the plain variants, which the routed Service has too.
var toMainPod = map[string]string{tcpVariant: tcpToMainPod, udpVariant: udpToMainPod}

// failingPodPort leads to a node's failing pod. It comes after the ports of servicePorts, which lead to its main pod.
func (b *batch) failingPodPort(m *member) servicePort {
	return newServicePort(m, corev1.ProtocolTCP, len(b.targetPorts()), fixtures.TrafficPort)
}

// published puts a pod behind those ports of the publishing Service.
func published(pod *corev1.Pod, ports ...servicePort) *corev1.Pod {
	pod.Labels["app"], pod.Spec.Containers[0].Ports = publishingService, ofPod(ports)
	return pod
}

func (b *batch) createPublishingService(ctx context.Context) {
	service := fixtures.Service(publishingService, fixtures.PublishingUnready)
	service.Spec.Selector, service.Spec.Ports = map[string]string{"app": publishingService}, nil
	for _, m := range b.members {
		service.Spec.Ports = append(service.Spec.Ports, ofService(append(b.servicePorts(m), b.failingPodPort(m)))...)
	}
	if created := b.createOptional(ctx, service, "a Service to and from all of a node's pod addresses"); created != nil {
		b.publishingIP = created.Spec.ClusterIPs[0]
	}
}

// planPublished adds the paths from a pod, or from a node's own network, to the published pods of a node.
// The sizes and ports that it takes on are then not tried through the routed Service too.
func (b *batch) planPublished(kind report.PathKind, asker *pod, to *member) {
	if asker == nil {
		return
	}
	plain := wire.Series{Protocol: wire.HTTP}
	b.addPublished(kind, asker, to.failing, traffic{variant: tcpToFailingPod, series: plain}, b.failingPodPort(to).number)
	for _, row := range b.serviceTraffic(asker, to.main) {
		// Each IP family has rules of its own, which must be seen to follow the swap of the routed Service's backends.
		if !isSecondFamily(row.variant) {
			row.variant = cmp.Or(toMainPod[row.variant], row.variant)
			b.addPublished(kind, asker, to.main, row, b.servicePortFor(to, row.port))
		}
	}
}

// addPublished adds a path to a published pod, once that runs and the EndpointSlices list it.
func (b *batch) addPublished(kind report.PathKind, asker, receiver *pod, row traffic, servicePort int) {
	// Not every network lets a pod reach itself through a Service.
	if receiver == nil || asker == receiver || b.publishingIP == "" {
		return
	}
	if receiver.publishedAt.IsZero() {
		if !b.lists(publishingService, receiver, true) {
			return
		}
		receiver.publishedAt = time.Now()
	}
	row.series.Address = hostPort(b.publishingIP, servicePort)
	b.add(kind, receiver.member.node.Name, row.variant,
		trial{series: row.series, from: asker, to: receiver, exposedAt: receiver.publishedAt})
}

// planOtherAskers has a node's other pods use DNS and a Service too, since a fault may depend on who asks.
func (b *batch) planOtherAskers(from *member, live []*member) {
	peers := keep(live, func(m *member) bool { return m != from && b.distance(from, m) <= nearPeers })
	for i, asker := range from.addressed() {
		if asker == nil || asker == from.main {
			continue
		}
		row := traffic{variant: fmt.Sprint(otherAskerPrefix, i+1), series: wire.Series{Protocol: wire.HTTP}}
		b.add(report.DNSPath, "", row.variant, b.question(asker))
		hasPath := func(t *trial) bool { return t.Kind == report.ServicePath && t.Variant == row.variant }
		if len(peers) > 0 && !slices.ContainsFunc(asker.trials, hasPath) {
			b.addPublished(report.ServicePath, asker, peers[0].main, row, servicePortNumber(peers[0], 0))
		}
	}
}
