package model

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

func (p *pod) checkEndpoints(service timeline.Service) {
	// Pods and EndpointSlices come by different watches, and either may be behind.
	lead := 3*time.Second + safetyFactor*p.backlog
	moment := func(at time.Time) timeline.Moment {
		return timeline.Moment{Lane: report.LaneEndpoint, Subject: timeline.EndpointSubject(service.Name, p.Name), At: at.Add(p.lag)}
	}
	t := p.test(Endpoints)
	var serving, terminating field
	serving.expect(exactly(time.Time{}, false))
	terminating.expect(exactly(time.Time{}, false))
	// Before 1.22 an endpoint has no condition but ready, and a terminating pod is not listed.
	old := p.kubeletBefore("1.22")
	for _, state := range p.States {
		at := p.onNode(state.At)
		serving.expect(expectation{at, state.Ready() || old && service.PublishesUnready, !state.Ready() || old && state.Terminating()})
		terminating.expect(expectation{at, state.Terminating(), !state.Terminating() || old})
	}
	for _, f := range []*field{&serving, &terminating} {
		f.expect(expectation{p.end.Add(-lead), true, true}) // what the pod's watch had yet to bring
	}
	end := p.end
	for _, state := range service.States {
		at, endpoints := p.onNode(state.At), slices.Compact(slices.Clone(state.Endpoints[p.Name]))
		if len(endpoints) == 0 && len(serving.observed) > 0 {
			end = earliest(end, at)
		}
		// The IP families have slices of their own, which change one after the other.
		if len(endpoints) != 1 {
			continue
		}
		e := endpoints[0]
		serving.observe(at, e.Serving)
		terminating.observe(at, e.Terminating)
		if e.Ready != (service.PublishesUnready || e.Serving && !e.Terminating) {
			symptom := word([2]string{"stale-endpoint", "unready-pod-published"}, e.Ready)
			t.on(moment(at)).never(true, symptom, "was listed by Service %s with %v", service.Name, e)
			return
		}
	}
	if len(serving.observed) == 0 {
		return
	}
	for name, f := range map[string]field{"serving": serving, "terminating": terminating} {
		o, found := f.unexplained(lead)
		t.on(moment(o.at)).never(found, "wrong-endpoint", "was listed by Service %s with %s=%t, which its status gave no cause for", service.Name, name, o.value)
		for _, l := range f.lags(end, false) {
			t.on(moment(l.at.Add(l.took))).within(l.took, p.ofReport(), "stale-endpoint", "was still listed by Service %s with %s=%t, %v after its status had changed", service.Name, name, !l.value, round(l.took))
		}
	}
}
