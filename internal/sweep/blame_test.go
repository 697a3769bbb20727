package sweep

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

func chance(applies bool, rate float64) float64 {
	if applies {
		return rate
	}
	return 0
}

// lose drops every packet that matches.
func lose(matches func(packet) bool) func(packet) float64 {
	return func(p packet) float64 { return chance(matches(p), 1) }
}

func (p packet) crosses() bool   { return p.from != p.to }
func (p packet) fromHost() bool  { return strings.HasPrefix(p.fromPod, "host-") }
func (p packet) isRequest() bool { return p.port != "" }

func (p packet) isPodsQuery() bool { return p.protocol == wire.DNS && p.isRequest() && !p.fromHost() }

func during(at time.Duration, from, until float64) bool {
	return at.Seconds() >= from && at.Seconds() < until
}

// newFlows loses the first packet of some flows between these nodes and others.
func newFlows(rate float64, nodes ...string) func(packet) float64 {
	return func(p packet) float64 {
		return chance(p.isRequest() && p.crosses() && (slices.Contains(nodes, p.from) || slices.Contains(nodes, p.to)), rate)
	}
}

// cutOff loses all that other nodes send to n1, from one second of the sweep until another.
func cutOff(from, until float64) func(packet) float64 {
	return lose(func(p packet) bool { return p.crosses() && p.to == "n1" && during(p.at, from, until) })
}

// lateBy cuts off each new pod of n1 for so many seconds.
func lateBy(seconds float64) func(packet) float64 {
	return lose(func(p packet) bool {
		return p.to == "n1" && during(p.toAge, 0, seconds) && !strings.HasPrefix(p.toPod, "host-")
	})
}

func networkProbes(rate float64, on string) func(string, string, time.Duration) float64 {
	return func(node, variant string, _ time.Duration) float64 {
		return chance(node == on && !strings.HasPrefix(variant, "exec"), rate)
	}
}

func withPort(s *Sweep) { s.Ports = []int{5878} }

