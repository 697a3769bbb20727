package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// checks are the columns of the node table.
var checks = []string{
	string(wire.Exec), string(wire.HTTP), string(wire.TCP), string(wire.GRPC),
	string(report.PodPath), string(report.ServicePath), string(report.DNSPath),
}

// statusCheck is the last column. It stands for the delays, and has no paths.
const statusCheck = "status"

// checkOf returns the column that a path counts for.
func checkOf(p *path) string {
	switch p.Kind {
	case report.ProbePath, report.FailingProbePath:
		handler, _, _ := strings.Cut(p.Variant, "-")
		return handler
	case report.NodePodPath:
		if !crossesNodes(p) {
			return string(wire.TCP) // The kubelet's probes take the same route.
		}
		return string(report.PodPath)
	case report.NodeServicePath, report.ConnectionPath:
		return string(report.ServicePath)
	case report.ReplicaPath:
		return string(report.DNSPath)
	}
	return string(p.Kind)
}

func (d *diagnosis) verdicts() map[string]report.NodeResult {
	own := groupBy(d.paths, source)
	for _, p := range keep(d.paths, crossesNodes) {
		if own[p.To] != nil && (p.Kind == report.PodPath || p.fault >= 0 && slices.Contains(d.Faults[p.fault].Names, p.To)) {
			own[p.To] = append(own[p.To], p)
		}
	}
	named := map[string][]report.Fault{}
	for _, fault := range d.Faults {
		for _, name := range fault.Names {
			named[name] = append(named[name], fault)
		}
	}
	delays := map[string][]report.Delay{}
	for _, delay := range d.measured.Delays {
		delays[delay.Node] = append(delays[delay.Node], delay)
	}
	verdicts := map[string]report.NodeResult{}
	for node, paths := range own {
		result, byCheck := report.NodeResult{Name: node}, groupBy(paths, checkOf)
		for _, name := range checks {
			result.Checks = append(result.Checks, d.check(node, name, byCheck[name]))
		}
		result.Outcome, result.Diagnosis = verdict(node, result.Checks, named[node])
		if len(delays) > 0 {
			result.Checks = append(result.Checks, checkDelays(delays[node], named[node]))
		}
		verdicts[node] = result
	}
	return verdicts
}

func checkDelays(delays []report.Delay, faults []report.Fault) report.NodeCheck {
	var parts []string
	for _, delay := range delays {
		parts = append(parts, fmt.Sprintf("%s %.1f s", strings.ReplaceAll(string(delay.Step), "-", " "), delay.Seconds))
	}
	check := report.NodeCheck{Name: statusCheck, Outcome: report.Passed, Detail: strings.Join(parts, ", ")}
	if slices.ContainsFunc(faults, func(f report.Fault) bool { return f.Cause == statusSlow }) {
		check.Outcome = report.Failed
	} else if !slices.ContainsFunc(delays, func(delay report.Delay) bool { return delay.Step == report.ProbeToStatus }) {
		check.Outcome, check.Detail = report.Skipped, "no status was seen to follow a probe undisturbed"
	}
	return check
}

// isAboutOtherEnd is whether a path that could not be judged leaves nothing open about this node: the other end was
// given up, or the path lost nothing to speak of and the same traffic passed with another peer.
func (d *diagnosis) isAboutOtherEnd(node string, p *path, passed []*path) bool {
	other := p.To
	if other == node {
		other = p.From
	}
	for _, replica := range d.measured.Replicas {
		if replica.Name == other {
			other = replica.Node
		}
	}
	if p.To == "" || other == node || len(passed) == 0 {
		return false
	}
	if d.Untested[other] || p.Bad() >= report.FaultyTries {
		return d.Untested[other]
	}
	return p.Kind != report.ReplicaPath && slices.ContainsFunc(passed, func(q *path) bool {
		return (q.Kind == p.Kind && q.Variant == p.Variant || p.Kind == report.ConnectionPath) &&
			(q.From == node) == (p.From == node)
	})
}

