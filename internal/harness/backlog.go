package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/match"
	"probe-conformance/internal/timeline"
	"probe-conformance/internal/wire"
)

// A kubelet that is this far behind may simply not have sent what the spec was waiting for.
const behind = 15 * time.Second

// backlog is a sign that a kubelet was too busy to report in time. It sends statuses one at a time, and events likewise.
func (s *spec) backlog(ctx context.Context) error {
	for _, pod := range s.record.Pods {
		if lag := statusLag(pod, time.Now()); lag > behind {
			return fmt.Errorf("the kubelet took %v to report a container of %s as running", lag.Round(time.Second), pod.Name)
		}
	}
	if s.verdict.finding.Symptom != match.EventMissing {
		return nil
	}
	events, err := s.client.CoreV1().Events(s.namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=kubelet"})
	if err != nil {
		return fmt.Errorf("the events could not be listed (%w)", err)
	}
	for _, event := range events.Items {
		lag := event.CreationTimestamp.Sub(event.LastTimestamp.Time)
		if lag > behind && event.CreationTimestamp.After(s.began) && slices.Contains(s.nodes(), event.Source.Host) {
			return fmt.Errorf("the kubelet was %v behind in sending events", lag)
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
