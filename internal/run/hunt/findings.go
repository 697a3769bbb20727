package hunt

import (
	"cmp"
	"fmt"
	"slices"

	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/harness"
)

// finding is the violations of one kind: those of one known bug, or else those of one rule with one symptom.
type finding struct {
	violation report.Violation
	// example is the one that shows it best, and examples are the smallest that did in the hunt.
	example
	examples []example
	// scenarios counts those that showed it. shown and replayed give the rate of the best.
	scenarios, shown, replayed int
	// untimed is whether any showed it by an order or a count, which no load on the node can explain.
	untimed bool
}

// tally counts the scenarios that put a rule to the test, and those of them that were too noisy to tell.
type tally struct {
	tested, noisy int
	// seen is what the first noisy one showed.
	seen string
}

// example is a scenario that showed a finding, and its history.
type example struct {
	scenario Scenario
	record   timeline.Record
}

const mostExamples = 8

func (f *finding) includes(v report.Violation) bool {
	if f.violation.Bug != nil || v.Bug != nil {
		return f.violation.Bug != nil && v.Bug != nil && f.violation.Bug.Link == v.Bug.Link
	}
	return f.violation.Rule == v.Rule && f.violation.Symptom == v.Symptom
}

func (f *finding) isIn(record timeline.Record) bool {
	violations, _ := judge.Violations(record)
	return slices.ContainsFunc(violations, f.includes)
}

func (f *finding) headline() string {
	if bug := f.violation.Bug; bug != nil {
		return "a known bug: " + bug.Title
	}
	return f.violation.Seen + ", against the rule " + f.violation.Rule
}

// judge counts a history in, and returns the findings that it is the first to show.
func (h *hunter) judge(s Scenario, record timeline.Record, doubt error) (first []*finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if doubt != nil {
		h.doubts = append(h.doubts, doubt.Error())
		return nil
	}
	h.judged++
	if err := harness.SaveHistory(fmt.Sprint("hunt.", h.Report.RunID, ".", h.judged), record); err != nil {
		h.Stop(err)
	}
	checks := model.Check(record)
	h.count(checks, record)
	violations, _ := judge.Violations(record)
	for _, v := range violations {
		if !slices.ContainsFunc(h.findings, func(f *finding) bool { return f.includes(v) }) {
			first = append(first, &finding{violation: v, example: example{s, record}})
			h.findings = append(h.findings, first[len(first)-1])
		}
	}
	for _, f := range h.findings {
		if !slices.ContainsFunc(violations, f.includes) {
			continue
		}
		f.scenarios++
		f.untimed = f.untimed || slices.ContainsFunc(checks, func(c model.Finding) bool {
			return c.Grade == model.Broken && !c.Timed && f.includes(judge.AsViolation(c, record))
		})
		f.examples = append(f.examples, example{s, record})
		slices.SortStableFunc(f.examples, func(a, b example) int { return len(a.scenario.Encode()) - len(b.scenario.Encode()) })
		f.examples = f.examples[:min(len(f.examples), mostExamples)]
	}
	return first
}

// count does not take what a known bug explains for noise.
func (h *hunter) count(checks []model.Finding, record timeline.Record) {
	noisy := slices.DeleteFunc(slices.Clone(checks), func(c model.Finding) bool { return c.Grade != model.Noisy || judge.AsViolation(c, record).Bug != nil })
	for _, rule := range model.Rules {
		t := h.tallies[rule]
		ofRule := func(c model.Finding) bool { return c.Rule == rule }
		if slices.ContainsFunc(checks, ofRule) {
			t.tested++
		}
		if i := slices.IndexFunc(noisy, ofRule); i >= 0 {
			t.noisy, t.seen = t.noisy+1, cmp.Or(t.seen, noisy[i].Seen)
		}
		h.tallies[rule] = t
	}
}
