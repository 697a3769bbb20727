package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
)

// withLostRestarts returns the states of a pod that has lost its sandbox, with restartCount going on where the kubelet
// began it again. The rules need that to tell which boot a status describes.
//
// For a new sandbox the kubelet removes the old init containers and sidecars, and with them their counts. Only the
// first keeps its count, since it is launched in the same sync. The API allows restartCount to be reset like that.
func withLostRestarts(states []timeline.PodState) []timeline.PodState {
	states = slices.Clone(states)
	lost, lastRunning := map[string]int32{}, map[string]corev1.ContainerStatus{}
	for i, state := range states {
		states[i].Pod = state.DeepCopy()
		statuses := states[i].Status.InitContainerStatuses
		for j := 1; j < len(statuses); j++ {
			status := &statuses[j]
			status.RestartCount += lost[status.Name]
			last, hasRun := lastRunning[status.Name]
			if isNew := status.ContainerID != "" && status.ContainerID != last.ContainerID; hasRun && isNew {
				missing := max(0, last.RestartCount+1-status.RestartCount)
				lost[status.Name], status.RestartCount = lost[status.Name]+missing, status.RestartCount+missing
			}
			if status.State.Running != nil {
				lastRunning[status.Name] = *status
			}
		}
	}
	return states
}
