package sweep

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
)

// blameAddresses names a node of which some addresses are cut off, while the same clients reach others.
// It looks either at the traffic from other nodes, or at that within the node.
func (d *diagnosis) blameAddresses(crossing bool) {
	with := map[bool]string{true: "with other nodes", false: "within the node"}[crossing]
	inbound := groupBy(keep(d.byKind[report.PodPath], func(p *path) bool {
		return p.Variant == tcpVariant && crossesNodes(p) == crossing && p.Address != "" && p.outcome.Judged() &&
			p.fault < 0
	}), destination)
	address := func(p *path) string { return p.Address }
	for _, node := range slices.Sorted(maps.Keys(inbound)) {
		byAddress := groupBy(inbound[node], address)
		dark := keep(distinct(inbound[node], address), func(ip string) bool {
			paths := byAddress[ip]
			clients := distinct(paths, source)
			reached := keep(cleared(inbound[node], rate(paths)), func(p *path) bool {
				return slices.Contains(clients, p.From) && sawAny(p, outagesOf(paths))
			})
			return !slices.ContainsFunc(paths, isPassed) && rate(paths) > 0.3 && len(outagesOf(paths)) == 0 && len(reached) > 0
		})
		if len(dark) == 0 {
			continue
		}
		failed := keep(unexplained(d.byKind[report.PodPath]), func(p *path) bool {
			return slices.Contains(dark, p.Address) || slices.Contains(dark, p.Source)
		})
		toDark := keep(inbound[node], func(p *path) bool { return slices.Contains(dark, p.Address) })
		d.lossy[link{from: node}] = d.blame(report.NodeCulprit, []string{node}, someAddresses, fmt.Sprintf(
			"%d of the %d pod addresses that were tried on it (%s) lose %s of their traffic %s (%s), "+
				"while the others work. Look at the node's interfaces, routes and address ranges, and at the CNI.",
			len(dark), len(byAddress), inWords(dark), share(toDark), with, sum(toDark).Counts()), failed)
	}
}

// blameLinks blames a node for broken links if it alone can explain one of them, and else blames their pairs.
// A node can explain its links in one direction if none of those is clean.
func (d *diagnosis) blameLinks(probes map[string][]*path) {
	all := d.byKind[report.PodPath]
	for _, paths := range groupBy(all, ends) {
		combineVariants(paths)
	}
	from, to := groupBy(all, source), groupBy(all, destination)
	explainers := map[*path][]string{}
	nodes := slices.Sorted(maps.Keys(probes))
	for _, node := range nodes {
		for _, p := range slices.Concat(explainable(from[node], destination), explainable(to[node], source)) {
			if !slices.Contains(explainers[p], node) {
				explainers[p] = append(explainers[p], node)
			}
		}
	}
	touching := func(node string) []*path {
		return slices.Concat(from[node], keep(to[node], func(p *path) bool { return p.From != node }))
	}
	culprits := keep(nodes, func(node string) bool {
		// Where both ends could explain a link, failing probes of its own speak against one.
		ownProbesFail := slices.ContainsFunc(unexplained(probes[node]), func(p *path) bool { return !isExec(p) })
		return slices.ContainsFunc(touching(node), func(p *path) bool {
			other := p.From
			if other == node {
				other = p.To
			}
			return slices.Contains(explainers[p], node) &&
				(len(explainers[p]) == 1 || ownProbesFail && len(unexplained(probes[other])) == 0)
		})
	})
	explained := map[string][]*path{}
	for _, node := range culprits {
		explained[node] = keep(touching(node), func(p *path) bool { return slices.Contains(explainers[p], node) })
	}
	for _, node := range culprits {
		// A link between two culprits says little about either.
		telling := keep(explained[node], func(p *path) bool {
			return len(keep(explainers[p], func(name string) bool { return explained[name] != nil })) == 1
		})
		if len(telling) == 0 {
			telling = explained[node]
		}
		d.blameLoss(report.NodeCulprit, []string{node}, telling)
		explain(unexplained(explained[node]), len(d.Faults)-1)
	}
	// A fault also explains a variant that it hits, and that by chance showed it with only some peers.
	for i, fault := range d.Faults {
		for _, p := range unexplained(touching(fault.Names[0])) {
			if hits(fault.Cause, p.Variant) {
				d.explainBy(i, p)
			}
		}
	}

	ofPairs := keep(unexplained(all), func(p *path) bool { return len(explainers[p]) == 0 || len(nodes) == 2 })
	pairs := groupBy(ofPairs, func(p *path) string { return min(p.From, p.To) + " " + max(p.From, p.To) })
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		d.blameLoss(report.PairCulprit, strings.Fields(key), pairs[key])
	}
	if rest := unexplained(all); len(rest) > 0 {
		involved := sets.New(distinct(rest, source)...).Insert(distinct(rest, destination)...)
		d.blameLoss(report.UnknownCulprit, sets.List(involved), rest)
	}
}

