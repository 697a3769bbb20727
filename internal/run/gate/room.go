package gate

import (
	"context"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/target"
)

const (
	// mostSpecPods is all that the specs can put to use, however large the cluster.
	mostSpecPods = 120
	// A fixture pod has at most about this many containers, on average over those that run together.
	containersPerSpecPod = 2
	noLimit              = math.MaxInt32
)

// quotaRoom is how many pods, each with that many containers like the given one, every quota has room for.
func quotaRoom(quotas []corev1.ResourceQuota, container corev1.ResourceRequirements, containers int) int {
	room := int64(noLimit)
	for _, quota := range quotas {
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			continue // it may not count our pods at all; if it does, admission says so
		}
		for resource, hard := range quota.Spec.Hard {
			if each := milliPerPod(resource, container, containers); each > 0 {
				used := quota.Status.Used[resource]
				room = min(room, max(0, hard.MilliValue()-used.MilliValue())/each)
			}
		}
	}
	return int(room)
}

func milliPerPod(resource corev1.ResourceName, container corev1.ResourceRequirements, containers int) int64 {
	if resource == corev1.ResourcePods || resource == "count/pods" {
		return 1000
	}
	amount := container.Requests[corev1.ResourceName(strings.TrimPrefix(string(resource), "requests."))]
	if limited, ok := strings.CutPrefix(string(resource), "limits."); ok {
		amount = container.Limits[corev1.ResourceName(limited)]
	}
	return amount.MilliValue() * int64(containers)
}

// room is how many of the specs' pods the node can take.
func (g *gate) room(ctx context.Context, node *corev1.Node) int {
	options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name + ",status.phase!=Succeeded,status.phase!=Failed", ResourceVersion: "0"}
	list, err := g.cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		// Where other namespaces may not be read, take the node for half full.
		return (nodeRoom(node, nil) + 1) / 2
	}
	// The sweep's pods are on their way out.
	return nodeRoom(node, slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Labels[target.RunLabel] == g.target.RunID }))
}

// nodeRoom leaves to others half of what is free, of pod slots, CPU and memory.
func nodeRoom(node *corev1.Node, pods []corev1.Pod) int {
	room := node.Status.Allocatable.Pods().Value() - int64(len(pods))
	for name, each := range fixtures.Pod("").Spec.Containers[0].Resources.Requests {
		free := node.Status.Allocatable[name].DeepCopy()
		for _, pod := range pods {
			for _, container := range pod.Spec.Containers {
				free.Sub(container.Resources.Requests[name])
			}
		}
		room = min(room, free.MilliValue()/(containersPerSpecPod*each.MilliValue()))
	}
	return int(max(0, room+1) / 2)
}
