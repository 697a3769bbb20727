package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"probe-conformance/fixtures"
	"probe-conformance/internal/driver"
	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/match"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/target"
	"probe-conformance/internal/witness/control"
	"probe-conformance/internal/witness/wire"
)

// Pod is a pod that the spec has deployed. Container and Boot narrow it to one container, or to one start of that
// container. Assertions on a whole pod use the probes of its first container, and the pod's Ready condition.
type Pod struct {
	referee
	spec      *spec
	name      string
	container string
	whole     bool
	boot      int
}

func (s *spec) pod(name string) *Pod {
	pod := &Pod{spec: s, name: name, whole: true}
	pod.container = pod.history().Requested.Containers[0].Name
	return pod
}

// Container narrows the pod to one container.
func (p *Pod) Container(name string) *Pod {
	narrowed := *p
	narrowed.container, narrowed.whole, narrowed.boot = name, false, 0
	return &narrowed
}

// Boot narrows a container to one of its starts: 1 is the first, and 2 is the one after the first restart.
func (p *Pod) Boot(boot int) *Pod {
	narrowed := *p
	narrowed.boot, narrowed.whole = boot, false
	return &narrowed
}

// Name returns the name that the spec gave the pod, without the prefix that it has in the cluster.
func (p *Pod) Name() string { return p.name }

// IP returns the pod's primary address.
func (p *Pod) IP() string { return p.history().Latest().Status.PodIP }

// Node returns the name of the pod's node.
func (p *Pod) Node() string { return p.history().Latest().Spec.NodeName }

// OnSameNode schedules another pod on this pod's node. A NetworkPolicy lets only a pod's own node reach it.
func (p *Pod) OnSameNode() fixtures.Option {
	return fixtures.Edit(func(pod *corev1.PodSpec, _ *corev1.Container) { target.Pin(pod, p.Node()) })
}

// Age returns the time since the container first started.
func (p *Pod) Age() time.Duration {
	journal := p.history().Journals[p.container]
	return time.Since(journal.At(journal.Entries[0]))
}

// Phase returns the pod's phase.
func (p *Pod) Phase() corev1.PodPhase { return p.history().Latest().Status.Phase }

// ReadySince returns when the pod's Ready condition last changed, as its status gives it.
func (p *Pod) ReadySince() time.Time {
	return p.history().Latest().Condition(corev1.PodReady).LastTransitionTime.Time
}

// DeletedAt returns when the API server was asked to delete the pod, or the zero time. If another pod has taken its
// name since, it is about the earlier one.
func (p *Pod) DeletedAt() time.Time {
	for _, state := range slices.Concat(p.spec.Pod(p.name+driver.Earlier).States, p.history().States) {
		if state.Terminating() {
			return state.DeletionTimestamp.Add(-time.Duration(*state.DeletionGracePeriodSeconds) * time.Second)
		}
	}
	return time.Time{}
}

func (p *Pod) ips() []string {
	var ips []string
	for _, ip := range p.history().Latest().Status.PodIPs {
		ips = append(ips, ip.IP)
	}
	return ips
}

func (p *Pod) history() timeline.Pod {
	return p.spec.Pod(p.name)
}

// Observe implements match.Subject.
func (p *Pod) Observe(since time.Time) (match.PodView, error) {
	history := p.history()
	view := match.PodView{
		Pod: history, Context: p.spec.context(), Container: p.container, WholePod: p.whole, Boot: p.boot, Since: since,
		Now: time.Now(),
	}
	if (history.Gone || history.Latest().Terminating()) && !slices.Contains(p.spec.deleted, p.name) {
		return view, fmt.Errorf("pod %s was deleted by someone else", p.name)
	}
	return view, judge.Obstacle(history.Latest(), time.Now())
}

// Answer sets how the container, or one boot of it, answers a kind of probe from now on. The last answer repeats.
func (p *Pod) Answer(ctx context.Context, role wire.Role, answers ...wire.Answer) {
	what := "a new sequence"
	if len(answers) == 1 {
		what = answers[0].String()
	}
	p.spec.logAction("%s: setting the answer to %s probes to %s", p.describe(), role, what)
	p.command(ctx, func(client *control.Client) (wire.Ack, error) {
		return client.SetRule(ctx, wire.Rule{Role: role, Boot: p.boot, Answers: answers})
	})
}

// Crash makes the running container exit by itself, with code 1.
func (p *Pod) Crash(ctx context.Context) {
	p.spec.logAction("making %s crash", p.describe())
	p.exit(ctx, 1)
}

// Complete makes the running container exit by itself, with code 0.
func (p *Pod) Complete(ctx context.Context) {
	p.spec.logAction("making %s complete", p.describe())
	p.exit(ctx, 0)
}

func (p *Pod) exit(ctx context.Context, code int) {
	boot := p.history().Latest().Container(p.container).Boot()
	p.command(ctx, func(client *control.Client) (wire.Ack, error) {
		return client.Exit(ctx, wire.Exit{Boot: boot, Code: code})
	})
}

