package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"probe-conformance/fixtures"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/wire"
)

const (
	startPatience = 90 * time.Second
	// stuckAfter is how long a pull of a few megabytes, or a problem that the kubelet or the scheduler retries, may last.
	stuckAfter = 20 * time.Second
	// Events are read only for pods that are late.
	eventsAfter = 5 * time.Second
	probePeriod = 2
)

const imageRemedy = "load the archive from `probe-conformance image save` on the nodes, or publish it with `probe-conformance image push` and give --image and, if it is private, --image-pull-secret"

// Pod is what the sweep runs on a node: a container for each kind of probe, named after it.
func Pod(s *target.Target, name, node string) *corev1.Pod {
	probe := func(c check) fixtures.Option {
		return fixtures.Via(wire.Protocol(c), wire.Readiness).Period(probePeriod)
	}
	options := []fixtures.Option{fixtures.Grace(1), probe(execProbe)}
	for _, c := range networkProbes {
		options = append(options, fixtures.Container(string(c), probe(c)))
	}
	pod := fixtures.Pod(name, options...)
	pod.Spec.Containers[0].Name = string(execProbe)
	pod.Labels = s.Labels(pod.Labels)
	s.Adapt(&pod.Spec, node)
	return pod
}

func (w *batch) probedPod(index int, node string) *corev1.Pod {
	pod := Pod(&w.Target, w.name+"-"+strconv.Itoa(index), node)
	maps.Copy(pod.Labels, w.labels())
	return pod
}

// create tries again while the API server is away, and takes an object that exists as the work of an earlier try.
func (w *batch) create(ctx context.Context, send func(context.Context) error) error {
	for began := time.Now(); ; {
		request, cancel := context.WithTimeout(ctx, w.scaled(requestTimeout))
		err := send(request)
		cancel()
		if err == nil || apierrors.IsAlreadyExists(err) {
			return nil
		}
		// An API server that has just started denies requests until it has read the roles.
		refused := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) && !w.pods.disturbed()
		if refused || w.expired(began, stuckAfter) || !observe.Pause(ctx, time.Second) {
			return err
		}
	}
}

// start creates a pod and waits for its containers to run.
func (w *batch) start(ctx context.Context, wanted *corev1.Pod, node string) (member, error) {
	err := w.create(ctx, func(ctx context.Context) error {
		_, err := w.pods.client.Create(ctx, wanted, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return member{}, fmt.Errorf("the pod was not admitted: %w", err)
	}
	var (
		began, eventsRead = time.Now(), time.Now()
		events            []corev1.Event
		seen              bool
	)
	for observe.Pause(ctx, pollInterval/2) {
		pod, listed := w.pods.get(wanted.Name)
		if seen && !listed || pod.DeletionTimestamp != nil {
			return member{}, errors.New("the pod was deleted before it started: run again once the node is no longer being drained or replaced")
		}
		seen = listed
		if running(&pod) {
			return member{node: node, pod: pod.Name, ip: pod.Status.PodIP}, nil
		}
		if time.Since(eventsRead) > eventsAfter {
			events, eventsRead = w.events(ctx, wanted.Name), time.Now()
		}
		if err := obstacle(&pod, events, w.expired(began, stuckAfter)); err != nil {
			return member{}, err
		}
		if w.expired(began, startPatience) {
			return member{}, fmt.Errorf("the pod did not start in %s: look at the node's load and its kubelet, or raise --patience", time.Since(began).Round(time.Second))
		}
	}
	return member{}, ctx.Err()
}

func running(pod *corev1.Pod) bool {
	statuses := pod.Status.ContainerStatuses
	waiting := slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool { return status.State.Running == nil })
	return pod.Status.PodIP != "" && len(statuses) > 0 && !waiting
}

// events are oldest first. They only ever explain, so an error just leaves them out.
func (w *batch) events(ctx context.Context, pod string) []corev1.Event {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	selector := fields.OneTermEqualSelector("involvedObject.name", pod).String()
	list, err := w.Client.CoreV1().Events(w.Target.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return list.Items
}

// obstacle says why a pod will not start, or nil if it still may. Problems that can pass count only once the pod is overdue.
func obstacle(pod *corev1.Pod, events []corev1.Event, overdue bool) error {
	if pod.Status.Phase == corev1.PodFailed {
		return fmt.Errorf("the kubelet turned the pod away (%s: %s): make room on the node", pod.Status.Reason, pod.Status.Message)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if err := containerObstacle(status); err != nil {
			return err
		}
	}
	if !overdue {
		return nil
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return fmt.Errorf("the pod cannot be scheduled (%s): make room on the node, or give --toleration or --node-selector", condition.Message)
		}
	}
	latest := map[string]string{}
	for _, event := range events {
		latest[event.Reason] = event.Message
	}
	switch {
	case latest["Pulled"] != "":
		return nil
	case latest["Pulling"] != "":
		return fmt.Errorf("the image is not arriving (%s): %s", latest["Pulling"], imageRemedy)
	case latest["FailedCreatePodSandBox"] != "":
		return fmt.Errorf("the pod gets no sandbox (%s): look at the CNI and the container runtime", latest["FailedCreatePodSandBox"])
	}
	return nil
}

func containerObstacle(status corev1.ContainerStatus) error {
	waiting := status.State.Waiting
	if waiting == nil {
		return nil
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable", "SignatureValidationFailed":
		return fmt.Errorf("the image %s cannot be pulled (%s): %s", status.Image, lastCause(waiting.Message), imageRemedy)
	case "CreateContainerConfigError", "RunContainerError", "CrashLoopBackOff":
		return fmt.Errorf("container %s cannot run (%s: %s): check that --image is this release's fixture image, for the node's architecture",
			status.Name, waiting.Reason, waiting.Message)
	}
	return nil
}

// lastCause keeps the end of a runtime's error, which repeats the image's name several times before it comes to the point.
func lastCause(message string) string {
	const most = 140
	if runes := []rune(message); len(runes) > most {
		return "…" + string(runes[len(runes)-most:])
	}
	return message
}
