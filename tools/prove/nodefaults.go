package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/tools/prove/faults"
)

// gateCluster is the cluster that the gate is tried on: three ordinary workers, and two replicas of DNS.
var gateCluster = Setup{Version: shared.Version, ForGate: true}

const (
	newFlows   = " -m conntrack --ctstate NEW"
	viaService = " -m conntrack --ctstate DNAT"
	// untested stands in for the cause of a node that the gate could not judge.
	untested = "untested"
)

// nodeFaults are faults of nodes and networks. The gate must name the culprit and the cause of each, and nothing else.
var nodeFaults = []Case{
	{
		Name: "some-probes-lost", Summary: "A node loses 40% of its probes", Issues: []string{"kubernetes/kubernetes#89898"},
		Fault:   faults.Drop("worker2", "OUTPUT -d $PODS -p tcp --syn"+faults.Some(0.4)),
		Culprit: "worker2", Symptom: "probe-loss", Says: `loses about (25|[345]\d)% of its network probes`,
	},
	{
		Name: "all-probes-lost", Summary: "A node's own TCP to its pods is dropped",
		Fault:   faults.Drop("worker", "OUTPUT -d $PODS -p tcp"),
		Culprit: "worker", Symptom: "probe-loss", Says: "loses all of its network probes",
	},
	{
		Name: "large-packets-lost", Summary: "A node drops incoming packets of 1,300 bytes or more",
		Issues:  []string{"projectcalico/calico#7651"},
		Fault:   faults.Drop("worker2", "FORWARD -i eth0 -m length --length 1300:65535"),
		Culprit: "worker2", Symptom: "mtu", Says: "packets over 1299 bytes do not reach this node",
	},
	{
		Name: "low-ports-closed", Summary: "Ports up to 1024 are closed to other nodes",
		Issues:  []string{"terraform-aws-modules/terraform-aws-eks#2621"},
		Fault:   faults.Drop("worker2", "FORWARD -i eth0 -d $PODS -p tcp --dport 1:1024"),
		Culprit: "worker2", Symptom: "port-blocked", Says: "port 80 is closed where 8080 is open",
	},
	{
		Name: "some-new-flows-lost", Summary: "A node loses 20% of new flows",
		Issues:  []string{"kubernetes/kubernetes#71261"},
		Fault:   faults.Drop("worker2", "FORWARD"+newFlows+faults.Some(0.2), "OUTPUT -d $PODS"+newFlows+faults.Some(0.2)),
		Culprit: "worker2", Symptom: "flow-loss", Says: "loses about (15|20|25)% of new flows",
	},
	{
		Name: "one-pair-lossy", Summary: "10% of new flows from one node to another are lost",
		Fault:   faults.Drop("worker2", "FORWARD -s $FIRST"+newFlows+faults.Some(0.1)),
		Culprit: "worker and worker2", Symptom: "flow-loss", Says: "from worker to worker2",
	},
	{
		Name: "one-kube-proxy-frozen", Summary: "kube-proxy is stopped on one node",
		Fault:   faults.Freeze("worker3", "kube-proxy"),
		Culprit: "worker3", Symptom: "service-loss", Says: "kube-proxy on this node",
	},
	{
		Name: "runtime-cannot-exec", Summary: "A node's runtime fails every exec",
		Issues: []string{"opencontainers/runc#5089"}, Fault: faults.BrokenExec("worker2"),
		Culprit: "worker2", Symptom: "exec-fails", Says: "container runtime",
	},
	{
		Name: "one-pool-differs", Summary: "A tainted node's kubelet ignores exec timeouts",
		Issues: []string{"kubernetes/kubernetes#94115"},
		Fault:  faults.OddPool{Node: "worker3", DisabledFeatureGate: execTimeoutGate}, MustFail: "exec/timeout-fails",
		Culprit: "exec/timeout-fails in the pool tainted pool=odd:NoSchedule", Symptom: "stayed-ready",
	},
	{
		Name: "outages", Summary: "Nothing reaches a node's pods for 4 s of every 14",
		Fault:   faults.DropAtTimes("worker2", "FORWARD -i eth0 -d $PODS", 4, 10),
		Culprit: "worker2", Symptom: "outage", Says: `lost all traffic .* from \d+ s to \d+ s`,
	},
	{
		Name: "new-pods-cut-off", Summary: "A node's new pods have no traffic for 10 s",
		Issues: []string{"projectcalico/calico#9706"}, Fault: faults.LateNetwork("worker2", 10),
		Culprit: "worker2", Symptom: "late-network", Says: "has no traffic for its first",
	},
	{
		Name: "some-addresses-cut-off", Summary: "One pod address in four cannot reach other nodes",
		Issues:  []string{"aws/amazon-vpc-cni-k8s#3375"},
		Fault:   faults.Drop("worker2", "FORWARD -t mangle -o eth0 -s ${PODS%/*}/255.255.255.3"),
		Culprit: "worker2", Symptom: "some-addresses", Says: "of the 4 pod addresses",
	},
	{
		Name: "same-node-service", Summary: "A Service fails when its pod is on the client's node",
		Issues:  []string{"kubernetes/kubernetes#38802"},
		Fault:   faults.Drop("worker3", "FORWARD -t mangle -s $PODS -d $PODS"+viaService),
		Culprit: "worker3", Symptom: "service-same-node", Says: "br_netfilter",
	},
	{
		Name: "node-to-service", Summary: "A node cannot use a Service whose pod is elsewhere",
		Issues: []string{"kubernetes/kubernetes#88986"},
		Fault: faults.Drop("worker2", "POSTROUTING -t mangle -o eth0 -d 10.244.0.0/16 -m addrtype --src-type LOCAL"+
			viaService),
		Culprit: "worker2", Symptom: "node-to-service", Says: "whose pod is on another node",
	},
	{
		// Nobody names the port to the gate. It is the one on which CoreDNS is probed.
		Name: "one-probe-port-closed", Summary: "A port that the cluster's pods are probed on is closed on one node",
		Fault:   faults.Drop("worker2", "OUTPUT -d $PODS -p tcp --dport 8181"),
		Culprit: "worker2", Symptom: "probe-port-blocked", Says: "probes of port 8181",
	},
	{
		Name: "one-kubelet-differs", Summary: "One kubelet of a pool ignores exec timeouts, and no label says so",
		Fault:   faults.OddPool{Node: "worker2", DisabledFeatureGate: execTimeoutGate, Untainted: true},
		Culprit: "worker2", Symptom: "exec-timeout-ignored", Says: "ExecProbeTimeout",
	},
	// What these three stop takes a while to catch up again, so they come last.
	{
		Name: "node-frozen", Summary: "A node stands still once the sweep's pods run", Fault: faults.FreezeNode("worker2"),
		Culprit: "worker2", Symptom: untested, Says: "not tested: it stopped answering",
	},
	{
		Name: "controllers-frozen", Summary: "kube-controller-manager is stopped",
		Fault:   faults.Freeze("control-plane", "kube-controller-manager"),
		Culprit: "the control plane", Symptom: "endpoints-stuck", Says: "kube-controller-manager",
	},
	{
		Name: "dns-replica-cut-off", Summary: "One of two CoreDNS replicas cannot reach the API server",
		Issues:  []string{"coredns/coredns#3587"},
		Fault:   faults.Drop("control-plane", "INPUT -s $DNS -p tcp --dport 6443", "FORWARD -s $DNS -p tcp --dport 6443"),
		Culprit: "DNS replica 1", Symptom: "dns-stale", Says: "it is stale",
	},
	{
		Name: "dns-unreachable", Summary: "No query reaches any CoreDNS replica",
		Fault:   faults.Drop("control-plane", "FORWARD -d $PODS -p udp --dport 53"),
		Culprit: "cluster DNS", Symptom: "dns-loss", Says: "all of the queries",
	},
}