// command sends a command to the witness. It waits until the command shows in the journal, so that the next assertion
// sees a history that includes it.
func (p *Pod) command(ctx context.Context, send func(*control.Client) (wire.Ack, error)) {
	container := p.history().Container(p.container)
	client := p.spec.Control(p.spec.Namespace, p.spec.FullName(p.name), fixtures.ControlPort(&container))
	var ack wire.Ack
	var err error
	// The command is sent again after an error, because the container or its kubelet may be restarting.
	await(ctx, retryInterval, func() bool {
		ack, err = send(client)
		return err == nil || p.spec.Refused(err)
	})
	must(err, "sending a command to "+p.describe())
	if !await(ctx, 20*time.Millisecond, func() bool { return len(p.history().Journals[p.container].Entries) >= ack.Seq }) {
		Inconclusive("the journal of %s stopped arriving", p.describe())
	}
}

func (p *Pod) describe() string {
	subject := timeline.Subject(p.name, p.container)
	if p.boot > 0 {
		return fmt.Sprintf("%s, boot %d", subject, p.boot)
	}
	return subject
}

// TurnReady has the witness pass its readiness probe, or give the answer if there is one, and asserts that the pod or
// container becomes ready.
func (p *Pod) TurnReady(ctx context.Context, answer ...wire.Answer) {
	p.Answer(ctx, wire.Readiness, append(answer, fixtures.Passing)[0])
	gomega.EventuallyWithOffset(1, ctx, p).Should(match.BeReady())
}

// TurnUnready has the witness fail its readiness probe, or give the answer if there is one, and asserts that the pod or
// container becomes unready.
func (p *Pod) TurnUnready(ctx context.Context, answer ...wire.Answer) {
	p.Answer(ctx, wire.Readiness, append(answer, fixtures.Failing)[0])
	gomega.EventuallyWithOffset(1, ctx, p).Should(match.BeUnready())
}

// Delete deletes the pod with its own grace period, and does not wait for it to go.
func (p *Pod) Delete(ctx context.Context) {
	p.spec.logAction("deleting pod %s", p.name)
	p.spec.deleted = append(p.spec.deleted, p.name)
	mustRequest(ctx, "deleting pod "+p.name, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, p.spec.Client.CoreV1().Pods(p.spec.Namespace).
			Delete(ctx, p.spec.FullName(p.name), metav1.DeleteOptions{})
	})
}

// Replace deletes the pod, deploys a new one with the same name, and returns the new one once it runs.
func (p *Pod) Replace(ctx context.Context, options ...fixtures.Option) *Pod {
	p.Delete(ctx)
	p.spec.deleted = append(p.spec.deleted, p.name+driver.Earlier)
	if !await(ctx, pollInterval, func() bool { return p.history().Gone }) {
		Inconclusive("pod %s was deleted, but still exists", p.name)
	}
	return Deploy(ctx, fixtures.Pod(p.name, options...))
}

// Expire gives the pod a deadline that has passed. The kubelet then ends the pod and leaves it in the API, as it does
// in an eviction, but the node needs no real pressure.
func (p *Pod) Expire(ctx context.Context) {
	p.spec.logAction("giving pod %s a deadline that has passed", p.name)
	p.patch(ctx, []byte(`{"spec": {"activeDeadlineSeconds": 1}}`))
}

// Resize changes the container's request for CPU in place.
func (p *Pod) Resize(ctx context.Context, cpu string) {
	p.spec.logAction("resizing %s to %s of CPU", p.describe(), cpu)
	p.patch(ctx, fmt.Appendf(nil, `{"spec": {"containers": [{"name": %q, "resources": {"requests": {"cpu": %q}}}]}}`,
		p.container, cpu), "resize")
}

// RequestedCPU returns the CPU request in the container's status.
func (p *Pod) RequestedCPU() string {
	if resources := p.history().Latest().Container(p.container).Resources; resources != nil {
		return resources.Requests.Cpu().String()
	}
	return ""
}

// SetCondition sets a condition that a readiness gate waits for.
func (p *Pod) SetCondition(ctx context.Context, kind corev1.PodConditionType, status corev1.ConditionStatus) {
	p.spec.logAction("setting %s=%s on pod %s", kind, status, p.name)
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": %q, "status": %q}]}}`, kind, status)
	p.patch(ctx, patch, "status")
}

// Touch changes an annotation, which makes the kubelet sync the pod again.
func (p *Pod) Touch(ctx context.Context) {
	p.spec.logAction("annotating pod %s", p.name)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"probe-conformance.invalid/touched": "%d"}}}`, time.Now().
		UnixNano())
	p.patch(ctx, patch)
}

func (p *Pod) patch(ctx context.Context, patch []byte, subresources ...string) {
	mustRequest(ctx, "patching pod "+p.name, func(ctx context.Context) (*corev1.Pod, error) {
		return p.spec.Client.CoreV1().Pods(p.spec.Namespace).Patch(ctx, p.spec.FullName(p.name),
			types.StrategicMergePatchType, patch, metav1.PatchOptions{}, subresources...)
	})
}
