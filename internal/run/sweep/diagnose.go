package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"probe-conformance/internal/report"
)

// diagnose gives each node its verdict, and explains it in the light of the others'.
func diagnose(all []observation, policed bool) []report.NodeResult {
	worksSomewhere := map[check]bool{}
	for _, o := range all {
		for c, f := range o.findings {
			worksSomewhere[c] = worksSomewhere[c] || f.outcome == report.Passed
		}
	}
	results := make([]report.NodeResult, 0, len(all))
	for _, o := range all {
		d := diagnosis{findings: map[check]finding{}, worksSomewhere: worksSomewhere, alone: len(all) == 1}
		maps.Copy(d.findings, o.findings)
		for _, c := range allChecks {
			f := d.findings[c]
			switch {
			case !f.decided():
				d.findings[c] = unknown("the sweep did not get that far")
			case policed && !worksSomewhere[c] && (f.symptom == noLinkWorks || f.symptom == unanswered):
				d.findings[c] = unknown("the namespace's network policies may forbid it (%s); allow the run's pods to reach each other and DNS", f.detail)
			}
		}
		results = append(results, d.result(o))
	}
	slices.SortFunc(results, func(a, b report.NodeResult) int { return strings.Compare(a.Name, b.Name) })
	return results
}

// diagnosis is one node's findings among those of the others.
type diagnosis struct {
	findings       map[check]finding
	worksSomewhere map[check]bool
	alone          bool
}

func (d diagnosis) result(o observation) report.NodeResult {
	result := report.NodeResult{Name: o.node, Outcome: report.Inconclusive}
	if o.obstacle != nil {
		result.Diagnosis = "not tested: " + o.obstacle.Error() + "."
		if errors.Is(o.obstacle, context.Canceled) {
			result.Diagnosis = "not tested: the run was interrupted."
		}
		return result
	}
	for _, c := range allChecks {
		result.Checks = append(result.Checks, report.NodeCheck{Name: string(c), Outcome: d.findings[c].outcome, Detail: d.findings[c].detail})
	}
	causes := slices.DeleteFunc([]string{d.networkProbes(), d.execProbes(), d.podTraffic(), d.routing(), d.names()}, func(s string) bool { return s == "" })
	unjudged := d.with(report.Inconclusive, allChecks)
	switch {
	case len(causes) > 0:
		result.Outcome, result.Diagnosis = report.Failed, strings.Join(causes, " Also, ")
	case len(unjudged) > 0:
		result.Diagnosis = fmt.Sprintf("%s could not be checked: %s.", inWords(unjudged), d.findings[unjudged[0]].detail)
	default:
		result.Outcome, result.Diagnosis = report.Passed, "probes, pod traffic, Service routing and DNS all work."
	}
	return result
}

func (d diagnosis) with(outcome report.Outcome, among []check) []check {
	return slices.DeleteFunc(slices.Clone(among), func(c check) bool { return d.findings[c].outcome != outcome })
}

func (d diagnosis) passes(c check) bool { return d.findings[c].outcome == report.Passed }

func (d diagnosis) networkProbes() string {
	broken := d.with(report.Failed, networkProbes)
	if len(broken) == 0 {
		return ""
	}
	first := d.findings[broken[0]].symptom
	switch {
	case first == passesUnprobed:
		return fmt.Sprintf("its %s probes pass without ever reaching the container: something else answers them, or they were removed. Look at the service mesh and at admission webhooks.", inWords(broken))
	case first == answersRejected:
		return fmt.Sprintf("its %s probes reach the container and are answered, but the kubelet counts them as failed. Look at the service mesh, or any other proxy on the way.", inWords(broken))
	case len(d.with(report.Passed, networkProbes)) > 0:
		return fmt.Sprintf("its %s probes never arrive, though %s probes do: something blocks or diverts only those. Look at per-port firewall rules, the service mesh and admission webhooks.",
			inWords(broken), inWords(d.with(report.Passed, networkProbes)))
	}
	var controls []string
	if d.passes(execProbe) {
		controls = append(controls, "exec probes pass")
	}
	if d.passes(podToPod) && !d.alone {
		controls = append(controls, "other nodes reach its pods")
	}
	lead := ""
	if len(controls) > 0 {
		lead = strings.Join(controls, " and ") + ", but "
	}
	if first == probesTimeOut {
		return lead + "its kubelet's network probes time out: traffic from the node to its own pods is being dropped. Look at the CNI, the host firewall or security groups."
	}
	return lead + "its kubelet's network probes never arrive: traffic from the node to its own pods is being rejected or misrouted. Look at the CNI, the host firewall or the node's routes."
}

func (d diagnosis) execProbes() string {
	switch f := d.findings[execProbe]; {
	case f.outcome != report.Failed:
		return ""
	case f.symptom == passesUnprobed:
		return "its exec probes pass without ever running: they were removed or replaced. Look at admission webhooks."
	}
	return "its exec probes fail, though the container is alive: the kubelet cannot run commands in containers. Look at the container runtime, and at security agents that block exec."
}

func (d diagnosis) podTraffic() string {
	const remedy = " Look at the CNI, the routes and tunnels between nodes, network policies or security groups."
	switch f := d.findings[podToPod]; f.symptom {
	case cutOff:
		return "its pods can neither reach pods on other nodes nor be reached by them: pod-to-pod traffic is broken on this node." + remedy
	case cannotSend:
		return "its pods cannot reach pods on other nodes: outgoing pod-to-pod traffic is broken on this node." + remedy
	case cannotReceive:
		return "pods on other nodes cannot reach its pods: incoming pod-to-pod traffic is broken on this node." + remedy
	case someUnreachable:
		return "pod-to-pod traffic is broken between this node and some others, and either end may be at fault." + remedy
	case noLinkWorks:
		return "pod-to-pod traffic failed wherever it was tried, so the fault may not be this node's." + remedy
	default:
		return ""
	}
}

func (d diagnosis) routing() string {
	f := d.findings[service]
	if f.outcome != report.Failed {
		return ""
	}
	seen := map[symptom]string{
		unanswered: "a new Service leads nowhere",
		stale:      "a Service goes on sending them to a pod that is no longer ready",
		erratic:    "only some of their connections to a Service reach the ready pod",
	}[f.symptom]
	return "its pods reach other pods directly, but " + seen + ": kube-proxy on this node is stale, frozen or missing. Look at kube-proxy, or the CNI agent that replaces it." + d.everywhere(service)
}

func (d diagnosis) names() string {
	switch f := d.findings[dns]; {
	case f.outcome != report.Failed:
		return ""
	case f.symptom == unanswered && d.findings[service].outcome == report.Failed:
		return "its pods get no answer from cluster DNS, which is itself behind a Service."
	case f.symptom == unanswered:
		return "its pods get no answer from cluster DNS. Look at CoreDNS, any node-local DNS cache, and whatever filters port 53." + d.everywhere(dns)
	}
	return "DNS does not follow readiness, even after the 30 s for which it may be cached: its pods get stale DNS answers. Look at the TTL and cache settings of CoreDNS and of any node-local DNS cache." + d.everywhere(dns)
}

func (d diagnosis) everywhere(c check) string {
	if d.worksSomewhere[c] || d.alone {
		return ""
	}
	return " No node passed this check, so the cause is likely the whole cluster's."
}

func inWords(checks []check) string {
	words := make([]string, len(checks))
	for i, c := range checks {
		words[i] = string(c)
	}
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " and " + words[last]
}
