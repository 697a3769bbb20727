// Package historytest lets a test write the history of a pod as a short script.
package historytest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/witness/wire"
)

// History is what a script describes.
type History struct {
	timeline.Record
	// Since is the time of the script's "assert".
	Since time.Time
}

// Play builds the history of a pod from a script, which is a list of events separated by commas.
//
// These events go into the witness's journal, and each comes a second after the one before it:
//
//	boot                    the container starts, and the status shows it
//	unreported boot         the container starts, and the status does not show it yet
//	liveness passes         or startup, readiness, prestop, poststart; or fails
//	liveness passes in 3s   the answer is slow
//	liveness abandoned 1s   the kubelet gave up on a probe after that long
//	startup port closed     probes of that role find a closed TCP port from now on
//	sigterm
//	exit 0
//
// These change the status or the EndpointSlices, and take no time:
//
//	started, ready, unready, ended 0, back-off, phase Failed
//	reported                the status shows a boot that was unreported
//	pod ready               the Ready condition is true whatever the containers say
//	endpoint ready          or unready, or gone
//
// "wait 5s" lets time pass, and "assert" marks the start of an assertion. An event is about the pod's first container,
// unless it begins with another one's name, as in "side: boot". "and" before an event makes it come right after the
// last one, and "x3" after an event repeats it. The node's clock is an hour ahead of ours.
func Play(pod *corev1.Pod, script string) History {
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	p := player{now: start, since: start, phase: corev1.PodRunning, containers: map[string]*container{}}
	p.pod = timeline.Pod{Name: pod.Name, Requested: pod.Spec, Journals: map[string]timeline.Journal{}}
	for _, c := range p.pod.Containers() {
		p.containers[c.Name] = &container{status: corev1.ContainerStatus{Name: c.Name}}
	}
	p.publish()
	for event := range strings.SplitSeq(script, ",") {
		if event = strings.TrimSpace(event); event != "" {
			p.play(event)
		}
	}
	record := timeline.Record{
		Began: start, Ended: p.now.Add(2 * time.Millisecond), Kubelet: "v1.34.3",
		Pods: []timeline.Pod{p.pod}, Services: []timeline.Service{{Name: "front", States: p.endpoints}},
	}
	if strings.Contains(script, "endpoint") {
		record.Services[0].Selected = []string{pod.Name}
	}
	return History{record, p.since}
}

const nodeAhead = time.Hour

type player struct {
	pod        timeline.Pod
	now, since time.Time
	phase      corev1.PodPhase
	containers map[string]*container
	forceReady bool
	endpoints  []timeline.ServiceState
}

type container struct {
	status          corev1.ContainerStatus
	boots           int
	alive, stopping bool
	lastWrite       time.Time
}

var syntax = regexp.MustCompile(`^(and )?(?:([a-z]+): )?(.+?)(?: x(\d+))?$`)

func (p *player) play(event string) {
	parts := syntax.FindStringSubmatch(event)
	gap, c := time.Second, p.containers[p.pod.Requested.Containers[0].Name]
	if parts[1] != "" {
		gap = 10 * time.Millisecond
	}
	if parts[2] != "" {
		c = p.containers[parts[2]]
	}
	times, _ := strconv.Atoi(parts[4])
	for range max(1, times) {
		words := strings.Fields(parts[3])
		if entry, ok := entryOf(words); ok {
			p.advance(gap)
			p.happen(c, entry, words[0] != "unreported")
		} else {
			p.change(c, words)
		}
	}
}

var roles = map[string]wire.Role{
	"startup": wire.Startup, "liveness": wire.Liveness, "readiness": wire.Readiness,
	"prestop": wire.PreStop, "poststart": wire.PostStart,
}

// entryOf returns the journal entry that the words describe, if they describe one.
func entryOf(words []string) (wire.Entry, bool) {
	role, last := roles[words[0]], words[len(words)-1]
	switch {
	case last == "boot":
		return wire.Entry{Kind: wire.Booted}, true
	case last == "sigterm":
		return wire.Entry{Kind: wire.Termed}, true
	case words[0] == "exit":
		return wire.Entry{Kind: wire.Exited, ExitCode: must(strconv.Atoi(last))}, true
	case role == "":
		return wire.Entry{}, false
	case last == "closed":
		return wire.Entry{Kind: wire.Scripted, Role: role, Closed: []wire.Role{role}}, true
	case words[1] == "abandoned":
		return wire.Entry{Kind: wire.Abandoned, Role: role, WaitedMillis: millis(last)}, true
	}
	entry := wire.Entry{Kind: wire.Requested, Role: role, Request: &wire.Request{}, Passed: words[1] == "passes"}
	entry.Reply = map[bool]string{true: "200", false: "500"}[entry.Passed]
	if len(words) > 2 {
		entry.DelayMillis, entry.Reply = millis(last), entry.Reply+" after "+last
	}
	return entry, entry.Passed || words[1] == "fails"
}