// check leaves out what failed through no fault of the node's, and what is left open about another node.
func (d *diagnosis) check(node, name string, paths []*path) report.NodeCheck {
	with := func(outcome report.Outcome) []*path {
		return keep(paths, func(p *path) bool { return p.outcome == outcome })
	}
	failed, passed := with(report.Failed), with(report.Passed)
	own := keep(failed, func(p *path) bool { return slices.Contains(d.Faults[p.fault].Names, node) })
	open := keep(with(report.Inconclusive), func(p *path) bool { return !d.isAboutOtherEnd(node, p, passed) })
	// A probe that must fail, or an open connection, has one try and rules out no rate of loss.
	counted := keep(passed, func(p *path) bool {
		return p.Kind != report.FailingProbePath && p.Kind != report.ConnectionPath
	})
	needsEndpoints := name == string(report.ServicePath) || name == string(report.DNSPath)
	result := func(outcome report.Outcome, detail string) report.NodeCheck {
		return report.NodeCheck{Name: name, Outcome: outcome, Detail: detail}
	}
	switch {
	case d.measured.Refused[name] != "":
		return result(report.Skipped, "a policy forbids such probes")
	case len(own) > 0:
		total := sum(own)
		return result(report.Failed, strings.TrimSuffix(total.Counts()+": "+total.Detail, ": "))
	case needsEndpoints && len(d.byKind[report.EndpointsPath]) > 0:
		return result(report.Skipped, "it needs the control plane")
	case len(open) > 0:
		return result(report.Inconclusive, cmp.Or(open[0].Doubt, "it was not tried"))
	case len(counted) > 0 && (len(failed) == 0 || name != string(report.DNSPath)):
		weakest := slices.MaxFunc(counted, func(a, b *path) int { return cmp.Or(b.Tries-a.Tries, a.Bad()-b.Bad()) })
		total := sum(counted)
		return result(report.Passed, fmt.Sprintf("%s, with a delay of at most %.0f ms; that rules out a steady loss "+
			"above %.0f%% on any path", total.Counts(), total.MaxMillis, 100*weakest.RulesOut()))
	case len(failed) > 0:
		return result(report.Skipped, "it fails because of "+d.Faults[failed[0].fault].Subject())
	}
	return result(report.Inconclusive, "the sweep did not get that far")
}

func verdict(node string, checks []report.NodeCheck, faults []report.Fault) (report.Outcome, string) {
	var causes []string
	for _, fault := range faults {
		switch fault.Culprit {
		case report.NodeCulprit:
			causes = append(causes, fault.Text)
		case report.PairCulprit:
			causes = append(causes, "with "+keep(fault.Names, func(name string) bool { return name != node })[0]+", "+fault.Text)
		}
	}
	names := map[report.Outcome][]string{}
	for _, check := range checks {
		names[check.Outcome] = append(names[check.Outcome], check.Name)
	}
	firstDetail := func(outcome report.Outcome) string {
		return checks[slices.IndexFunc(checks, func(check report.NodeCheck) bool { return check.Outcome == outcome })].Detail
	}
	switch {
	case len(causes) > 0:
		return report.Failed, strings.Join(causes, " Also, ")
	case len(names[report.Failed]) > 0:
		return report.Inconclusive, inWords(names[report.Failed]) +
			" traffic fails here as on other nodes, and the evidence does not show whose fault that is."
	case len(names[report.Inconclusive]) > 0:
		return report.Inconclusive, fmt.Sprintf("%s could not be checked: %s.", inWords(names[report.Inconclusive]),
			firstDetail(report.Inconclusive))
	case len(names[report.Skipped]) > 0:
		return report.Passed, fmt.Sprintf("nothing is wrong with this node, but %s could not be checked: %s.",
			inWords(names[report.Skipped]), firstDetail(report.Skipped))
	}
	return report.Passed, "probes, pod traffic, Service routing and DNS all work."
}
