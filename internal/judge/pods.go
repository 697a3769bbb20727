package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

var cannotRun = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError",
}

// Obstacle is what has befallen a pod that has nothing to do with its probes.
func Obstacle(pod timeline.PodState, now time.Time) error {
	if pod.Status.Reason != "" && pod.Status.Phase == corev1.PodFailed {
		return fmt.Errorf("pod %s was stopped (%s): %s", pod.Name, pod.Status.Reason, pod.Status.Message)
	}
	if disruption := pod.Condition(corev1.DisruptionTarget); disruption.Status == corev1.ConditionTrue {
		return fmt.Errorf("pod %s was evicted (%s): %s", pod.Name, disruption.Reason, disruption.Message)
	}
	// A node that is only full may have room once other specs' pods are gone.
	scheduled := pod.Condition(corev1.PodScheduled)
	if full := strings.Contains(scheduled.Message, "Too many pods") || strings.Contains(scheduled.Message, "Insufficient"); !full &&
		scheduled.Reason == corev1.PodReasonUnschedulable && now.Sub(pod.At) > 10*time.Second {
		return fmt.Errorf("pod %s cannot be scheduled: %s", pod.Name, scheduled.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && slices.Contains(cannotRun, waiting.Reason) {
			return fmt.Errorf("container %s of pod %s cannot run (%s): %s", status.Name, pod.Name, waiting.Reason, waiting.Message)
		}
		if end := (timeline.ContainerState{ContainerStatus: status}).Termination(); end != nil && (end.Reason == "OOMKilled" || end.Reason == "StartError") {
			return fmt.Errorf("container %s of pod %s ended with %s: %s", status.Name, pod.Name, end.Reason, end.Message)
		}
	}
	return nil
}

// starvation is a sign that a witness did not get the CPU time to answer probes: it was slow to listen, or fell silent.
func starvation(pod timeline.Pod) error {
	const slowBoot, silence = 4 * time.Second, 6 * time.Second
	for container, journal := range pod.Journals {
		for i, entry := range journal.Entries {
			if entry.Kind != wire.Booted {
				if gap := entry.Time.Sub(journal.Entries[max(0, i-1)].Time); gap > silence {
					return fmt.Errorf("the node starved %s/%s for %v", pod.Name, container, gap.Round(time.Second))
				}
				continue
			}
			for _, state := range pod.States {
				if status := state.Container(container); status.Running() && status.Boot() == entry.Boot {
					if took := entry.Time.Sub(status.State.Running.StartedAt.Time); took > slowBoot {
						return fmt.Errorf("the node was so busy that %s/%s took %v to listen", pod.Name, container, took.Round(time.Second))
					}
				}
			}
		}
	}
	return nil
}

// statusLag is the longest that a boot took to show in the pod's status.
func statusLag(pod timeline.Pod, now time.Time) time.Duration {
	var longest time.Duration
	for container, journal := range pod.Journals {
		for _, entry := range journal.Entries {
			if entry.Kind != wire.Booted {
				continue
			}
			shown := now
			if i := slices.IndexFunc(pod.States, func(state timeline.PodState) bool { return state.Container(container).Boot() >= entry.Boot }); i >= 0 {
				shown = pod.States[i].At
			}
			longest = max(longest, shown.Sub(journal.At(entry)))
		}
	}
	return longest
}
