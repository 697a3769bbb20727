package sweep

import (
	"testing"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

func TestJudgeHistory(t *testing.T) {
	const swap = 5
	// changes sees one thing up to a second, and another from then on.
	changes := func(before sight, second int, after sight) func(int) sight {
		return func(now int) sight {
			if now < second {
				return before
			}
			return after
		}
	}
	always := func(s sight) func(int) sight { return changes(s, 0, s) }
	for name, c := range map[string]struct {
		check   check
		sees    func(second int) sight
		outage  bool
		want    finding
		decided int
	}{
		"prompt":                      {service, changes(sawOld, 6, sawNew), false, passed(), 7},
		"a slow kube-proxy":           {service, changes(sawOld, 22, sawNew), false, passed(), 23},
		"frozen before the Service":   {service, always(sawNothing), false, failed(unanswered, ""), 20},
		"frozen after it":             {service, always(sawOld), false, failed(stale, ""), 25},
		"readiness ignored":           {service, always(sawMixture), false, failed(erratic, ""), 25},
		"late, so judged by the swap": {service, changes(sawNothing, 15, sawOld), false, failed(stale, ""), 25},
		"DNS cached for 30 s":         {dns, changes(sawOld, 37, sawNew), false, passed(), 38},
		"absence cached for 30 s":     {dns, changes(sawNoRecord, 32, sawNew), false, passed(), 33},
		"DNS cached for longer":       {dns, always(sawOld), false, failed(stale, ""), 50},
		"DNS never publishes":         {dns, always(sawNoRecord), false, failed(unpublished, ""), 45},
		"DNS is gone":                 {dns, always(sawNothing), false, failed(unanswered, ""), 20},
		"the observer dies":           {service, changes(sawOld, 10, blind), false, unknown(""), 25},
		"the observer was starved":    {service, changes(blind, 18, sawOld), false, unknown(""), 25},
		"catching up after an outage": {service, changes(sawOld, 70, sawNew), true, passed(), 71},
		"still stale after an outage": {service, always(sawOld), true, unknown(""), 115},
		"right only every other time": {service, func(now int) sight { return []sight{sawOld, sawNew}[now%2] }, false, failed(stale, ""), 26},
	} {
		h, got, second := history{swapped: at(swap)}, finding{}, -1
		for !got.decided() && second < 200 {
			second++
			h.samples = append(h.samples, sample{at: at(second), sight: c.sees(second)})
			if second >= swap {
				got = h.judge(c.check, 1, c.outage)
			}
		}
		if got.outcome != c.want.outcome || got.symptom != c.want.symptom || second != c.decided {
			t.Errorf("%s: got %+v at %d s, want %+v at %d s", name, got, second, c.want, c.decided)
		}
	}
}

func TestLittlePatienceDoesNotMakeCachingAFault(t *testing.T) {
	h := history{swapped: epoch}
	for second := range 31 {
		h.samples = append(h.samples, sample{at: at(second), sight: sawOld})
	}
	if got := h.judge(dns, 0.5, false); got.outcome == report.Failed {
		t.Errorf("got %+v", got)
	}
}

func TestOneWrongAnswerSpoilsABatch(t *testing.T) {
	b := &backends{leaving: member{pod: "old", ip: "10.0.0.1"}, joining: member{pod: "new", ip: "10.0.0.2"}}
	for want, attempts := range map[sight][]wire.Attempt{
		sawNew:     {{Pod: "new"}, {Pod: "new"}},
		sawOld:     {{Pod: "old"}},
		sawMixture: {{Pod: "new"}, {Pod: "old"}, {Pod: "new"}},
		sawNothing: {{Error: wire.Refused}},
		blind:      nil,
	} {
		if got, _ := sightOfConnections(attempts, b); got != want {
			t.Errorf("%v: got %d, want %d", attempts, got, want)
		}
	}
	for want, answers := range map[sight][]wire.Resolution{
		sawNew:      {{Records: []string{"10.0.0.2"}}},
		sawOld:      {{Records: []string{"10.0.0.1"}}},
		sawMixture:  {{Records: []string{"10.0.0.1", "10.0.0.2"}}},
		sawNoRecord: {{Error: wire.NXDomain}, {}},
		sawNothing:  {{Error: wire.TimedOut}},
	} {
		if got, _ := sightOfAnswers(answers, b); got != want {
			t.Errorf("%v: got %d, want %d", answers, got, want)
		}
	}
}
