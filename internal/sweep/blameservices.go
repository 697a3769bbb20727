package sweep

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"probe-conformance/internal/report"
)

// explainByNetwork blames a lossy node or pair for the loss of traffic that has to cross it. A wrong answer is no loss.
func (d *diagnosis) explainByNetwork(paths []*path, farEnds func(*path) []string) {
	everywhere := slices.IndexFunc(d.Faults[:d.linkFaults], func(f report.Fault) bool {
		return f.Culprit == report.UnknownCulprit && hitsAllTraffic(f.Cause)
	})
	for _, p := range keep(unexplained(paths), func(p *path) bool { return p.Wrong < report.FaultyTries }) {
		crossed := []link{{from: p.From}}
		for _, node := range farEnds(p) {
			crossed = append(crossed, link{from: node}, link{min(node, p.From), max(node, p.From)})
		}
		d.explainBy(everywhere, p)
		for _, l := range slices.Backward(crossed) {
			if fault, lossy := d.lossy[l]; lossy {
				d.explainBy(fault, p)
			}
		}
	}
}

// onEveryNode is whether paths failed from several nodes, and cleared none.
func onEveryNode(all, failed []*path) bool {
	failing := sets.New(distinct(failed, source)...)
	others := keep(all, func(p *path) bool { return !failing.Has(p.From) })
	return failing.Len() > 1 && len(cleared(others, rate(failed))) == 0
}

// describe gives the cause of some failed paths, what is seen on them, and where to look.
type describe func(failed []*path) (cause, symptom, remedy string)

// blameEnds blames the nodes at either end for the paths that no fault of the network explains.
func (d *diagnosis) blameEnds(all []*path, describe describe) {
	d.explainByNetwork(all, func(p *path) []string { return []string{p.To} })
	blame := func(culprit report.Culprit, names []string, lead string, failed []*path) {
		cause, symptom, remedy := describe(failed)
		d.blame(culprit, names, cause, fmt.Sprintf("%s%s (%s)%s. %s", lead, symptom, sum(failed).Counts(),
			d.onlyAt(failed), remedy), failed)
	}
	crossing := keep(all, crossesNodes)
	from, to := groupBy(crossing, source), groupBy(crossing, destination)
	for _, node := range slices.Sorted(maps.Keys(to)) {
		failed := unexplained(to[node])
		clients := distinct(failed, source)
		others := keep(to[node], func(p *path) bool { return !slices.Contains(clients, p.From) })
		failsElsewhere := func(client string) bool {
			return len(cleared(from[client], rate(failed))) == 0 || len(distinct(unexplained(from[client]), destination)) > 1
		}
		if len(clients) > 1 && len(cleared(others, rate(failed))) == 0 && !slices.ContainsFunc(clients, failsElsewhere) {
			own := keep(unexplained(all), func(p *path) bool { return p.From == node && p.To == node })
			blame(report.NodeCulprit, []string{node}, "only where the pod is on this node, ", append(failed, own...))
		}
	}
	// A node needs no route to a pod of its own, so that clears nothing if all others fail.
	if onEveryNode(crossing, unexplained(crossing)) {
		names := distinct(unexplained(all), source)
		blame(report.UnknownCulprit, names, "on each of "+inWords(names)+", ", unexplained(all))
	}
	byNode := groupBy(unexplained(all), source)
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		failed := byNode[node]
		peers := distinct(failed, destination)
		// A node that reaches its other peers is no more to blame than the one that it does not reach.
		if len(peers) == 1 && peers[0] != node && len(cleared(sawAnyOf(from[node], failed), rate(failed))) > 0 &&
			len(cleared(keep(from[node], func(p *path) bool { return p.To == peers[0] }), rate(failed))) == 0 {
			blame(report.PairCulprit, slices.Sorted(slices.Values([]string{node, peers[0]})),
				"only from "+node+" to "+peers[0]+", ", failed)
		} else {
			blame(report.NodeCulprit, []string{node}, "", failed)
		}
	}
}

