package match

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
	_ "probe-conformance/tools/seeded"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// history writes a pod's past, a letter a second. The node's clock is an hour off ours.
//
//	B boot   b a boot that the status does not show yet   T SIGTERM   X exit   . idle   | the assertion begins
//	s l r    a startup, liveness or readiness probe that failed;  S L R  one that passed
//
// The status, whose changes take no time:
//
//	^ started   + ready   - unready   _ no longer running   9 killed   F the pod has failed
func history(script string, boot int) PodView {
	probe := &corev1.Probe{PeriodSeconds: 1, TimeoutSeconds: 1, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{}}}
	pod := timeline.Pod{Name: "web", Requested: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "app", StartupProbe: probe, LivenessProbe: probe, ReadinessProbe: probe},
	}}}
	const skew = time.Hour
	var journal timeline.Journal
	var status corev1.ContainerStatus
	now, since, boots := epoch, epoch, 0
	write := func(entry wire.Entry) {
		now = now.Add(time.Second)
		entry.Seq, entry.Boot, entry.Time = len(journal.Entries)+1, boots, now.Add(skew)
		journal.Add(entry, now)
	}
	ready := corev1.PodCondition{Type: corev1.PodReady}
	publish := func() {
		if value := map[bool]corev1.ConditionStatus{true: "True", false: "False"}[status.Ready]; value != ready.Status {
			ready.Status, ready.LastTransitionTime = value, metav1.NewTime(now.Add(skew))
		}
		containersReady := ready
		containersReady.Type = corev1.ContainersReady
		pod.States = append(pod.States, timeline.PodState{At: now.Add(time.Millisecond), Pod: &corev1.Pod{Status: corev1.PodStatus{
			Conditions: []corev1.PodCondition{ready, containersReady}, ContainerStatuses: []corev1.ContainerStatus{status},
		}}})
	}
	roles := map[rune]wire.Role{'s': wire.Startup, 'l': wire.Liveness, 'r': wire.Readiness}
	for _, letter := range script {
		switch letter {
		case 'B', 'b':
			boots++
			write(wire.Entry{Kind: wire.Booted})
			ended := status.State.Terminated
			if ended == nil && boots > 1 {
				ended = &corev1.ContainerStateTerminated{}
			}
			status = corev1.ContainerStatus{Name: "app", ContainerID: fmt.Sprint(boots), RestartCount: int32(boots - 1)}
			status.State.Running, status.LastTerminationState.Terminated = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(skew))}, ended
			if letter == 'B' {
				publish()
			}
		case 'T', 'X', '.':
			write(wire.Entry{Kind: map[rune]wire.EntryKind{'T': wire.Termed, 'X': wire.Exited, '.': wire.Idle}[letter]})
		case '|':
			since = now.Add(2 * time.Millisecond)
		case '+', '-':
			status.Ready = letter == '+'
			publish()
		case 'F':
			publish()
			pod.Latest().Status.Phase = corev1.PodFailed
		case '^':
			status.Started = new(true)
			publish()
		case '_', '9':
			end := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(now.Add(skew)), ExitCode: map[rune]int32{'9': 137}[letter]}
			status.Ready, status.State = false, corev1.ContainerState{Terminated: end}
			publish()
		default:
			write(wire.Entry{Kind: wire.Requested, Role: roles[letter|' '], Passed: letter < 'a', Request: &wire.Request{Target: "/health"}})
		}
	}
	pod.Journals = map[string]timeline.Journal{"app": journal}
	return PodView{Pod: pod, Container: "app", Boot: boot, Since: since, Now: now}
}
