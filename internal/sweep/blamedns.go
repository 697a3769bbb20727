package sweep

import (
	"fmt"
	"maps"
	"slices"

	"probe-conformance/internal/report"
)

func (d *diagnosis) blameDNS() {
	direct, viaService := d.byKind[report.ReplicaPath], d.byKind[report.DNSPath]
	nodeOf := map[string]string{}
	for _, replica := range d.measured.Replicas {
		nodeOf[replica.Name] = replica.Node
	}
	d.explainByNetwork(direct, func(p *path) []string { return []string{nodeOf[p.To]} })
	hosts := slices.Compact(slices.Sorted(maps.Values(nodeOf)))
	d.explainByNetwork(viaService, func(*path) []string { return hosts })

	if !slices.ContainsFunc(direct, isPassed) && len(unexplained(viaService)) == 0 &&
		slices.ContainsFunc(viaService, isPassed) {
		// DNS works, and its replicas are not meant to be asked directly.
		for _, p := range unexplained(direct) {
			p.outcome = report.Skipped
		}
	}
	d.blameReplicas(direct, viaService, nodeOf)

	// The name server is itself behind a Service.
	for _, p := range unexplained(viaService) {
		if p.Wrong < report.FaultyTries {
			p.fault = slices.IndexFunc(d.Faults, func(f report.Fault) bool {
				return (f.Cause == serviceLoss || f.Cause == serviceStale || f.Cause == serviceSameNode) &&
					slices.Contains(f.Names, p.From)
			})
		}
	}
	failed := unexplained(slices.Concat(viaService, direct))
	if onEveryNode(viaService, failed) {
		cause, text := d.dnsSymptom(failed, len(direct) > 0 && len(unexplained(direct)) == 0)
		d.blame(report.DNSCulprit, nil, cause, "on every node, "+text, failed)
		return
	}
	byNode := groupBy(failed, source)
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		cause, text := d.dnsSymptom(byNode[node], len(direct) > 0 && len(unexplained(direct)) == 0)
		own := keep(viaService, func(p *path) bool { return p.From == node })
		from := "from its pods, "
		if cause == dnsLoss && len(outagesOf(byNode[node])) == 0 && len(cleared(own, rate(byNode[node]))) > 0 {
			from = "from " + inWords(distinct(byNode[node], func(p *path) string { return p.Source })) +
				", but not from its other pods, "
		}
		d.blame(report.NodeCulprit, []string{node}, cause, from+text, byNode[node])
	}
}

// blameReplicas blames a replica for what fails from all its clients, and for like failures through the name server.
func (d *diagnosis) blameReplicas(direct, viaService []*path, nodeOf map[string]string) {
	byReplica := groupBy(direct, destination)
	broken := keep(slices.Sorted(maps.Keys(byReplica)), func(name string) bool {
		failed := unexplained(byReplica[name])
		return len(failed) > 0 && len(cleared(byReplica[name], rate(failed))) == 0
	})
	if len(broken) > 1 && len(broken) == len(byReplica) {
		return // They have a cause in common.
	}
	for _, name := range broken {
		failed := unexplained(byReplica[name])
		total := sum(failed)
		stale := 2*total.Wrong > total.Bad()
		cause, text := dnsLoss, fmt.Sprintf("%s of the queries to it fail (%s)%s. Look at that pod, and at the network "+
			"of its node, %s.", share(failed), total.Counts(), d.onlyAt(failed), nodeOf[name])
		if stale {
			cause, text = dnsStale, fmt.Sprintf("it is stale: it gives wrong answers even for names that "+
				"no cache can hold (%s). "+
				"Look at its log, and at its connection to the API server.", total.Detail)
		}
		d.blame(report.ReplicaCulprit, []string{name}, cause, text,
			slices.Concat(failed, keep(unexplained(viaService), func(p *path) bool { return stale == (2*p.Wrong > p.Bad()) })))
	}
}

func (d *diagnosis) dnsSymptom(failed []*path, replicasFresh bool) (cause, text string) {
	switch total := sum(failed); {
	case 2*total.Wrong <= total.Bad():
		return dnsLoss, fmt.Sprintf("%s of the queries to cluster DNS fail (%s)%s. Look at CoreDNS, any node-local "+
			"DNS cache, and whatever filters port 53.", share(failed), total.Counts(), d.onlyAt(failed))
	case replicasFresh:
		return dnsCached, fmt.Sprintf("DNS answers stay stale for longer than the 30 s for which they may be "+
			"cached, though every replica knows better (%s). "+
			"Look at the TTL and cache settings of CoreDNS and of any node-local DNS cache.", total.Detail)
	default:
		return dnsStale, fmt.Sprintf("%s of the DNS answers are stale (%s). That fits replicas that have lost the "+
			"API server, and a cache that keeps answers too long.",
			share(failed), total.Detail)
	}
}
