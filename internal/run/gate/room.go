package gate

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/target"
	"probe-conformance/internal/target/fit"
)

// mostSpecPods is all that the specs can put to use, however large the cluster.
const mostSpecPods = 120

// room is how many of the specs' pods the node can take.
func (g *gate) room(ctx context.Context, node *corev1.Node) int {
	// A dry run of the whole gate may have no admitted pod to go by.
	each := fit.Usage(&cmp.Or(g.specPod, fixtures.Pod("", fixtures.Container("second"))).Spec)
	options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name + ",status.phase!=Succeeded,status.phase!=Failed", ResourceVersion: "0"}
	list, err := g.cluster.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	if err != nil {
		// Where other namespaces may not be read, take the node for half full.
		return (nodeRoom(node, each, nil) + 1) / 2
	}
	// The sweep's pods are on their way out.
	return nodeRoom(node, each, slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Labels[target.RunLabel] == g.target.RunID }))
}

// nodeRoom leaves to others half of what is free, of pod slots, CPU and memory.
func nodeRoom(node *corev1.Node, each corev1.ResourceList, pods []corev1.Pod) int {
	room := node.Status.Allocatable.Pods().Value() - int64(len(pods))
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		request := each[name]
		free := node.Status.Allocatable[name].DeepCopy()
		for _, pod := range pods {
			for _, container := range pod.Spec.Containers {
				free.Sub(container.Resources.Requests[name])
			}
		}
		room = min(room, free.MilliValue()/max(1, request.MilliValue()))
	}
	return int(max(0, room+1) / 2)
}
