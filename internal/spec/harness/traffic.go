package harness

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/utils/net"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/control"
	"probe-conformance/internal/witness/wire"
)

// With this many for each of the spec's pods, a sample misses a given backend less than once in 150,000 times.
const connectionsPerPod = 12

// Traffic is fresh connections to the Service's cluster IPs. Over UDP it is one long-lived flow from each client.
func (svc *Service) Traffic(ctx context.Context) *Sampler {
	port := svc.object.Spec.Ports[0]
	connect := wire.Connect{Protocol: wire.HTTP}
	if port.Protocol == corev1.ProtocolUDP {
		// Below the ephemeral range, so that it is free.
		connect = wire.Connect{Protocol: wire.UDP, SourcePort: 10000 + rand.IntN(20000)}
	}
	ask := svc.spec.connections(connect, svc.object.Spec.ClusterIPs, int(port.Port))
	return svc.spec.sampler(ctx, report.LaneTraffic, "Service "+svc.name, svc.publishesUnready, ask)
}

// NodePortTraffic is fresh connections to the Service's port on a pod's node.
func (svc *Service) NodePortTraffic(ctx context.Context, pod *Pod) *Sampler {
	ask := svc.spec.connections(wire.Connect{Protocol: wire.HTTP}, []string{pod.history().Latest().Status.HostIP}, int(svc.object.Spec.Ports[0].NodePort))
	return svc.spec.sampler(ctx, report.LaneTraffic, "the node port of Service "+svc.name, svc.publishesUnready, ask)
}

// Traffic is fresh connections to the pod's own addresses.
func (p *Pod) Traffic(ctx context.Context) *Sampler {
	ask := p.spec.connections(wire.Connect{Protocol: wire.HTTP}, p.ips(), fixtures.TrafficPort)
	return p.spec.sampler(ctx, report.LaneTraffic, "the IP of "+p.name, true, ask)
}

func (s *spec) connections(template wire.Connect, ips []string, port int) question {
	return func(ctx context.Context, client *control.Client, once bool) ([]timeline.ClientView, error) {
		var views []timeline.ClientView
		pods, _ := s.Snapshot()
		for _, ip := range ips {
			connect := template
			connect.Address, connect.Count = net.JoinHostPort(ip, strconv.Itoa(port)), connectionsPerPod*len(pods)
			if once {
				connect.Count = 1
			}
			attempts, err := client.Connect(ctx, connect)
			if err != nil {
				return nil, err
			}
			view := newView("IPv"+string(utilnet.IPFamilyOfString(ip)), len(ips))
			for _, attempt := range attempts {
				if attempt.Error != "" {
					view.Errors[attempt.Error]++
				} else {
					view.Answers[s.ShortName(attempt.Pod)]++
				}
			}
			views = append(views, view)
		}
		return views, nil
	}
}
