package gate

import (
	"context"
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// freeSlots takes nodes until they have enough room for the specs. It leaves half of each node's free slots to others.
func (g *gate) freeSlots(ctx context.Context, nodes []corev1.Node) (roomy []corev1.Node, slots int) {
	const fewestNodes = 3
	for _, node := range nodes {
		if slots >= mostSpecPods && len(roomy) >= fewestNodes {
			break
		}
		capacity := int(node.Status.Allocatable.Pods().Value())
		used := capacity / 2 // a guess, where other namespaces may not be read
		options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name + ",status.phase!=Succeeded,status.phase!=Failed", ResourceVersion: "0"}
		if pods, err := g.cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options); err == nil {
			used = len(pods.Items)
		}
		if free := (capacity - used + 1) / 2; free > 0 {
			roomy, slots = append(roomy, node), slots+free
		}
	}
	return roomy, min(slots, mostSpecPods)
}
