package sweep

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/fixtures"
)

const firstServicePort = 8100

// servicePort is a port of a Service, and the container port that it targets by name. The name is a node's own, so
// the port leads to that node alone.
type servicePort struct {
	name           string
	protocol       corev1.Protocol
	number, target int
}

func newServicePort(m *member, protocol corev1.Protocol, place, target int) servicePort {
	prefix := map[corev1.Protocol]string{corev1.ProtocolTCP: "http", corev1.ProtocolUDP: "udp"}[protocol]
	return servicePort{fmt.Sprint(prefix, "-", m.index, "-", place), protocol, servicePortNumber(m, place), target}
}

// servicePortNumber is a Service's port for one node, and for a place in targetPorts.
func servicePortNumber(m *member, place int) int {
	return firstServicePort + place*maxBatchNodes + m.index
}

// servicePortFor is the Service's port that leads to a port of a node's pods.
func (b *batch) servicePortFor(m *member, target int) int {
	return servicePortNumber(m, slices.Index(b.targetPorts(), target))
}

// targetPorts are the pods' ports that Services lead to: the usual one, and those under test.
func (b *batch) targetPorts() []int {
	others := keep(b.probedPorts(true), func(port int) bool { return port != fixtures.TrafficPort })
	return append([]int{fixtures.TrafficPort}, others...)
}

// servicePorts returns the ports that lead to a node's pods. The first is for plain TCP.
func (b *batch) servicePorts(m *member) (ports []servicePort) {
	for place, target := range b.targetPorts() {
		ports = append(ports, newServicePort(m, corev1.ProtocolTCP, place, target))
	}
	return append(ports, newServicePort(m, corev1.ProtocolUDP, 0, fixtures.TrafficPort))
}

// serviceTraffic returns the rows of the traffic table that one pod can send to another through a Service.
func (b *batch) serviceTraffic(asker, receiver *pod) []traffic {
	return keep(b.trafficTable(min(asker.member.main.mtu, receiver.mtu)), func(row traffic) bool {
		listens := row.port >= firstUnprivilegedPort || receiver.lowPorts
		return row.everyRoute && listens && slices.Contains(b.targetPorts(), row.port) &&
			asker.ipFor(row.variant) != "" && receiver.ipFor(row.variant) != ""
	})
}

func ofPod(ports []servicePort) (declared []corev1.ContainerPort) {
	for _, p := range ports {
		declared = append(declared, corev1.ContainerPort{Name: p.name, Protocol: p.protocol, ContainerPort: int32(p.target)})
	}
	return declared
}

func ofService(ports []servicePort) (declared []corev1.ServicePort) {
	for _, p := range ports {
		declared = append(declared, corev1.ServicePort{
			Name: p.name, Protocol: p.protocol, Port: int32(p.number), TargetPort: intstr.FromString(p.name),
		})
	}
	return declared
}