func (p *player) happen(c *container, entry wire.Entry, reported bool) {
	if entry.Kind == wire.Booted {
		c.boots++
		previous := c.status.State.Terminated
		c.status = corev1.ContainerStatus{
			Name: c.status.Name, ContainerID: fmt.Sprint(c.boots), RestartCount: int32(c.boots - 1),
			Started: new(false),
		}
		c.status.State.Running = &corev1.ContainerStateRunning{StartedAt: p.statusTime()}
		c.status.LastTerminationState.Terminated = previous
		c.stopping = false
		if reported {
			p.publish()
		}
	}
	c.alive, c.stopping = entry.Kind != wire.Exited, c.stopping || entry.Kind == wire.Termed
	p.write(c, entry)
}

func (p *player) change(c *container, words []string) {
	switch event := strings.Join(words, " "); {
	case words[0] == "wait":
		p.advance(must(time.ParseDuration(words[1])))
		if c.alive {
			p.write(c, wire.Entry{Kind: wire.Idle})
		}
		return
	case event == "assert":
		p.since = p.now.Add(2 * time.Millisecond)
		return
	case words[0] == "endpoint":
		state := timeline.ServiceState{At: p.now.Add(time.Millisecond), Endpoints: map[string][]timeline.Endpoint{}}
		if ready := words[1] == "ready"; words[1] != "gone" {
			state.Endpoints[p.pod.Name] = []timeline.Endpoint{{Ready: ready, Serving: ready}}
		}
		p.endpoints = append(p.endpoints, state)
		return
	case event == "reported":
	case event == "started":
		c.status.Started = new(true)
	case event == "ready", event == "unready":
		c.status.Ready = event == "ready"
	case event == "pod ready":
		p.forceReady = true
	case event == "back-off":
		c.status.LastTerminationState = c.status.State
		c.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	case words[0] == "ended":
		code := int32(must(strconv.Atoi(words[1])))
		end := corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: p.statusTime()}
		c.status.State, c.status.Ready, c.alive = corev1.ContainerState{Terminated: &end}, false, false
	case words[0] == "phase":
		p.phase = corev1.PodPhase(words[1])
	default:
		panic("historytest: unknown event: " + event)
	}
	p.publish()
}

// advance lets time pass. Meanwhile each witness writes as often as a real one does when it is idle.
func (p *player) advance(by time.Duration) {
	end := p.now.Add(by)
	for p.now = p.now.Add(wire.BeatAfterTerm); p.now.Before(end); p.now = p.now.Add(wire.BeatAfterTerm) {
		for _, c := range p.containers {
			if c.alive && (c.stopping || p.now.Sub(c.lastWrite) >= 2*time.Second) {
				p.write(c, wire.Entry{Kind: wire.Idle})
			}
		}
	}
	p.now = end
}

func (p *player) write(c *container, entry wire.Entry) {
	journal := p.pod.Journals[c.status.Name]
	entry.Seq, entry.Boot, entry.Time = len(journal.Entries)+1, c.boots, p.now.Add(nodeAhead)
	journal.Add(entry, p.now)
	p.pod.Journals[c.status.Name], c.lastWrite = journal, p.now
}

func (p *player) statusTime() metav1.Time {
	return metav1.NewTime(p.now.Add(nodeAhead).Truncate(time.Second))
}

// publish adds a version of the pod with the current statuses, and the conditions that follow from them.
func (p *player) publish() {
	status := corev1.PodStatus{Phase: p.phase}
	for _, c := range p.pod.Containers() {
		status.ContainerStatuses = append(status.ContainerStatuses, p.containers[c.Name].status)
	}
	allReady := !slices.ContainsFunc(status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return !s.Ready })
	mains := len(p.pod.Requested.Containers)
	status.ContainerStatuses, status.InitContainerStatuses =
		status.ContainerStatuses[:mains:mains], status.ContainerStatuses[mains:]
	status.Conditions = []corev1.PodCondition{
		p.condition(corev1.ContainersReady, allReady), p.condition(corev1.PodReady, allReady || p.forceReady),
	}
	pod := &corev1.Pod{Spec: p.pod.Requested, Status: status}
	p.pod.States = append(p.pod.States, timeline.PodState{At: p.now.Add(time.Millisecond), Pod: pod})
}

func (p *player) condition(kind corev1.PodConditionType, value bool) corev1.PodCondition {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: p.statusTime()}
	if value {
		condition.Status = corev1.ConditionTrue
	}
	if len(p.pod.States) > 0 && p.pod.Latest().Condition(kind).Status == condition.Status {
		return p.pod.Latest().Condition(kind)
	}
	return condition
}

func millis(duration string) int { return int(must(time.ParseDuration(duration)).Milliseconds()) }

func must[T any](value T, err error) T {
	if err != nil {
		panic("historytest: " + err.Error())
	}
	return value
}