// lookAtProxy names what routes Services: on one node, or on each of several.
func lookAtProxy(failed []*path) string {
	if len(distinct(failed, source)) > 1 {
		return "Look at kube-proxy, or the CNI agent that replaces it, and at the control plane that they all watch."
	}
	return "Look at kube-proxy on this node, or the CNI agent that replaces it: it may be stale, frozen or missing."
}

func (d *diagnosis) blameServices() {
	all := d.byKind[report.ServicePath]
	d.blameEnds(all, func(failed []*path) (cause, symptom, remedy string) {
		flows := share(failed) + " of their " +
			inWords(distinct(failed, func(p *path) string { return strings.ToUpper(p.Variant) })) + " flows"
		worksAcross := slices.ContainsFunc(all, func(p *path) bool {
			return p.From == failed[0].From && crossesNodes(p) && isPassed(p)
		})
		const lead = "pods reach other pods directly, but "
		switch total := sum(failed); {
		case 2*total.Wrong > total.Bad():
			return serviceStale, lead + "a Service goes on sending " + flows + " to a pod that is no longer ready",
				lookAtProxy(failed)
		case worksAcross && !slices.ContainsFunc(failed, crossesNodes):
			return serviceSameNode, "its pods can use a Service whose pod is on another node, but " + flows +
					" fail when the pod is on this one",
				"Look at br_netfilter, the net.bridge.bridge-nf-call-iptables sysctl and hairpin settings."
		}
		return serviceLoss, lead + flows + " to a new Service fail", lookAtProxy(failed)
	})
}

// explainByServices blames a node's broken Service routing for what else it sends through a Service.
func (d *diagnosis) explainByServices(paths []*path) {
	broken := groupBy(keep(d.byKind[report.ServicePath], func(p *path) bool { return p.fault >= 0 }), ends)
	for _, p := range unexplained(paths) {
		if same := broken[ends(p)]; len(same) > 0 {
			d.explainBy(same[0].fault, p)
		}
	}
}

// blameNodeTraffic is about what a node sends from its own network, as a pod with hostNetwork does.
func (d *diagnosis) blameNodeTraffic() {
	direct, viaService := d.byKind[report.NodePodPath], d.byKind[report.NodeServicePath]
	for _, p := range unexplained(slices.Concat(direct, viaService)) {
		if !crossesNodes(p) { // The kubelet's probes take the same route.
			p.fault = d.probeFault(p.From)
		}
	}
	d.blameEnds(direct, func(failed []*path) (cause, symptom, remedy string) {
		return nodeToPod, "pods reach other pods, but " + share(failed) + " of the connections from a node's own " +
			"network to a pod fail", "Look at the node's routes, the CNI's tunnel and the host firewall."
	})
	d.explainByServices(viaService)
	d.blameEnds(viaService, func(failed []*path) (cause, symptom, remedy string) {
		where := ""
		if !slices.ContainsFunc(failed, func(p *path) bool { return !crossesNodes(p) }) {
			where = " whose pod is on another node"
		}
		return nodeToService, "the node reaches a pod directly, and pods can use its Service, but " + share(failed) +
				" of the connections from the node's own network to a Service" + where + " fail",
			"Look at kube-proxy's masquerading, and at checksum offload on the CNI's tunnel."
	})
}

func (d *diagnosis) blameCutConnections() {
	all := d.byKind[report.ConnectionPath]
	d.explainByServices(all)
	d.explainByNetwork(all, func(p *path) []string { return []string{p.To} })
	if cut := unexplained(all); len(cut) == 1 && len(all) > 1 {
		cut[0].outcome = report.Skipped
		d.note("One open connection of %d, from %s to a Service, broke. That is too few to be a fault.", len(all),
			cut[0].From)
	}
	d.blameEnds(all, func([]*path) (cause, symptom, remedy string) {
		return connectionCut, "open connections through a Service are cut when their pod stops being ready",
			"Look at what removes conntrack entries or sockets when an endpoint changes: kube-proxy, or the CNI agent."
	})
}
