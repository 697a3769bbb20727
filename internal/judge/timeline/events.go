package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// Record is everything that one spec observed and did.
type Record struct {
	Began    time.Time
	Steps    []Step
	Pods     []Pod
	Services []Service
	Series   []Series
	// Ended is when the recording stopped.
	Ended time.Time
	// Kubelet is the version of the pods' kubelet, or empty if nodes may not be read.
	Kubelet string
	// Restarts are the times at which the spec stopped the kubelet or the runtime, or cut it off from the API server.
	Restarts []time.Time
	// RestartedRuntime is the runtime's name and version, if the spec restarted the runtime.
	RestartedRuntime string `json:",omitempty"`
	// Stops are the times at which the spec gave the kubelet a reason to stop the containers, such as a new image.
	Stops []time.Time
	// LostSandbox is set if one of those was the loss of a sandbox. In the new one, init containers run again.
	LostSandbox bool `json:",omitempty"`
	// Blackholed is set if the node's own connections to its pods are dropped on purpose.
	Blackholed bool
}

// Step is something that the spec did.
type Step struct {
	At     time.Time
	Text   string
	Failed bool
}

// Series holds what clients got, over time, from one address or DNS name.
type Series struct {
	Lane    report.Lane
	Subject string
	Samples []Sample
}

// Moment points at an event. That is the journal entry numbered Seq or, if Seq is 0, the state that held at At.
type Moment struct {
	Lane    report.Lane
	Subject string
	Seq     int
	At      time.Time
}

// Subject names the rows of a timeline that show one container.
func Subject(pod, container string) string { return pod + "/" + container }

// LaneOf is the lane that shows a journal entry.
func LaneOf(entry wire.Entry) report.Lane {
	if entry.Role == wire.Startup || entry.Role == wire.Liveness || entry.Role == wire.Readiness {
		return report.Lane(entry.Role)
	}
	return report.LaneContainer
}

type event struct {
	report.Event
	at  time.Time
	seq int
}

type eventList []event

// addState adds an event, unless its row already shows that state.
func (l *eventList) addState(at time.Time, e report.Event) {
	for _, earlier := range slices.Backward(*l) {
		if earlier.Lane == e.Lane && earlier.Subject == e.Subject && earlier.seq == 0 {
			if earlier.Text == e.Text {
				return
			}
			break
		}
	}
	*l = append(*l, event{Event: e, at: at})
}

// Events lists the record's events in order of time, and marks those that show a failure.
func (r Record) Events(offending []Moment) []report.Event {
	var list eventList
	for _, step := range r.Steps {
		tone := report.Neutral
		if step.Failed {
			tone = report.Bad
		}
		e := report.Event{Lane: report.LaneSpec, Tone: tone, Text: step.Text}
		e.Offending = step.Failed && len(offending) == 0
		list = append(list, event{Event: e, at: step.At})
	}
	for _, pod := range r.Pods {
		list.addPod(pod)
	}
	for _, service := range r.Services {
		list.addService(service)
	}
	for _, series := range r.Series {
		for _, sample := range series.Samples {
			answered := slices.ContainsFunc(sample.Views, func(view ClientView) bool { return len(view.Answers) > 0 })
			list.addState(sample.At, report.Event{
				Lane: series.Lane, Subject: series.Subject, Tone: toneOf(answered), Text: sample.Summary(),
			})
		}
	}
	slices.SortStableFunc(list, func(a, b event) int { return a.at.Compare(b.at) })
	for _, moment := range offending {
		list.mark(moment)
	}
	events := make([]report.Event, len(list))
	for i, e := range list {
		events[i] = e.Event
		events[i].At = max(0, math.Round(e.at.Sub(r.Began).Seconds()*100)/100)
	}
	return events
}

func (l *eventList) mark(moment Moment) {
	for i, e := range slices.Backward(*l) {
		sameRow := e.Lane == moment.Lane && e.Subject == moment.Subject
		if sameRow && e.seq == moment.Seq && (moment.Seq != 0 || !e.at.After(moment.At)) {
			(*l)[i].Offending = true
			return
		}
	}
}