// combineVariants judges a link as a whole where a small loss is spread over its variants, so that only some fail.
func combineVariants(paths []*path) {
	judged := keep(paths, func(p *path) bool { return p.outcome.Judged() })
	lossy := keep(judged, func(p *path) bool { return p.Bad() > 0 })
	total := sum(judged)
	inDoubt := slices.ContainsFunc(paths, func(p *path) bool { return p.Doubt != "" && p.Bad() > 0 })
	if !inDoubt && 2*len(lossy) > len(paths) && rate(lossy) < 0.1 &&
		total.Bad() > report.FaultyAmong(total.Tries) && !isOneBlip(lossy) {
		for _, p := range judged {
			p.outcome = report.Failed
		}
	}
}

// explainable takes a node's paths in one direction. It returns the failed paths of each variant that fails with
// every peer.
func explainable(paths []*path, peer func(*path) string) (failed []*path) {
	byVariant := groupBy(paths, variantOf)
	for _, variant := range slices.Sorted(maps.Keys(byVariant)) {
		paths := byVariant[variant]
		bad := unexplained(paths)
		if len(bad) == 0 {
			continue
		}
		// Two pods on one node that cannot reach each other need no second peer.
		failed = append(failed, keep(bad, func(p *path) bool { return p.From == p.To })...)
		paths, bad = keep(paths, crossesNodes), keep(bad, crossesNodes)
		lowest := 1.0
		for _, p := range bad {
			lowest = min(lowest, rate([]*path{p}))
		}
		// The other peers are added up, so that many nearly clean paths clear a node as one clean one would.
		failing, outages := distinct(bad, peer), outagesOf(bad)
		others := keep(paths, func(p *path) bool { return !slices.Contains(failing, peer(p)) && sawAny(p, outages) })
		passed := keep(others, isPassed)
		if len(others) == 0 || len(failing) > 1 && len(cleared(passed, lowest)) == 0 && !clears(sum(passed), lowest) {
			failed = append(failed, bad...)
		}
	}
	return failed
}

// blameLoss names a cause for each way in which the failed paths differ from those that work: in time, by protocol,
// by port, by IP family or by size.
func (d *diagnosis) blameLoss(culprit report.Culprit, names []string, failed []*path) {
	of := func(variants ...string) []*path {
		return keep(failed, func(p *path) bool { return slices.Contains(variants, p.Variant) })
	}
	tcp, udp := of(tcpVariant), of(udpVariant)
	large := keep(failed, func(p *path) bool { return isLarge(p.Variant) })
	ports := keep(failed, func(p *path) bool { return strings.HasPrefix(p.Variant, portPrefix) })
	general, second := slices.Concat(tcp, udp), of(tcpSecondFamily, udpSecondFamily)
	blame := func(cause, what, remedy string, explained []*path) {
		text := fmt.Sprintf("%s (%s).%s %s", what, sum(explained).Counts(), caveat(culprit, names), remedy)
		fault := d.blame(culprit, names, cause, text, explained)
		key := link{from: names[0]}
		if culprit == report.PairCulprit {
			key.to = names[1]
		}
		if _, known := d.lossy[key]; !known && culprit != report.UnknownCulprit && hitsAllTraffic(cause) {
			d.lossy[key] = fault
		}
	}
	where, subject := direction(culprit, names, failed), "the network"
	if culprit == report.NodeCulprit {
		subject = "this node"
	}
	const network = "Look at the CNI, the routes and tunnels between nodes, conntrack, network policies and " +
		"security groups."

	// Large tries take more packets, so any loss hits them harder. Only a rate far above that of small ones counts.
	standsOut := func(paths []*path) bool {
		return len(paths) > 0 && (len(general) == 0 || rate(paths) > 0.9 && rate(general) < 0.5)
	}
	aboutSize, aboutPort, aboutFamily := standsOut(large), standsOut(ports), standsOut(second)
	switch total, outages := sum(general), outagesOf(general); {
	case len(outages) > 0 && lateStart(general) > 0:
		blame(lateNetwork,
			fmt.Sprintf("a new pod runs and passes its probes, but has no traffic for its first %.0f s or more",
				lateStart(general)), "Look at how soon the CNI and its policy agent set up a new pod.", general)
	case len(outages) > 0:
		what := "all traffic"
		if len(tcp) == 0 || len(udp) == 0 {
			what = "all " + strings.ToUpper(general[0].Variant) + " traffic"
		}
		blame(outage, fmt.Sprintf("%s lost %s %s %s, and worked at other times", subject, what, where, d.when(outages)),
			"Look at what changed then in the CNI, the routes, the firewall or the node's link.", general)
	case len(general) == 0 && aboutSize && aboutPort && rate(failed) < 0.5 && len(outagesOf(failed)) == 0:
		// The loss is so small that only some variants showed it.
		aboutSize, aboutPort, aboutFamily, general = false, false, false, failed
		fallthrough
	case len(tcp) > 0 && len(udp) > 0 && 2*total.Slow <= total.Bad() || len(general) > 0 && rate(general) < 0.1:
		blame(flowLoss, fmt.Sprintf("%s loses %s of new flows %s", subject, share(general), where), network, general)
	case 2*total.Slow > total.Bad():
		blame(slowFlows, fmt.Sprintf("%s of the exchanges %s take over a second", share(general), where), network, general)
	case len(general) > 0:
		cause := map[string]string{tcpVariant: tcpLoss, udpVariant: udpLoss}[general[0].Variant]
		blame(cause, fmt.Sprintf("%s of new %s flows %s fail, where the other protocol works",
			share(general), strings.ToUpper(general[0].Variant), where), network, general)
	}
	if aboutPort {
		numbers := distinct(ports, func(p *path) string { return strings.TrimPrefix(p.Variant, portPrefix) })
		state := "is closed"
		if rate(ports) < 0.9 {
			state = "loses " + share(ports) + " of its connections"
		}
		which := "port "
		if len(numbers) > 1 {
			which = "each of the ports "
		}
		blame(portBlocked, fmt.Sprintf("%s%s %s where %d is open, %s%s", which, inWords(numbers), state,
			fixtures.TrafficPort, direction(culprit, names, ports), d.onlyAt(ports)),
			"Look at the firewall and the security groups between nodes.", ports)
	}
	if aboutFamily {
		family := "IPv4"
		if strings.Contains(second[0].Address, ":") {
			family = "IPv6"
		}
		blame(secondFamily, fmt.Sprintf("%s of new %s flows %s fail, where the other IP family works%s",
			share(second), family, direction(culprit, names, second), d.onlyAt(second)),
			"Look at the routes, the forwarding sysctl and the firewall of that family.", second)
	}
	if aboutSize {
		blame(packetSize, largePackets(culprit, names, large)+d.onlyAt(large),
			"Look at the MTU of the node's interfaces, the CNI and any tunnel.", large)
	}
	explain(unexplained(failed), len(d.Faults)-1)
}

