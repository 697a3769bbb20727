package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

func (p *pod) checkEndpoints(service timeline.Service) {
	// Pods and EndpointSlices come by different watches, and either one may be this far behind.
	slack := 3*time.Second + safetyFactor*p.backlog
	testAt := func(at time.Time) test {
		subject := timeline.EndpointSubject(service.Name, p.Name)
		t := p.test(Endpoints)
		t.note(Mirrored, service.Mirrored)
		t.note(SidecarPort, p.sidecarHasPort(service.PortName))
		return t.showing(timeline.Moment{Lane: report.LaneEndpoint, Subject: subject, At: at.Add(p.clockOffset)})
	}
	serving, terminating := p.expectedEndpoint(service, slack)
	listedUntil := p.historyEnd
	for _, state := range service.States {
		at, endpoints := p.onNode(state.At), slices.Compact(slices.Clone(state.Endpoints[p.Name]))
		if len(endpoints) == 0 && len(serving.observed) > 0 {
			listedUntil = earliest(listedUntil, at)
		}
		// Each IP family has its own EndpointSlice, and they change one after the other. Wait until they agree.
		if len(endpoints) != 1 {
			continue
		}
		e := endpoints[0]
		serving.observe(at, e.Serving)
		terminating.observe(at, e.Terminating)
		if e.Ready != (service.PublishesUnready || e.Serving && !e.Terminating) {
			id := symptom.StaleEndpoint
			if e.Ready {
				id = symptom.UnreadyPodPublished
			}
			testAt(at).broken(id, "was listed by Service %s with %v", service.Name, e)
			return
		}
	}
	if len(serving.observed) == 0 {
		listed := func(state timeline.ServiceState) bool { return len(state.Endpoints[p.Name]) > 0 }
		if took := p.longestReady(); took > 0 && slices.Contains(service.Selected, p.Name) &&
			!slices.ContainsFunc(service.States, listed) {
			testAt(p.historyEnd).timed(took, p.statusTolerance(), symptom.MissingEndpoint,
				"was ready for %v, and Service %s never listed it with a port", round(took), service.Name)
		}
		return
	}
	check := func(name string, f field) {
		change, found := f.firstUnexplained(slack)
		testAt(change.at).brokenIf(found, symptom.WrongEndpoint,
			"was listed by Service %s with %s=%t, although its status gave no cause for that",
			service.Name, name, change.value)
		for _, d := range f.delays(listedUntil, false) {
			testAt(d.due.Add(d.took)).timed(d.took, p.statusTolerance(), symptom.StaleEndpoint,
				"was still listed by Service %s with %s=%t, %v after its status had changed",
				service.Name, name, !d.value, round(d.took))
		}
	}
	check("serving", serving)
	check("terminating", terminating)
}

// longestReady is the longest time for which the pod was ready and not terminating.
func (p *pod) longestReady() (longest time.Duration) {
	since := never
	for _, state := range p.States {
		at := p.onNode(state.At)
		longest = max(longest, at.Sub(since))
		if since = earliest(since, at); !state.Ready() || state.Terminating() {
			since = never
		}
	}
	return max(longest, p.historyEnd.Sub(since))
}

func (p *pod) sidecarHasPort(name string) bool {
	return name != "" && slices.ContainsFunc(p.Requested.InitContainers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.Name == name })
	})
}

// expectedEndpoint works out from the pod's statuses what its endpoint may say at each time.
func (p *pod) expectedEndpoint(service timeline.Service, slack time.Duration) (serving, terminating field) {
	serving.expect(exactly(time.Time{}, false))
	terminating.expect(exactly(time.Time{}, false))
	// Before 1.22 an endpoint has no condition but ready, and a terminating pod is not listed. So it is in Endpoints.
	onlyReady := p.kubeletBefore("1.22") || service.Mirrored
	for _, state := range p.States {
		at := p.onNode(state.At)
		serving.expect(expectation{
			from:       at,
			canBeTrue:  state.Ready() || onlyReady && service.PublishesUnready,
			canBeFalse: !state.Ready() || onlyReady && state.Terminating(),
		})
		terminating.expect(expectation{at, state.Terminating(), !state.Terminating() || onlyReady})
	}
	// The pod's last changes may not have reached us when the history ended.
	serving.expect(either(p.historyEnd.Add(-slack)))
	terminating.expect(either(p.historyEnd.Add(-slack)))
	return serving, terminating
}