func (l *eventList) addPod(pod Pod) {
	for _, container := range pod.Containers() {
		subject, journal := Subject(pod.Name, container.Name), pod.Journals[container.Name]
		for _, entry := range journal.Entries {
			if e, shown := describeEntry(entry); shown {
				e.Lane, e.Subject, e.Boot = LaneOf(entry), subject, entry.Boot
				*l = append(*l, event{Event: e, at: journal.At(entry), seq: entry.Seq})
			}
		}
		for _, state := range pod.States {
			l.addContainerState(subject, container, state)
		}
	}
	for _, state := range pod.States {
		text := "pod " + choose(state.Ready(), "ready", "unready") + choose(state.Terminating(), ", terminating", "")
		l.addState(state.At, report.Event{
			Lane: report.LaneReady, Subject: pod.Name, Tone: toneOf(state.Ready()), Text: text,
		})
	}
}

func (l *eventList) addContainerState(subject string, container corev1.Container, state PodState) {
	status := state.Container(container.Name)
	if status.Boot() == 0 {
		return
	}
	row := func(lane report.Lane, holds bool, text string) {
		l.addState(state.At, report.Event{
			Lane: lane, Subject: subject, Boot: status.Boot(), Tone: toneOf(holds), Text: text,
		})
	}
	if container.StartupProbe != nil || container.Lifecycle != nil {
		text := fmt.Sprintf("%s (boot %d)", choose(status.HasStarted(), "started", "not started"), status.Boot())
		row(report.LaneStarted, status.HasStarted(), text)
	}
	row(report.LaneReady, status.Ready, choose(status.Ready, "ready", "unready"))
	// A witness that is killed cannot write that to its journal, so take it from the status.
	if end := status.Termination(); end != nil && end.ExitCode == KilledExitCode {
		row(report.LaneContainer, false, "killed at "+end.FinishedAt.UTC().Format(time.TimeOnly))
	}
}

// KilledExitCode is the exit code of a process ended by SIGKILL.
const KilledExitCode = 137

func (l *eventList) addService(service Service) {
	listed := map[string]bool{}
	for _, state := range service.States {
		for pod := range state.Endpoints {
			listed[pod] = true
		}
		for _, pod := range slices.Sorted(maps.Keys(listed)) {
			subject := EndpointSubject(service.Name, pod)
			e := report.Event{Lane: report.LaneEndpoint, Subject: subject, Tone: report.Bad, Text: "not listed"}
			if endpoints := state.Endpoints[pod]; len(endpoints) > 0 {
				e.Tone, e.Text = toneOf(endpoints[0].Ready), endpoints[0].String()
			}
			l.addState(state.At, e)
		}
	}
}

// EndpointSubject names the row of one pod in one Service.
func EndpointSubject(service, pod string) string { return pod + " in " + service }

func describeEntry(entry wire.Entry) (report.Event, bool) {
	switch entry.Kind {
	case wire.Booted:
		return report.Event{Tone: report.Good, Text: fmt.Sprint("boot ", entry.Boot)}, true
	case wire.Requested:
		request := string(entry.Request.Protocol)
		if entry.Request.Target != "" {
			request += " " + entry.Request.Target
		}
		if LaneOf(entry) == report.LaneContainer {
			return report.Event{Tone: report.Neutral, Text: string(entry.Role) + " hook"}, true
		}
		return report.Event{Tone: toneOf(entry.Passed), Text: request + ": " + entry.Reply}, true
	case wire.Abandoned:
		text := fmt.Sprintf("the caller gave up after %d ms", entry.WaitedMillis)
		return report.Event{Tone: report.Bad, Text: text}, true
	case wire.Termed:
		return report.Event{Tone: report.Bad, Text: "SIGTERM"}, true
	case wire.Exited:
		return report.Event{Tone: report.Bad, Text: cmp.Or(entry.Reply, "exit")}, true
	default:
		return report.Event{}, false
	}
}

func toneOf(good bool) report.Tone { return choose(good, report.Good, report.Bad) }

func choose[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
