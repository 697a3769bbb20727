package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// plan adds the paths that have become possible, as pods start and Services get endpoints. It changes none that exist.
func (b *batch) plan() {
	if time.Since(b.plannedAt) < pollInterval {
		return
	}
	b.plannedAt = time.Now()
	live := keep(b.members, (*member).isLive)
	for _, from := range live {
		for _, to := range live {
			distance := b.distance(from, to)
			if distance <= farPeers {
				b.planDirect(report.PodPath, from.main, to, distance)
			}
			if distance <= nearPeers && from.host != nil {
				b.planDirect(report.NodePodPath, from.host, to, distance)
			}
			if distance <= nearPeers {
				b.planPublished(report.ServicePath, from.main, to)
				b.planPublished(report.NodeServicePath, from.host, to)
			}
		}
		for _, host := range b.serviceHosts(from, live) {
			b.planService(report.ServicePath, from.main, host)
			if from.host != nil {
				b.planService(report.NodeServicePath, from.host, host)
			}
		}
		b.planDNS(from)
		b.planOtherAskers(from, live)
	}
	b.planSecondOpinions(live)
	b.planSizeSearches()
}

func (b *batch) distance(x, y *member) int {
	steps := max(x.index-y.index, y.index-x.index)
	return min(steps, len(b.members)-steps)
}

// add ignores a trial whose path is being tried already. It returns the one that is in use.
func (b *batch) add(kind report.PathKind, to, variant string, t trial) *trial {
	key := pathKey{kind, t.from.member.node.Name, to, variant}
	if b.byKey[key] == nil {
		added := t
		added.Path, added.series.ID = report.Path{Kind: kind, From: key.from, To: to, Variant: variant}, len(b.trials)
		added.Source = t.from.ipFor(variant)
		if kind == report.PodPath || kind == report.NodePodPath || strings.HasPrefix(variant, otherPodPrefix) {
			added.Address = t.to.ipFor(variant)
		}
		b.byKey[key], b.trials, t.from.trials = &added, append(b.trials, &added), append(t.from.trials, &added)
	}
	return b.byKey[key]
}

// planDirect adds the paths from a pod, or from a node's own network, to the addresses of a node's pods.
func (b *batch) planDirect(kind report.PathKind, asker *pod, to *member, distance int) {
	pods, receiver := to.addressed(), to.main
	if asker == receiver {
		receiver = pods[1]
	}
	for i, other := range pods {
		if other != nil && other != asker && other != receiver && distance <= nearPeers && receiver != nil {
			series := wire.Series{Protocol: wire.HTTP, Address: hostPort(other.ip, fixtures.TrafficPort)}
			b.add(kind, to.node.Name, fmt.Sprint(otherPodPrefix, i+1), trial{series: series, from: asker, to: other})
		}
	}
	if receiver == nil {
		return
	}
	for _, row := range b.trafficTable(min(asker.member.main.mtu, receiver.mtu)) {
		wanted := row.everyRoute
		if kind == report.PodPath && distance > 0 {
			wanted = distance <= row.peers
		}
		if wanted && asker.ipFor(row.variant) != "" && receiver.ipFor(row.variant) != "" {
			row.series.Address = hostPort(receiver.ipFor(row.variant), row.port)
			closed := row.port < firstUnprivilegedPort && !receiver.lowPorts
			b.add(kind, to.node.Name, row.variant,
				trial{series: row.series, from: asker, to: receiver, refusalCounts: closed})
		}
	}
}

// serviceHosts returns the nodes whose backends a node uses: its own and its near peers', or failing those another's.
func (b *batch) serviceHosts(from *member, live []*member) []*member {
	hosts := keep(live, func(m *member) bool { return m.pair != nil && !m.pair.exposedAt.IsZero() })
	near := keep(hosts, func(m *member) bool { return b.distance(from, m) <= nearPeers })
	mayYetHost := slices.ContainsFunc(b.members, func(m *member) bool {
		return m != from && b.distance(from, m) <= nearPeers && m.lost == nil && (m.podsUpAt.IsZero() || m.pair != nil)
	})
	if far := keep(hosts, func(m *member) bool { return m != from }); !mayYetHost && len(far) > 0 {
		from.farHost = cmp.Or(from.farHost, far[from.index%len(far)])
		return append(near, from.farHost)
	}
	return near
}

// planService adds the paths from a pod, or from a node's own network, through a Service to a node's backends.
func (b *batch) planService(kind report.PathKind, asker *pod, host *member) {
	backend := host.pair.joining
	add := func(kind report.PathKind, variant string, series wire.Series, ip string, port int) {
		series.Address = hostPort(ip, port)
		b.add(kind, host.node.Name, variant,
			trial{series: series, from: asker, to: backend, pair: host.pair, exposedAt: host.pair.exposedAt})
	}
	for _, row := range b.serviceTraffic(asker, backend) {
		ips := b.serviceIPs
		if isSecondFamily(row.variant) {
			ips = ips[1:]
		}
		if len(ips) > 0 {
			add(kind, row.variant, row.series, ips[0], b.servicePortFor(host, row.port))
		}
	}
	if kind != report.ServicePath {
		return
	}
	if len(b.nodePorts) > 0 && asker.hostIP != "" {
		add(kind, tcpNodePort, wire.Series{Protocol: wire.HTTP}, asker.hostIP, b.nodePorts[host.index])
	}
	newFlows := b.byKey[pathKey{kind, asker.member.node.Name, host.node.Name, tcpVariant}]
	if !newFlows.firstAnswer().IsZero() && host.pair.swapBegan.IsZero() {
		open := wire.Series{Protocol: wire.HTTP, KeepOpen: true}
		add(report.ConnectionPath, tcpVariant, open, b.serviceIPs[0], servicePortNumber(host, 0))
	}
}

