package sweep

import (
	"errors"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/report"
)

type faults = map[check]finding

func observed(node string, changes faults) observation {
	o := observation{node: node, findings: faults{}}
	for _, c := range allChecks {
		o.findings[c] = passed()
	}
	maps.Copy(o.findings, changes)
	return o
}

func TestDiagnosisNamesOneCause(t *testing.T) {
	fails := func(s symptom) finding { return failed(s, "evidence") }
	for name, c := range map[string]struct {
		faults      faults
		outcome     report.Outcome
		says, omits string
	}{
		"healthy": {nil, report.Passed, "all work", "Look"},
		"blackhole": {
			faults{httpProbe: fails(probesTimeOut), tcpProbe: fails(probesTimeOut), grpcProbe: fails(probesTimeOut)}, report.Failed,
			"exec probes pass and other nodes reach its pods, but its kubelet's network probes time out", "kube-proxy",
		},
		"one port":      {faults{grpcProbe: fails(probesTimeOut)}, report.Failed, "grpc probes never arrive, though http and tcp probes do", "exec"},
		"a lying proxy": {faults{tcpProbe: fails(passesUnprobed)}, report.Failed, "tcp probes pass without ever reaching", "firewall"},
		"exec blocked":  {faults{execProbe: fails(probesDoNotArrive)}, report.Failed, "container runtime", "CNI"},
		"cut off": {
			faults{podToPod: fails(cutOff), service: unknown("needs it"), dns: unknown("needs it")}, report.Failed, "pod-to-pod traffic is broken on this node", "kube-proxy",
		},
		"frozen kube-proxy": {faults{service: fails(unanswered)}, report.Failed, "kube-proxy on this node is stale", "DNS"},
		"no kube-proxy":     {faults{service: fails(unanswered), dns: fails(unanswered)}, report.Failed, "itself behind a Service", "CoreDNS"},
		"stale DNS":         {faults{dns: fails(stale)}, report.Failed, "stale DNS answers", "kube-proxy"},
		"starved":           {faults{execProbe: unknown("too busy")}, report.Inconclusive, "exec could not be checked: too busy", "Look"},
		"cut short":         {faults{dns: {}}, report.Inconclusive, "dns could not be checked", "Look"},
	} {
		results := diagnose([]observation{observed("b", c.faults), observed("a", nil)}, true)
		if got := results[1]; got.Outcome != c.outcome || !strings.Contains(got.Diagnosis, c.says) || strings.Contains(got.Diagnosis, c.omits) {
			t.Errorf("%s: got %s: %s", name, got.Outcome, got.Diagnosis)
		}
		if results[0].Outcome != report.Passed {
			t.Errorf("%s: the healthy node is %s", name, results[0].Outcome)
		}
	}
}

func TestAFaultOnEveryNode(t *testing.T) {
	everywhere := func(f faults) []observation { return []observation{observed("a", f), observed("b", f)} }
	silentDNS := everywhere(faults{dns: failed(unanswered, "timed out")})
	if got := diagnose(silentDNS, false)[0]; got.Outcome != report.Failed || !strings.Contains(got.Diagnosis, "whole cluster") {
		t.Errorf("without policies: %+v", got)
	}
	if got := diagnose(silentDNS, true)[0]; got.Outcome != report.Inconclusive || !strings.Contains(got.Diagnosis, "network policies") {
		t.Errorf("with policies: %+v", got)
	}
	if got := diagnose(everywhere(faults{dns: failed(stale, "old")}), true)[0]; got.Outcome != report.Failed {
		t.Errorf("no policy explains a stale answer: %+v", got)
	}
}

func TestANodeWithoutAPodIsUntested(t *testing.T) {
	stuck := observation{node: "a", obstacle: errors.New("no image")}
	if got := diagnose([]observation{stuck}, false)[0]; got.Outcome != report.Inconclusive || ProbesWork(got) {
		t.Errorf("got %+v", got)
	}
	if commonObstacle([]observation{stuck}) == nil || commonObstacle([]observation{stuck, observed("b", nil)}) != nil {
		t.Error("an obstacle is the run's only if every node has one")
	}
}

func TestObstacle(t *testing.T) {
	waiting := func(reason string) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}}
	}
	unscheduled := corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}}
	for _, c := range []struct {
		status  corev1.PodStatus
		events  []string
		overdue bool
		want    string
	}{
		{waiting("ErrImagePull"), nil, false, "image push"},
		{waiting("CrashLoopBackOff"), nil, false, "architecture"},
		{corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfpods"}, nil, false, "OutOfpods"},
		{unscheduled, nil, false, ""},
		{unscheduled, nil, true, "cannot be scheduled"},
		{waiting("ContainerCreating"), []string{"Pulling"}, true, "not arriving"},
		{waiting("ContainerCreating"), []string{"FailedCreatePodSandBox"}, true, "CNI"},
		{waiting("ContainerCreating"), []string{"FailedCreatePodSandBox", "Pulling", "Pulled"}, true, ""},
	} {
		var events []corev1.Event
		for _, reason := range c.events {
			events = append(events, corev1.Event{Reason: reason, Message: "text"})
		}
		err := obstacle(&corev1.Pod{Status: c.status}, events, c.overdue)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
