package sweep

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

const (
	// The nodes of a batch form a ring. Each is tried against so many others on either side, so that the number of
	// paths grows only in step with the nodes.
	nearPeers, farPeers = 1, 2
	// Each DNS replica is asked from this many nodes.
	replicaClients = 3

	// No path is tried more often than tryInterval, so that three bad tries in a row span half a second at least.
	// Secondary paths, which are many, are tried half as often until one of their tries is bad.
	tryInterval = 250 * time.Millisecond
	// idleInterval is for a secondary path that has passed already. It still shows an outage of three seconds.
	// It is also for every path once the sweep has had to lower its rate.
	idleInterval = time.Second

	// largeBodyPackets is how many packets of the pods' MTU a large TCP body fills, as far as the witness pads.
	largeBodyPackets = 4
	// Jumbo frames often end at a router by design. TCP must cope with that, but no datagram is larger than this.
	largestDatagram = 1500
)

// The variants of a path. They are in reports, and baselines are compared by them.
const (
	tcpVariant      = "tcp"
	udpVariant      = "udp"
	tcpLargeRequest = "tcp-large-request"
	tcpLargeReply   = "tcp-large-reply"
	udpLargeRequest = "udp-large-request"
	udpLargeReply   = "udp-large-reply"
	// These are large in both directions.
	tcpLarge = "tcp-large"
	udpLarge = "udp-large"
	// These go to the second address of a pod or a Service, on a dual-stack cluster.
	tcpSecondFamily = "tcp-second-family"
	udpSecondFamily = "udp-second-family"
	// tcpNodePort goes to a Service by its port on the sender's own node.
	tcpNodePort = "tcp-node-port"
	// fromNode asks the pods' name server from a node's own network. It is only a control.
	fromNode = "from-node"
	// These are followed by a number: a port, or which of the node's pods is asked, or which of them asks.
	portPrefix       = "tcp-port-"
	probePortPrefix  = "http-port-"
	otherPodPrefix   = "tcp-pod-"
	otherAskerPrefix = "from-pod-"
)

// traffic is one row of the table of what is sent.
type traffic struct {
	variant string
	series  wire.Series
	port    int
	// peers is how far round the ring it is sent from pod to pod.
	peers int
	// everyRoute also sends it to a pod on the sender's node, from the node's own network, and through the Service.
	everyRoute bool
}

// trafficTable varies what real faults depend on: the protocol, the size, the IP family and the port.
// Between nodes it tries large packets in each direction apart, which shows the direction in which they are lost.
func (b *batch) trafficTable(mtu int) []traffic {
	const port, tcp, udp = fixtures.TrafficPort, wire.HTTP, wire.UDP
	body, datagram := largeBodyPackets*mtu, min(mtu, largestDatagram)
	table := []traffic{
		{tcpVariant, wire.Series{Protocol: tcp}, port, farPeers, true},
		{udpVariant, wire.Series{Protocol: udp}, port, farPeers, true},
		{tcpSecondFamily, wire.Series{Protocol: tcp}, port, farPeers, true},
		{udpSecondFamily, wire.Series{Protocol: udp}, port, farPeers, true},
		{tcpLargeRequest, wire.Series{Protocol: tcp, RequestBytes: body}, port, farPeers, false},
		{tcpLargeReply, wire.Series{Protocol: tcp, ReplyBytes: body}, port, farPeers, false},
		{udpLargeRequest, wire.Series{Protocol: udp, RequestBytes: datagram}, port, farPeers, false},
		{udpLargeReply, wire.Series{Protocol: udp, ReplyBytes: datagram}, port, farPeers, false},
		{tcpLarge, wire.Series{Protocol: tcp, RequestBytes: body, ReplyBytes: body}, port, 0, true},
		{udpLarge, wire.Series{Protocol: udp, RequestBytes: datagram, ReplyBytes: datagram}, port, 0, true},
	}
	for _, other := range keep(b.ports(true), func(other int) bool { return other != port }) {
		row := traffic{fmt.Sprint(portPrefix, other), wire.Series{Protocol: tcp}, other, nearPeers, true}
		if other == lowPort {
			row.peers = farPeers
		}
		table = append(table, row)
	}
	return table
}

func isSecondFamily(variant string) bool { return strings.HasSuffix(variant, "-second-family") }
func isLarge(variant string) bool        { return strings.Contains(variant, "-large") }

// isTraffic is whether a path's tries are sent by one of the sweep's pods.
func isTraffic(p report.Path) bool {
	return p.Kind != report.ProbePath && p.Kind != report.FailingProbePath && p.Kind != report.EndpointsPath
}

// isPrimary is whether a path is the plainest on its route. The others differ from one of those in one dimension.
func isPrimary(p report.Path) bool {
	return !isVariation(p) && (p.Variant == tcpVariant || p.Variant == udpVariant || p.Variant == "")
}

// isVariation is whether a path through a Service, to DNS or from a node differs in one dimension from the plainest.
func isVariation(p report.Path) bool {
	switch p.Kind {
	case report.ServicePath:
		return p.Variant != tcpVariant && p.Variant != udpVariant
	case report.NodePodPath, report.NodeServicePath:
		return p.Variant != tcpVariant
	case report.DNSPath:
		return p.Variant != ""
	}
	return false
}

// pathKey tells the paths of a sweep apart.
type pathKey struct {
	kind              report.PathKind
	from, to, variant string
}

func keyOf(p report.Path) pathKey { return pathKey{p.Kind, p.From, p.To, p.Variant} }

func comparePaths(a, b report.Path) int {
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.To, b.To),
		cmp.Compare(a.Variant, b.Variant))
}

// trial is a path that a witness keeps trying, with its tries so far.
type trial struct {
	report.Path
	history
	series wire.Series
	// from asks. to answers, unless the path leads to DNS. pair is set if the path leads through the routed Service.
	from, to *pod
	pair     *pair
	// exposedAt is set if the path leads through any Service, to when its EndpointSlices first had a pod to answer.
	exposedAt time.Time
	// dnsNodes are where the replicas run that may answer a DNS question.
	dnsNodes []string
	// refusalCounts is set where nothing listens on the port, so that a refusal is what shows it to be reachable.
	refusalCounts bool
	// sizes searches for the largest datagram that gets through, once large ones are seen to be lost.
	sizes *sizeSearch
	// helper marks a trial that only serves such a search, and is not reported.
	helper bool
}
