package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"probe-conformance/internal/report"
)

// route describes a kind of path that has variations, and gives the cause for a loss that no dimension explains.
type route struct {
	kind         report.PathKind
	words, cause string
}

var routes = []route{
	{report.NodePodPath, "from the node's own network to a pod", nodeToPod},
	{report.ServicePath, "from its pods to a Service", serviceLoss},
	{report.NodeServicePath, "from the node's own network to a Service", nodeToService},
}

// dimension is the one way in which a variation differs from the plainest traffic on its route.
type dimension struct {
	// has is whether a variant belongs to it.
	has                  func(variant string) bool
	cause, words, remedy string
}

func prefixed(prefix string) func(string) bool {
	return func(variant string) bool { return strings.HasPrefix(variant, prefix) }
}

func isPlainUDP(variant string) bool { return variant == udpVariant || variant == udpToMainPod }

// dimensions has the addresses and plain UDP first, since other variations are compared with those.
var dimensions = []dimension{
	{prefixed(otherPodPrefix), someAddresses, "at", "the node's routes and address ranges, and the CNI"},
	{isPlainUDP, udpLoss, "over UDP", "the host firewall"},
	{isSecondFamily, secondFamily, "over the second IP family", "kube-proxy, and the routes and firewall of that family"},
	{prefixed(tcpNodePort), nodePortLoss, "by a node port", "the host firewall, and kube-proxy's nodePortAddresses"},
	{prefixed(portPrefix), portBlocked, "on port", "the firewall and the security groups"},
	{prefixed(otherAskerPrefix), someAddresses, "from", "the node's masquerading and firewall, and the CNI"},
	{isLarge, packetSize, "in large packets", "the MTU of the node's interfaces, the CNI and any tunnel"},
}

// blameVariations names the dimension in which failed paths differ from the plainest ones on their route. It comes
// after those, since any fault of the network or of either end explains a variation too.
func (d *diagnosis) blameVariations() {
	outcomes := map[pathKey]*path{}
	for _, p := range d.paths {
		outcomes[keyOf(p.Path)] = p
	}
	plainOf := func(p *path) *path {
		for _, variant := range plainVariants(p.Variant) {
			if plain := outcomes[pathKey{p.Kind, p.From, p.To, variant}]; plain != nil && plain.outcome.Judged() {
				return plain
			}
		}
		return nil
	}
	for _, r := range routes {
		for _, dim := range dimensions {
			all := keep(d.variations, func(p *path) bool { return p.Kind == r.kind && dim.has(p.Variant) })
			for _, p := range unexplained(all) {
				if plain := plainOf(p); plain == nil {
					p.outcome, p.Doubt = report.Skipped, "plain traffic on this route was not judged"
				} else if d.explainBy(plain.fault, p); p.fault < 0 {
					d.explainByEnds(p)
				}
			}
			d.setAsideForbidden(all, r, dim)
			d.blameEnds(all, func(failed []*path) (cause, symptom, remedy string) {
				var plain []*path
				for _, p := range failed {
					plain = append(plain, plainOf(p))
				}
				symptom = fmt.Sprintf("%s of the traffic %s fails %s", share(failed), r.words, dim.describe(failed))
				// Large tries take more packets, so any loss hits them harder.
				if sum(plain).Bad() > 0 && rate(failed) < 0.9 || len(sawAnyOf(plain, failed)) == 0 {
					return r.cause, symptom + ", and other traffic may too", "Look at the CNI, kube-proxy and the host firewall."
				}
				return dim.cause, symptom + ", where other traffic works", "Look at " + dim.remedy + "."
			})
		}
	}
}

// plainVariants returns what a variation is compared with: the first of these that was judged on its route. Sizes and
// ports go to a node's main pod where they can, so they are compared with plain traffic to that pod.
func plainVariants(variant string) []string {
	switch {
	case variant == udpSecondFamily:
		return []string{udpVariant}
	case variant == udpLarge:
		return []string{udpToMainPod, udpVariant}
	case variant == tcpLarge, variant == udpToMainPod, strings.HasPrefix(variant, portPrefix):
		return []string{tcpToMainPod, tcpVariant}
	}
	return []string{tcpVariant}
}

// describe adds the ports or the addresses at which the paths failed.
func (dim dimension) describe(failed []*path) string {
	var which []string
	switch dim.cause {
	case portBlocked:
		which = distinct(failed, func(p *path) string { return strings.TrimPrefix(p.Variant, portPrefix) })
	case someAddresses:
		which = distinct(failed, func(p *path) string { return cmp.Or(p.Address, p.Source) })
	}
	return strings.TrimSpace(dim.words + " " + inWords(which))
}

// explainByEnds assigns a path to the first fault that names either of its ends, or of a pair both.
func (d *diagnosis) explainByEnds(p *path) {
	for i, f := range slices.Backward(d.Faults) {
		from, to := slices.Contains(f.Names, p.From), slices.Contains(f.Names, p.To)
		if from && to || (from || to) && f.Culprit != report.PairCulprit {
			d.explainBy(i, p)
		}
	}
}

// setAsideForbidden skips a variation that passes nowhere, within nodes or between them, since a policy may forbid it.
// No policy depends on the size.
func (d *diagnosis) setAsideForbidden(all []*path, r route, dim dimension) {
	groups := groupBy(all, func(p *path) string { return fmt.Sprint(p.Variant, crossesNodes(p)) })
	var skipped []*path
	for _, p := range unexplained(all) {
		if dim.cause != packetSize && !gotThrough(groups[fmt.Sprint(p.Variant, crossesNodes(p))]) {
			p.outcome, p.Doubt = report.Skipped, "it passes nowhere, as under a network policy"
			skipped = append(skipped, p)
		}
	}
	if len(skipped) > 0 {
		d.note("Not judged: traffic %s %s that passes on no node, as under a network policy.",
			strings.Replace(r.words, "its ", "", 1), dim.describe(skipped))
	}
}