// hits is whether a fault between pods with that cause loses traffic of that variant.
func hits(cause, variant string) bool {
	switch cause {
	case packetSize:
		return isLarge(variant)
	case tcpLoss:
		return strings.HasPrefix(variant, tcpVariant)
	case udpLoss:
		return strings.HasPrefix(variant, udpVariant)
	}
	return cause == flowLoss || cause == outage || cause == lateNetwork
}

// hitsAllTraffic is whether a fault between pods with that cause also explains the loss of small tries on any port.
func hitsAllTraffic(cause string) bool {
	return cause != packetSize && cause != portBlocked && cause != secondFamily
}

func caveat(culprit report.Culprit, names []string) string {
	switch culprit {
	case report.PairCulprit:
		return " Either end, or what lies between them, may be at fault."
	case report.UnknownCulprit:
		return " It shows on " + inWords(names) +
			", and fits a fault of the whole network as well as one on each of several nodes."
	}
	return ""
}

func direction(culprit report.Culprit, names []string, paths []*path) string {
	senders := distinct(paths, source)
	switch out := slices.Contains(senders, names[0]); {
	case culprit == report.UnknownCulprit:
		return "between nodes"
	case culprit == report.PairCulprit && len(senders) == 1:
		return "from " + paths[0].From + " to " + paths[0].To
	case culprit == report.PairCulprit:
		return "between the two"
	case !slices.ContainsFunc(paths, crossesNodes):
		return "between its own pods"
	case out && len(senders) == 1:
		return "from its pods to other nodes"
	case out:
		return "to and from its pods"
	}
	return "from other nodes to its pods"
}

func largePackets(culprit report.Culprit, names []string, failed []*path) string {
	packets, largest := "large packets", 0
	inbound, outbound := false, false
	for _, p := range failed {
		largest = max(largest, p.LargestPacket)
		receiver := p.To
		if p.Variant == tcpLargeReply || p.Variant == udpLargeReply {
			receiver = p.From
		}
		inbound, outbound = inbound || receiver == names[0], outbound || receiver != names[0]
	}
	if largest > 0 {
		packets = fmt.Sprintf("packets over %d bytes", largest)
	} else if rate(failed) < 0.9 {
		packets = share(failed) + " of large packets"
	}
	switch {
	case culprit != report.NodeCulprit:
		return packets + " are lost between the nodes"
	case !slices.ContainsFunc(failed, crossesNodes):
		return packets + " are lost between this node's own pods"
	case inbound && outbound:
		return packets + " neither reach nor leave this node"
	case inbound:
		return packets + " do not reach this node"
	}
	return packets + " do not leave this node"
}
