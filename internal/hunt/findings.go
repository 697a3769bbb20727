package hunt

import (
	"cmp"
	"fmt"
	"slices"

	"probe-conformance/internal/driver"
	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

// finding gathers the violations of one kind: those of one known bug, or else those of one rule with one symptom.
type finding struct {
	violation report.Violation
	// example is the scenario that shows it most reliably. examples are the smallest that showed it during the hunt.
	example
	examples []example
	// scenarios counts those that showed it. The best example showed it in shown of replayed replays.
	scenarios, shown, replayed int
	// independentOfLoad is whether a scenario showed it by an order or a count, which a busy node cannot explain.
	independentOfLoad bool
}

// ruleCounts counts the scenarios that exercised a rule, and those of them whose timing was too noisy to judge.
type ruleCounts struct {
	tested, noisy int
	// seen is what the first noisy one showed.
	seen string
}

// example is a scenario that showed a finding, and its history.
type example struct {
	scenario Scenario
	record   timeline.Record
}

const maxExamples = 8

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

// judge adds a scenario's history to the counts and findings, and returns the findings that it is the first to show.
// With an error, the history is no evidence.
func (h *hunter) judge(s Scenario, record timeline.Record, notEvidence error) (first []*finding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if notEvidence != nil {
		h.inconclusiveReasons = append(h.inconclusiveReasons, notEvidence.Error())
		return nil
	}
	h.judged++
	for p := range pairsOf(s) {
		h.pairs[p]++
	}
	if err := driver.SaveHistory(fmt.Sprint("hunt.", h.Report.RunID, ".", h.judged), record); err != nil {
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
		f.independentOfLoad = f.independentOfLoad || slices.ContainsFunc(checks, func(c model.Finding) bool {
			return c.Grade == model.Broken && !c.Timed && f.includes(judge.AsViolation(c, record))
		})
		f.examples = append(f.examples, example{s, record})
		slices.SortStableFunc(f.examples, func(a, b example) int {
			return len(a.scenario.Encode()) - len(b.scenario.Encode())
		})
		f.examples = f.examples[:min(len(f.examples), maxExamples)]
	}
	return first
}

// count adds a history to the counts of each rule. A late event that a known bug explains is not counted as noise.
func (h *hunter) count(checks []model.Finding, record timeline.Record) {
	noisy := slices.DeleteFunc(slices.Clone(checks), func(c model.Finding) bool {
		return c.Grade != model.Noisy || judge.AsViolation(c, record).Bug != nil
	})
	for _, rule := range model.Rules {
		t := h.counts[rule]
		ofRule := func(c model.Finding) bool { return c.Rule == rule }
		if slices.ContainsFunc(checks, ofRule) {
			t.tested++
		}
		if i := slices.IndexFunc(noisy, ofRule); i >= 0 {
			t.noisy, t.seen = t.noisy+1, cmp.Or(t.seen, noisy[i].Seen)
		}
		h.counts[rule] = t
	}
}