// reportedFaults returns a result for each fault, untested node and failed spec that a run of the gate reported. Its ID
// is the culprit. Names are made the same on every cluster: a node loses the cluster's prefix, and a DNS replica is
// named by its position.
func reportedFaults(r *report.Report, cluster string) []report.Result {
	names := []string{cluster + "-", ""}
	for i, replica := range r.Sweep.Replicas {
		names = append(names, replica.Name, strconv.Itoa(i+1))
	}
	var results []report.Result
	add := func(culprit string, outcome report.Outcome, symptom, message string) {
		short := strings.NewReplacer(names...).Replace
		results = append(results, report.Result{
			ID: short(culprit), Level: report.Required, Outcome: outcome, Symptom: symptom, Message: short(message),
		})
	}
	for _, fault := range r.Sweep.Faults {
		add(fault.Subject(), report.Failed, fault.Cause, fault.Text)
	}
	for _, node := range r.NodesWith(report.Inconclusive) {
		add(node.Name, report.Inconclusive, untested, node.Diagnosis)
	}
	for _, result := range r.Results {
		for _, run := range result.Runs {
			if run.Outcome != report.Passed {
				add(result.ID+" in "+run.Group, run.Outcome, run.Symptom, run.Message)
			}
		}
	}
	return results
}

// judgeReportedFaults expects the gate to report nothing on the control, and only the injected fault otherwise.
func judgeReportedFaults(j Judgement) Judgement {
	c := j.Case
	describe := func(f Finding) string { return fmt.Sprintf("%s: %s (%s): %s", f.ID, f.Outcome, f.Symptom, f.Headline) }
	addProblem := func(verdict Verdict, f Finding, where string) {
		if f.Outcome == report.Inconclusive {
			verdict = Unjudged
		}
		if j.Problems = append(j.Problems, where+describe(f)); j.Verdict == "" || j.Verdict == Unjudged {
			j.Verdict = verdict
		}
	}
	for _, f := range j.Record.Control.Findings {
		addProblem(ControlFailed, f, "on the control, ")
	}
	for _, f := range j.Record.Subject.Findings {
		if f.ID == c.Culprit && f.Symptom == c.Symptom && regexp.MustCompile(c.Says).MatchString(f.Headline) {
			j.Catches = append(j.Catches, f)
		} else {
			addProblem(FalseAlarm, f, "")
		}
	}
	if len(j.Catches) == 0 && j.Verdict == "" {
		j.Verdict, j.Problems = Missed, []string{fmt.Sprintf("%s was not reported with the cause %s", c.Culprit, c.Symptom)}
	}
	j.Verdict = cmp.Or(j.Verdict, Caught)
	return j
}