func TestASimulatedFaultIsBlamedOnItsCulpritAlone(t *testing.T) {
	mtu := lose(func(p packet) bool { return p.crosses() && p.to == "n1" && p.size >= 1300 })
	port := func(port string) func(packet) float64 {
		return lose(func(p packet) bool { return p.crosses() && p.to == "n2" && p.port == port })
	}
	probesOf := func(blocked string) func(string, string, time.Duration) float64 {
		return func(node, variant string, _ time.Duration) float64 {
			return chance(node == "n1" && variant == blocked, 1)
		}
	}
	for name, c := range map[string]struct {
		cluster     *simulation
		faults, say string
	}{
		"none":                               {&simulation{configure: withPort}, "", ""},
		"a cache within its 30 s":            {&simulation{cached: 30 * time.Second}, "", ""},
		"a proxy that lags 10 s":             {&simulation{proxyDelay: 10 * time.Second}, "", ""},
		"new pods, for 2 s":                  {&simulation{loss: lateBy(2)}, "", ""},
		"a network that the sweep overloads": {&simulation{overloaded: true}, "", ""},
		"a lagging proxy in such a network":  {&simulation{overloaded: true, proxyDelay: 10 * time.Second}, "", ""},
		"a fault in such a network":          {&simulation{overloaded: true, loss: newFlows(0.5, "n1")}, "n1/flow-loss", ""},
		"a blip":                             {&simulation{loss: cutOff(9, 9.4)}, "", ""},
		"some probes": {&simulation{probeLoss: networkProbes(0.4, "n1")}, "n1/probe-loss",
			"loses about (25|[345].)% of its network probes"},
		"all probes": {&simulation{probeLoss: networkProbes(1, "n0")}, "n0/probe-loss",
			"loses all of its network probes"},
		"one handler": {&simulation{probeLoss: probesOf("grpc")}, "n1/some-probes-blocked",
			"all of its grpc probes"},
		"probes of one port": {&simulation{probeLoss: probesOf("http-port-5878"), configure: withPort},
			"n1/probe-port-blocked", "port 5878"},
		"every exec times out": {&simulation{probeLoss: probesOf("exec")}, "n1/exec-slow",
			"over the default 1 s"},
		"exec timeouts ignored": {&simulation{ignoresTimeouts: "n1"}, "n1/exec-timeout-ignored",
			"ExecProbeTimeout"},
		"TCP probes cannot fail": {&simulation{acceptsAll: "n1"}, "n1/probe-cannot-fail",
			"port of its TCP probe was closed"},
		"slow statuses": {&simulation{slowStatus: "n1"}, "n1/status-slow", "only after 15 s"},
		"large packets": {&simulation{loss: mtu}, "n1/mtu", "over 1299 bytes do not reach"},
		"a low port": {&simulation{loss: port("80")}, "n2/port-blocked",
			"port 80 is closed where 8080 is open"},
		"the user's port": {&simulation{loss: port("5878"), configure: withPort}, "n2/port-blocked",
			"port 5878 is closed"},
		"two faults, on two nodes": {&simulation{loss: func(p packet) float64 {
			return mtu(p) + port("80")(p)
		}}, "n1/mtu n2/port-blocked", ""},
		"some new flows": {&simulation{loss: newFlows(0.2, "n1"),
			probeLoss: networkProbes(0.2, "n1")}, "n1/flow-loss", "about (15|20|25)% of new flows"},
		"a few new flows": {&simulation{loss: newFlows(0.04, "n1")}, "n1/flow-loss",
			"about [345]% of new flows"},
		"a node cut off": {&simulation{loss: newFlows(1, "n0")}, "n0/flow-loss",
			"all of new flows to and from"},
		"a burst at the start": {&simulation{loss: cutOff(0, 8)}, "n1/outage",
			`lost all traffic .* from [45] s to 8 s \(at least`},
		"a burst later on": {&simulation{loss: cutOff(12, 15)}, "n1/outage",
			`from 12 s to 1[56] s \([34] s`},
		"new pods, for 10 s": {&simulation{loss: lateBy(10)}, "n1/late-network", "for its first (9|10) s"},
		"a stale kube-proxy": {&simulation{frozenProxy: "n1"}, "n1/service-stale", "kube-proxy on this node"},
		"cut connections": {&simulation{cutsConnections: "n1"}, "n1/connection-cut",
			"are cut when their pod stops being ready"},
		"one DNS replica": {&simulation{staleReplica: "dns-1"}, "DNS replica dns-1/dns-stale", "is stale"},
		"a long cache":    {&simulation{cached: 300 * time.Second}, "cluster DNS/dns-cached", "TTL"},
		"DNS that is down": {&simulation{loss: lose(func(p packet) bool { return p.protocol == wire.DNS })},
			"cluster DNS/dns-loss", "on every node, all of the queries"},
		"DNS that only one node's pods cannot ask": {
			&simulation{loss: lose(func(p packet) bool { return p.isPodsQuery() && p.from == "n1" })},
			"n1/dns-loss", "from its pods, all of the queries",
		},
		"stuck endpoints": {&simulation{stuckEndpoints: true}, "the control plane/endpoints-stuck",
			"kube-controller-manager"},
		"probes, for 8 s": {
			&simulation{probeLoss: func(node, variant string, at time.Duration) float64 {
				return chance(during(at, 12, 20), networkProbes(1, "n1")(node, variant, at))
			}},
			"n1/probe-outage", "from 12 s to 20 s",
		},
		"UDP": {
			&simulation{loss: lose(func(p packet) bool { return p.crosses() && p.to == "n1" && p.protocol != wire.HTTP })},
			"n1/udp-loss", "UDP",
		},
		"one pair": {
			&simulation{loss: func(p packet) float64 { return chance(p.from == "n1" && p.to == "n2" && p.isRequest(), 0.1) }},
			"n1 and n2/flow-loss", "from n1 to n2",
		},
		"every link": {
			&simulation{loss: func(p packet) float64 { return chance(p.crosses() && p.isRequest(), 0.3) }},
			"no single culprit/flow-loss", "whole network",
		},
		"every link is down, and pods of one node reach each other": {
			&simulation{loss: lose(packet.crosses)}, "no single culprit/flow-loss", "all of new flows between nodes",
		},
		"the main pod's address": {
			&simulation{loss: lose(func(p packet) bool { return p.crosses() && p.fromPod == "1" })},
			"n1/some-addresses", `1 of the 4 pod addresses that were tried on it \(1\)`,
		},
		"a backend's address": {
			&simulation{loss: lose(func(p packet) bool { return p.crosses() && p.fromPod == "1-joining" })},
			"n1/some-addresses", `\(1-joining\)`,
		},
		"a Service on the same node": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.from == "n1" && p.to == "n1" })},
			"n1/service-same-node", "br_netfilter",
		},
		"Services to one node": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.isRequest() && p.crosses() && p.to == "n1" })},
			"n1/service-loss", "only where the pod is on this node",
		},
		"a healthy dual-stack cluster": {&simulation{dualStack: true}, "", ""},
		"the second IP family": {
			&simulation{dualStack: true, loss: lose(func(p packet) bool {
				return p.secondFamily && p.crosses() && p.to == "n1"
			})},
			"n1/second-ip-family", "all of new IPv6 flows",
		},
		"Services of the second IP family": {
			&simulation{dualStack: true, loss: lose(func(p packet) bool {
				return p.secondFamily && p.service && p.isRequest() && p.from == "n1"
			})},
			"n1/second-ip-family", "over the second IP family",
		},
		"a policy that names one IP family": {
			&simulation{dualStack: true, loss: lose(func(p packet) bool { return p.secondFamily })}, "", "",
		},
		"some large packets, which TCP shows with only one peer": {
			&simulation{loss: func(p packet) float64 {
				return chance(p.from == "n1" && p.crosses() && p.size > 900 && (p.protocol == wire.UDP || p.to == "n2"), 0.2)
			}},
			"n1/mtu", "do not leave this node",
		},
		"some TCP, which one port shows with only one peer": {
			&simulation{loss: func(p packet) float64 {
				isHit := p.protocol == wire.HTTP && p.isRequest() && (p.port != "80" || p.to == "n2")
				return chance(p.from == "n1" && p.crosses() && isHit, 0.4)
			}},
			"n1/tcp-loss", "",
		},
		"large packets through a Service": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.isRequest() && p.from == "n1" && p.size > 900 })},
			"n1/mtu", "from its pods to a Service",
		},
		"the main pod's address through a Service, where every size and port goes": {
			&simulation{configure: withPort, loss: lose(func(p packet) bool {
				return p.toService() && p.crosses() && p.toPod == "1"
			})},
			"n1/some-addresses", "fails at 1,",
		},
		"large packets within a node": {
			&simulation{loss: lose(func(p packet) bool { return p.from == "n1" && p.to == "n1" && p.size > 900 })},
			"n1/mtu", "between this node's own pods",
		},
		"the user's port through a Service": {
			&simulation{configure: withPort, loss: lose(func(p packet) bool {
				return p.service && p.from == "n1" && p.port == "5878"
			})},
			"n1/port-blocked", "port 5878",
		},
		"UDP from a node": {
			&simulation{loss: lose(func(p packet) bool { return p.fromHost() && p.from == "n1" && p.protocol == wire.UDP })},
			"n1/udp-loss", "from the node's own network",
		},
		"one address, from its own node": {
			&simulation{loss: lose(func(p packet) bool { return p.fromPod == "host-1" && p.toPod == "1-failing" })},
			"n1/some-addresses", "1-failing",
		},
		"a Service from one node to one other": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.isRequest() && p.from == "n1" && p.to == "n2" })},
			"n1 and n2/service-loss", "only from n1 to n2",
		},
		"exec probes, when the kubelet soon drops its events": {
			&simulation{probeLoss: probesOf("exec"), startEvents: eventBurst - 4}, "n1/exec-slow", "",
		},
		"probes of one port, when the kubelet drops all its events": {
			&simulation{probeLoss: probesOf("http-port-5878"), configure: withPort, startEvents: eventBurst},
			"n1/probe-port-blocked", "",
		},
		"one sender's use of Services": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.isRequest() && p.fromPod == "1-failing" })},
			"n1/some-addresses", "to a Service fails from 1-failing",
		},
		"Services to an address that is no backend's": {
			&simulation{loss: lose(func(p packet) bool { return p.toService() && p.from == "n1" && p.toPod == "1-failing" })},
			"n1/some-addresses", "to a Service fails at 1-failing",
		},
		"Services, in the first seconds of some senders": {
			&simulation{loss: lose(func(p packet) bool {
				return p.toService() && p.from == "n1" && p.betweenPods() && p.fromPod != "1" && p.fromAge < 6*time.Second
			})},
			"n1/some-addresses", "to a Service fails from 1-",
		},
		"one sender's use of DNS": {
			&simulation{loss: lose(func(p packet) bool { return p.port == "53" && p.fromPod == "1-joining" })},
			"n1/dns-loss", "from 1-joining, but not from its other pods",
		},
		"DNS, before any backend is ready": {
			&simulation{loss: lose(func(p packet) bool { return p.port == "53" && p.from == "n1" && during(p.at, 0, 6) })},
			"n1/dns-loss", "to 6 s",
		},
		"a new Service works for the node, and only later for its pods": {
			&simulation{loss: lose(func(p packet) bool {
				return p.service && p.isRequest() && p.fromPod == "1" && during(p.at, 0, 11)
			})},
			"n1/service-loss", "to 11 s",
		},
		"dead node ports, beside a small loss on the same node": {
			&simulation{loss: func(p packet) float64 {
				return max(newFlows(0.04, "n1")(p), chance(p.nodePort && p.isRequest() && p.from == "n1", 1))
			}},
			"n1/flow-loss n1/node-port", "",
		},
		"one node's node ports": {
			&simulation{loss: lose(func(p packet) bool { return p.nodePort && p.isRequest() && p.from == "n1" })},
			"n1/node-port", "by a node port",
		},
		"a policy that refuses what node ports masquerade": {
			&simulation{loss: lose(func(p packet) bool { return p.nodePort && p.crosses() })}, "", "",
		},
		"one node's own use of Services": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.crosses() && p.fromHost() && p.from == "n1" })},
			"n1/node-to-service", "whose pod is on another node",
		},
		"every node's own use of Services": {
			&simulation{loss: lose(func(p packet) bool { return p.service && p.crosses() && p.fromHost() })},
			"no single culprit/node-to-service", "on each of",
		},
	} {
		for seed, nodes := range []int{3, 6} {
			inBubble(t, name, func(t *testing.T) {
				g, found := NewWithT(t), c.cluster.sweep(t, nodes, uint64(seed))
				where := fmt.Sprintf("%s, on %d nodes", name, nodes)
				g.Expect(strings.Join(keysOf(found.Sweep.Faults), " ")).To(Equal(c.faults), "%s: %v", where, found.Sweep.Faults)
				var suspects []string
				for _, fault := range found.Sweep.Faults {
					g.Expect(fault.Text).To(MatchRegexp(c.say), where)
					g.Expect(Causes).To(ContainElement(fault.Cause))
					suspects = append(suspects, fault.Names...)
				}
				for _, node := range found.Nodes {
					healthy := node.Outcome == report.Passed
					g.Expect(healthy).To(Equal(!slices.Contains(suspects, node.Name)), "%s: %s", where, node.Explanation())
				}
			})
		}
	}
}
