package hunt

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"probe-conformance/fixtures"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// do carries out an event. It ignores errors, as when the container is not running: the history shows what happened.
func (r *round) do(ctx context.Context, e Event) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	r.steps = append(r.steps, timeline.Step{At: time.Now(), Text: fmt.Sprintf("%s %s %s", e.Action, e.Container, e.Role)})
	pods, name := r.Client.CoreV1().Pods(r.Namespace), r.FullName(podName)
	patch := func(text string, subresource ...string) {
		_, _ = pods.Patch(ctx, name, types.StrategicMergePatchType, []byte(text), metav1.PatchOptions{}, subresource...)
	}
	switch e.Action {
	case Crash, Complete, StartPassing, StartFailing:
		r.tellWitness(ctx, e)
	case UpdateImage:
		r.stops = append(r.stops, time.Now())
		list := map[bool]string{true: "containers", false: "initContainers"}[r.scenario.container(e.Container).ordinary()]
		patch(fmt.Sprintf(`{"spec": {%q: [{"name": %q, "image": %q}]}}`, list, e.Container, r.target.UpdatedImage()))
	case Resize:
		patch(fmt.Sprintf(`{"spec": {"containers": [{"name": %q, "resources": {"requests": {"cpu": "%dm"}}}]}}`,
			e.Container, 20+e.At), "resize")
	case OpenGate, CloseGate:
		status := map[Action]corev1.ConditionStatus{OpenGate: corev1.ConditionTrue, CloseGate: corev1.ConditionFalse}
		patch(fmt.Sprintf(`{"status": {"conditions": [{"type": %q, "status": %q}]}}`, gate, status[e.Action]), "status")
	case Annotate:
		patch(fmt.Sprintf(`{"metadata": {"annotations": {"probe-conformance.invalid/touched": "%d"}}}`, e.At))
	case Debug:
		spec := r.Pod(podName).Latest().Spec.DeepCopy()
		fixtures.Apply(spec, fixtures.Ephemeral("debugger-of-pod"))
		added, _ := json.Marshal(spec.EphemeralContainers[:1]) // This cannot fail for a type of the API.
		patch(fmt.Sprintf(`{"spec": {"ephemeralContainers": %s}}`, added), "ephemeralcontainers")
	case Expire:
		patch(`{"spec": {"activeDeadlineSeconds": 1}}`)
	case Delete:
		r.deleted = []string{podName}
		_ = pods.Delete(ctx, name, metav1.DeleteOptions{})
	case LoseSandbox:
		r.stops, r.lostSandbox = append(r.stops, time.Now()), true
		_ = r.node.KillSandbox(ctx, r.Pod(podName).Latest().UID)
	case RestartKubelet, RestartRuntime:
		if r.claimRestart(e.Action) {
			_, _ = r.node.Run(ctx, "systemctl", "restart",
				map[Action]string{RestartKubelet: "kubelet", RestartRuntime: "containerd"}[e.Action])
		}
	}
}

// tellWitness has a running container exit, or change its answer to a probe.
func (r *round) tellWitness(ctx context.Context, e Event) {
	history := r.Pod(podName)
	container, status := history.Container(e.Container), history.Latest().Container(e.Container)
	if !status.Running() {
		return
	}
	witness := r.Control(r.Namespace, r.FullName(podName), fixtures.ControlPort(&container))
	if e.Action.onProbe() {
		_, _ = witness.SetRule(ctx, wire.Rule{
			Role: e.Role, Boot: status.Boot(), Answers: []wire.Answer{{Fail: e.Action == StartFailing}},
		})
	} else {
		_, _ = witness.Exit(ctx, wire.Exit{Boot: status.Boot(), Code: map[Action]int{Crash: 1}[e.Action]})
	}
}