// planDNS has the pods' name server and its replicas asked from the start. nextSeries says for which name.
// Where the main pod gets no answer at all, the node asks too, which tells DNS that is down from a policy on pods.
func (b *batch) planDNS(from *member) {
	const silentTries = 12
	main := b.add(report.DNSPath, "", "", b.question(from.main))
	if from.host != nil && main.unanswered >= silentTries && main.firstAnswer().IsZero() {
		b.add(report.DNSPath, "", fromNode, b.question(from.host))
	}
	for i, replica := range b.replicas {
		if (from.index+i*replicaClients)%len(b.members) < replicaClients {
			t := b.question(from.main)
			t.series.Address, t.dnsNodes = replica.Address, []string{replica.Node}
			b.add(report.ReplicaPath, replica.Name, "", t)
		}
	}
}

// question asks the pod's name server for the routed Service, which is older than any of the pods.
func (b *batch) question(from *pod) trial {
	t := trial{series: wire.Series{Protocol: wire.DNS, Name: b.dnsName(routedService), Type: wire.A}, from: from}
	if strings.Contains(from.ip, ":") {
		t.series.Type = wire.AAAA
	}
	for _, replica := range b.Replicas {
		t.dnsNodes = append(t.dnsNodes, replica.Node)
	}
	return t
}

func (b *batch) dnsName(service string) string {
	return b.cluster.FullName(service) + "." + b.Target.Namespace
}

// hasNamedBackend is whether the name server has had time to learn the headless Service's name. A name that is asked
// for before that may be cached as missing.
func (b *batch) hasNamedBackend() bool {
	return slices.ContainsFunc(b.members, func(m *member) bool {
		return m.pair != nil && m.pair.named && !m.pair.exposedAt.IsZero() && time.Since(m.pair.exposedAt) > time.Second/2
	})
}

// planSecondOpinions links each node that has no clean link with one that has, since all its peers may be broken.
func (b *batch) planSecondOpinions(live []*member) {
	if b.secondOpinions || slices.ContainsFunc(b.members, func(m *member) bool {
		return m.lost == nil && m.setUpAt.IsZero()
	}) {
		return
	}
	b.secondOpinions = true
	lossy := map[[2]*member]bool{}
	for _, t := range b.trials {
		if t.Kind == report.PodPath && t.From != t.To {
			ends := [2]*member{t.from.member, t.to.member}
			lossy[ends] = lossy[ends] || t.unanswered > 0 || t.to.member.lost != nil || t.from.member.lost != nil
		}
	}
	isClean := func(ends [2]*member) bool { bad, tried := lossy[ends]; return tried && !bad }
	sound := keep(live, func(m *member) bool {
		return slices.ContainsFunc(live, func(peer *member) bool {
			return isClean([2]*member{m, peer}) && isClean([2]*member{peer, m})
		})
	})
	for _, m := range live {
		hasSoundPeer := slices.ContainsFunc(sound, func(peer *member) bool { return b.distance(m, peer) <= farPeers })
		if len(sound) > 0 && !hasSoundPeer {
			peer := sound[m.index%len(sound)]
			b.planDirect(report.PodPath, m.main, peer, farPeers)
			b.planDirect(report.PodPath, peer.main, m, farPeers)
		}
	}
}

// nextSeries returns what the witness should send for a trial from now on, if anything.
func (b *batch) nextSeries(t *trial) (series wire.Series, wanted bool) {
	series, interval := t.series, tryInterval
	switch unspoilt := !isPrimary(t.Path) && !t.hasLostSinceAnswer(); {
	case unspoilt && t.tries >= enoughTries, !b.easedAt.IsZero():
		interval = idleInterval
	case unspoilt:
		interval *= 2
	}
	series.IntervalMillis = int(interval.Milliseconds())
	switch {
	case t.Kind == report.DNSPath && !isVariation(t.Path) && b.hasNamedBackend():
		// It is asked for from before the swap, so that caches hold the answer that the swap makes wrong.
		series.Name = b.dnsName(headlessService)
	case t.Kind == report.ReplicaPath && b.namedPair != nil:
		elapsed := float64(time.Since(b.namedPair.swappedAt)) / max(1, b.Patience)
		port := min(freshNames-1, int(elapsed/float64(freshNameInterval)))
		series.Name, series.Type = fmt.Sprintf("_fresh%d._tcp.%s", port, b.dnsName(headlessService)), wire.SRV
	case t.helper:
		return series, t.tries < triesOfEachSize
	}
	return series, !b.isDropped(t) && (t.to == nil || t.to.member.lost == nil)
}
