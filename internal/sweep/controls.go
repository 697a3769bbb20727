package sweep

import (
	"fmt"
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// gotThrough is whether any try of the paths reached the other end. An error that a name server returns counts too.
func gotThrough(paths []*path) bool {
	return slices.ContainsFunc(paths, func(p *path) bool {
		return p.Lost+p.Refused < p.Tries || p.Detail == "SERVFAIL"
	})
}

// passesNowhere is whether some of the paths failed, and none of their tries got through.
func passesNowhere(paths []*path) bool { return len(unexplained(paths)) > 0 && !gotThrough(paths) }

// setAside gives the paths that failed another outcome.
func setAside(paths []*path, outcome report.Outcome, why string) {
	for _, p := range unexplained(paths) {
		p.outcome, p.Doubt = outcome, why
	}
}

// requireControls keeps a path from failing unless some other try shows that such traffic is allowed at all.
// A policy or a mesh treats all of the sweep's pods alike, also two on one node, and a fault seldom does.
func (d *diagnosis) requireControls() {
	links := groupBy(d.byKind[report.PodPath], variantOf)
	blocked := func(variant string) bool { return passesNowhere(links[variant]) }
	over := func(protocol string) []*path {
		return keep(d.paths, func(p *path) bool {
			return p.Kind != report.ProbePath && p.Kind != report.FailingProbePath && strings.HasPrefix(p.Variant, protocol)
		})
	}

	if blocked(tcpVariant) {
		why := "no direct TCP traffic passes between any two of the run's pods. " + d.TrafficAdvice
		setAside(over(tcpVariant), report.Inconclusive, why)
	}
	if blocked(udpVariant) {
		// A policy may well allow only the port that the pods declare.
		outcome := report.Inconclusive
		if d.measured.Policed {
			outcome = report.Skipped
		}
		setAside(over(udpVariant), outcome, "no UDP passes between any two of the run's pods. "+d.TrafficAdvice)
	}
	for _, variant := range distinct(d.byKind[report.PodPath], variantOf) {
		if port, isPort := strings.CutPrefix(variant, portPrefix); isPort && blocked(variant) {
			why := fmt.Sprintf("port %s is closed between any two of the run's pods, even on one node, as by a policy", port)
			setAside(links[variant], report.Skipped, why)
			d.note("Not judged: %s.", why)
		}
	}

	// A policy may name only the addresses of one family.
	isSecond := func(p *path) bool { return isSecondFamily(p.Variant) }
	if blocked(tcpSecondFamily) {
		const why = "no TCP traffic of the second IP family passes between any two of the run's pods, even on one node"
		setAside(keep(d.paths, isSecond), report.Skipped, why)
		d.note("Not judged: %s.", why)
	}

	nodesKeptOut := passesNowhere(keep(d.byKind[report.NodePodPath], crossesNodes))
	d.requireDNSControl(d.measured.Policed || blocked(tcpVariant) || nodesKeptOut)

	// A node need not be allowed to reach pods, and only one that does is expected to reach them through a Service.
	for _, crossing := range []bool{true, false} {
		direct := keep(d.byKind[report.NodePodPath], func(p *path) bool { return crossesNodes(p) == crossing })
		if passesNowhere(direct) {
			const why = "no node reaches those pods from its own network, as under a network policy"
			setAside(direct, report.Skipped, why)
			if crossing {
				d.note("Not judged: traffic from nodes to the pods and Services of other nodes, because %s.", why)
			}
		}
	}
	directly := groupBy(d.byKind[report.NodePodPath], ends)
	for _, p := range unexplained(d.byKind[report.NodeServicePath]) {
		if !slices.ContainsFunc(directly[ends(p)], isPassed) {
			p.outcome, p.Doubt = report.Skipped, "the node does not reach the Service's pod directly either"
		}
	}
}

// requireDNSControl decides what it means if no pod gets any reply from DNS. A policy on the pods does not bind their
// nodes. So DNS is down if the nodes get no reply either, though they reach other Services and no policy is in sight.
func (d *diagnosis) requireDNSControl(policyInSight bool) {
	dns := slices.Concat(d.byKind[report.DNSPath], d.byKind[report.ReplicaPath])
	ofNodes := keep(dns, func(p *path) bool { return p.Variant == fromNode })
	ofPods := keep(dns, func(p *path) bool { return p.Variant != fromNode })
	if passesNowhere(ofPods) {
		if !policyInSight && passesNowhere(ofNodes) && slices.ContainsFunc(d.byKind[report.NodeServicePath], isPassed) {
			return
		}
		setAside(ofPods, report.Inconclusive, "none of the run's pods gets a reply from cluster DNS. "+d.DNSAdvice)
	}
	for _, p := range ofNodes {
		p.outcome, p.Doubt = report.Skipped, "a node need not be able to ask cluster DNS"
	}
}

func ends(p *path) string      { return p.From + " " + p.To }
func isPassed(p *path) bool    { return p.outcome == report.Passed }
func isExec(p *path) bool      { return p.Variant == string(wire.Exec) }
func variantOf(p *path) string { return p.Variant }

func crossesNodes(p *path) bool { return p.From != p.To }
