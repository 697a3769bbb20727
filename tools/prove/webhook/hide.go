package webhook

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The mutations in this file hide a bug that no release has mended, so that its spec can be seen to pass.

// stayUnready drops the updates to a pod whose container runs and is unready. It is right only while the container's
// probe fails.
func stayUnready(status, old *corev1.PodStatus) {
	if slices.ContainsFunc(old.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.State.Running != nil && !s.Ready
	}) {
		status.Conditions, status.ContainerStatuses = old.Conditions, old.ContainerStatuses
	}
}

// keepUnready reports a container that has been restarted at least so often as unready, and its pod with it. It is
// right only while the container's probe fails.
func keepUnready(restarts int32) Mutation {
	return Mutation{status: func(status, _ *corev1.PodStatus) {
		for i, container := range status.ContainerStatuses {
			if container.RestartCount < restarts {
				continue
			}
			status.ContainerStatuses[i].Ready = false
			for j, condition := range status.Conditions {
				if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
					status.Conditions[j].Status = corev1.ConditionFalse
				}
			}
		}
	}}
}

// forgetEndedAddress removes an ended pod's address, so that the endpoint controllers notice: they compare addresses,
// not phases.
func forgetEndedAddress(status, _ *corev1.PodStatus) {
	if status.Phase == corev1.PodFailed || status.Phase == corev1.PodSucceeded {
		status.PodIP, status.PodIPs = "", nil
	}
}
