package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/report"
	"probe-conformance/internal/run/sweep"
)

// nodeList sorts a cluster's nodes before any pod is made.
type nodeList struct {
	swept []corev1.Node
	// leftOut are left out, or cannot be tested.
	leftOut []report.NodeResult
}

func sortNodes(nodes []corev1.Node, p placement, respectTaints bool) nodeList {
	var r nodeList
	for _, node := range nodes {
		if outcome, why := exclusion(&node, p, respectTaints); why != "" {
			r.leftOut = append(r.leftOut, report.NodeResult{Name: node.Name, Outcome: outcome, Diagnosis: why + "."})
		} else {
			r.swept = append(r.swept, node)
		}
	}
	return r
}

// exclusion says why a node is not swept, if it is not: Skipped by design or by choice, else Inconclusive.
func exclusion(node *corev1.Node, p placement, respectTaints bool) (report.Outcome, string) {
	taints := untolerated(node, p.tolerations)
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	_, master := node.Labels["node-role.kubernetes.io/master"]
	poolTaint := slices.IndexFunc(taints, func(taint corev1.Taint) bool { return !setByKubernetes(taint) })
	switch os := node.Status.NodeInfo.OperatingSystem; {
	case !labels.SelectorFromSet(p.nodeSelector).Matches(labels.Set(node.Labels)):
		return report.Skipped, "left out: it does not match --node-selector"
	case os != "" && os != "linux":
		return report.Skipped, "left out: it runs " + os
	case node.Spec.Unschedulable:
		return report.Skipped, "left out: it is cordoned"
	case (controlPlane || master) && poolTaint >= 0:
		return report.Skipped, "left out: it is a tainted control-plane node"
	case respectTaints && poolTaint >= 0:
		return report.Skipped, "left out: it has the taint " + taints[poolTaint].ToString()
	}
	if why := whyNotReady(node); why != "" {
		return report.Inconclusive, "not tested: it is not Ready (" + why + "); look at its kubelet"
	}
	for _, taint := range taints {
		switch {
		case setByKubernetes(taint):
			return report.Inconclusive, "not tested: Kubernetes keeps pods off it with the taint " + taint.ToString() + "; `kubectl describe node` says why"
		case taint.Effect == corev1.TaintEffectNoExecute:
			return report.Inconclusive, "not tested: it has a NoExecute taint; give --toleration " + taint.ToString() + ", or --respect-taints"
		}
	}
	return "", ""
}

func whyNotReady(node *corev1.Node) string {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if condition.Status == corev1.ConditionTrue {
				return ""
			}
			return strings.TrimSuffix(condition.Reason+": "+condition.Message, ".")
		}
	}
	return "it has reported no status"
}

// setByKubernetes tells the taints that show a node's state from those that reserve a pool.
func setByKubernetes(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasPrefix(taint.Key, "node.cloudprovider.kubernetes.io/")
}

func untolerated(node *corev1.Node, tolerations []corev1.Toleration) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) })
	})
}

// tolerating adds what pods need to run on the nodes. It names each key, since policies refuse a toleration of everything.
func tolerating(nodes []corev1.Node, tolerations []corev1.Toleration) []corev1.Toleration {
	tolerations = slices.Clone(tolerations)
	for _, node := range nodes {
		for _, taint := range untolerated(&node, tolerations) {
			tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect})
		}
	}
	return tolerations
}

// specNodes chooses, among the swept nodes, those for the specs, and notes what it passed over.
func specNodes(swept []corev1.Node, verdicts []report.NodeResult, tolerations []corev1.Toleration) (chosen []corev1.Node, notes []string) {
	verdictOn := map[string]report.NodeResult{}
	for _, verdict := range verdicts {
		verdictOn[verdict.Name] = verdict
	}
	chosen = keep(swept, func(node corev1.Node) bool { return verdictOn[node.Name].Outcome == report.Passed })
	if len(chosen) == 0 {
		// A fault that every node has is the cluster's, and the specs show which promises it breaks.
		if chosen = keep(swept, func(node corev1.Node) bool { return sweep.ProbesWork(verdictOn[node.Name]) }); len(chosen) == 0 {
			return nil, nil
		}
		notes = append(notes, "No node passed the whole sweep, so the specs ran on those whose probes work, and may fail for the same cause.")
	}

	var newest *version.Version
	for _, node := range chosen {
		if v := kubeletVersion(node); newest == nil || newest.LessThan(v) {
			newest = v
		}
	}
	var older []string
	chosen = keep(chosen, func(node corev1.Node) bool {
		if kubeletVersion(node).LessThan(newest) {
			older = append(older, node.Status.NodeInfo.KubeletVersion)
			return false
		}
		return true
	})
	if n := len(older); n > 0 {
		slices.Sort(older)
		notes = append(notes, fmt.Sprintf("The specs ran on the newest healthy kubelet, %s, and not on %s with %s.",
			chosen[0].Status.NodeInfo.KubeletVersion, report.Count(n, "node"), strings.Join(slices.Compact(older), ", ")))
	}

	if open := keep(chosen, func(node corev1.Node) bool { return len(untolerated(&node, tolerations)) == 0 }); len(open) > 0 {
		return open, notes
	}
	return chosen, append(notes, "Every node fit for the specs is tainted, so their pods tolerated the taints.")
}

// kubeletVersion ignores a provider's suffix, as in v1.35.0-eks-abc.
func kubeletVersion(node corev1.Node) *version.Version {
	if v, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion); err == nil {
		return v
	}
	return version.MajorMinor(0, 0)
}

func keep(nodes []corev1.Node, wanted func(corev1.Node) bool) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return !wanted(node) })
}

func namesOf(nodes []corev1.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}
