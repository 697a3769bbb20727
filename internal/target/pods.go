package target

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"probe-conformance/fixtures"
)

// Adapt fits a fixture's pod to this cluster. Unless the pod has an affinity, it goes to the node or, if that has no name, to any that is selected.
func (s *Target) Adapt(pod *corev1.PodSpec, node Node) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			if containers[i].Image != fixtures.ServersImage {
				containers[i].Image = s.Image
			}
		}
	}
	for _, secret := range s.PullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	pod.Tolerations = slices.Concat(pod.Tolerations, s.Tolerations, node.Tolerations)
	if pod.NodeSelector == nil {
		pod.NodeSelector = map[string]string{}
	}

	pod.NodeSelector[corev1.LabelOSStable] = "linux"
	switch {
	case pod.Affinity != nil:
	case node.Name != "":
		Pin(pod, node.Name)
	default:
		require(pod, s.NodeSelector)
	}
}

// Pin confines a pod to the named nodes, if any. Affinity, unlike nodeName, leaves taints and capacity to the scheduler.
func Pin(pod *corev1.PodSpec, nodeNames ...string) {
	var terms []corev1.NodeSelectorTerm
	for _, name := range nodeNames {
		if name != "" {
			terms = append(terms, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}},
			}})
		}
	}
	require(pod, terms)
}

func require(pod *corev1.PodSpec, terms []corev1.NodeSelectorTerm) {
	if len(terms) > 0 {
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
		}}
	}
}

// DryRun submits a pod to admission. A webhook that is down is given only a few tries, so that its error shows soon.
func DryRun(ctx context.Context, client kubernetes.Interface, namespace string, pod *corev1.Pod) (*corev1.Pod, error) {
	admitted := &corev1.Pod{}
	return admitted, client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Param("dryRun", metav1.DryRunAll).
		MaxRetries(4).Body(pod).Do(ctx).Into(admitted)
}

// PlainPod is a fixture that tests nothing, fit for the node. It serves as a client, and as the control for a refusal.
func (s *Target) PlainPod(node Node, options ...fixtures.Option) (*corev1.Pod, error) {
	pod := fixtures.Pod("", options...)
	pod.GenerateName, pod.Labels = "probe-conformance-client-", s.Labels(map[string]string{"app": "client"})
	s.Adapt(&pod.Spec, node)
	return pod, s.Shape.Apply(&pod.ObjectMeta, &pod.Spec)
}
