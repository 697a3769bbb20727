package harness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/witness/wire"
)

// Deploy creates a pod, and returns once its witnesses run.
func Deploy(ctx context.Context, pod *corev1.Pod) *Pod { return DeployAll(ctx, pod)[0] }

// DeployPair is Deploy for two pods at once.
func DeployPair(ctx context.Context, first, second *corev1.Pod) (*Pod, *Pod) {
	pods := DeployAll(ctx, first, second)
	return pods[0], pods[1]
}

// DeployAll is Deploy for several pods at once.
func DeployAll(ctx context.Context, pods ...*corev1.Pod) []*Pod {
	s := current
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
		s.prepare(pod)
		create(ctx, s.Client.CoreV1().Pods(s.Namespace), pod)
	}
	s.awaitLaunch(ctx, len(pods), func(pod timeline.Pod) bool { return slices.Contains(names, pod.Name) })
	var deployed []*Pod
	for _, name := range names {
		deployed = append(deployed, s.pod(name))
	}
	return deployed
}

func (s *spec) prepare(pod *corev1.Pod) {
	s.Own(&pod.ObjectMeta)
	s.adapt(&pod.Spec)
	s.Expect(&pod.ObjectMeta, &pod.Spec)
	s.shape(&pod.ObjectMeta, &pod.Spec)
}

// shape comes after the recorder has seen the pod, since behaviour is judged by the pod as the spec wrote it.
func (s *spec) shape(meta *metav1.ObjectMeta, pod *corev1.PodSpec) {
	shape := setting.Target.Shape
	if s.behaviour.Needs.MissingProbe {
		shape = shape.WithoutProbes()
	}
	must(shape.Apply(meta, pod), "applying --pod-patch")
}

func (s *spec) adapt(pod *corev1.PodSpec) {
	setting.Target.Adapt(pod, setting.Home)
	if pod.Subdomain != "" {
		pod.Subdomain = s.FullName(pod.Subdomain)
	}
}

// awaitLaunch returns the chosen pods' names once there are enough and all run. Anything else is inconclusive: no probe is involved yet.
func (s *spec) awaitLaunch(ctx context.Context, count int, chosen func(timeline.Pod) bool) []string {
	began := time.Now()
	for {
		must(s.Denial(), "reading a pod's log")
		pods, _ := s.Snapshot()
		var running []string
		lagging := fmt.Sprintf("fewer than %d pods were created", count)
		for _, pod := range byName(pods) {
			if !chosen(pod) || pod.Latest().Terminating() {
				continue
			}
			must(judge.Obstacle(pod.Latest(), time.Now()), "starting a pod")
			if launched(pod) {
				running = append(running, pod.Name)
			} else {
				lagging = fmt.Sprintf("pod %s is %s %s", pod.Name, pod.Latest().Status.Phase, pod.Latest().Condition(corev1.PodScheduled).Message)
			}
		}
		if len(running) >= count {
			s.underway.Do(func() { notify(Update{Underway: true}) })
			return running
		}
		referee{}.Awaiting("its pods to start", began)
		if time.Since(began) > scaled(launchPatience) || !observe.Pause(ctx, pollInterval) {
			Inconclusive("the fixture did not start and report in %v: %s", time.Since(began).Round(time.Second), lagging)
		}
	}
}

// endTerminatingContainers ends the containers that are sitting out a long grace period. A kubelet that has begun
// to wait may not heed a shorter one, and the pod would hold up the removal of the namespace for minutes.
func (s *spec) endTerminatingContainers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, pod := range s.record.Pods {
		for _, container := range pod.Containers() {
			status := pod.Latest().Container(container.Name)
			journalled := func(kind wire.EntryKind) bool {
				return slices.ContainsFunc(pod.Journals[container.Name].Entries, func(entry wire.Entry) bool { return entry.Boot == status.Boot() && entry.Kind == kind })
			}
			if status.Running() && (journalled(wire.Termed) || pod.Latest().Terminating()) && !journalled(wire.Exited) && !pod.Gone {
				_, _ = s.Control(s.Namespace, s.FullName(pod.Name), fixtures.ControlPort(&container)).Exit(ctx, wire.Exit{Boot: status.Boot()})
			}
		}
	}
}

// launched is whether every server has run and every witness has reported, but for those that a sidecar's startup probe may be holding back.
func launched(pod timeline.Pod) bool {
	for _, container := range slices.Concat(pod.Requested.InitContainers, pod.Requested.Containers) {
		if container.Image == fixtures.ServersImage {
			if pod.Latest().Container(container.Name).Boot() == 0 {
				return false
			}
		} else if len(pod.Journals[container.Name].Entries) == 0 {
			return false
		}
		if container.StartupProbe != nil && container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			break
		}
	}
	return true
}

func byName[T any](items map[string]T) []T {
	var sorted []T
	for _, name := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[name])
	}
	return sorted
}
