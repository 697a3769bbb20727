package hunt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"probe-conformance/internal/judge"
	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
	"probe-conformance/internal/report/output"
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
	for _, f := range model.Check(record) {
		if f.Grade != model.Noisy {
			h.tested[f.Rule.ID]++
		}
	}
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
		f.examples = append(f.examples, example{s, record})
		slices.SortStableFunc(f.examples, func(a, b example) int { return len(a.scenario.Encode()) - len(b.scenario.Encode()) })
		f.examples = f.examples[:min(len(f.examples), mostExamples)]
	}
	return first
}

// report gives a result for each finding, and for each rule that has none.
func (h *hunter) report() (err error) {
	var results []report.Result
	for _, f := range h.findings {
		result, saveErr := h.result(f)
		results, err = append(results, result), errors.Join(err, saveErr)
	}
	for _, rule := range model.Rules {
		result := report.Result{ID: rule.ID, Level: report.Required, Outcome: report.Passed, Promise: rule.Promise, Source: rule.Source, Timeline: []report.Event{}}
		if h.tested[rule.ID] == 0 {
			result.Outcome, result.Message = report.Skipped, "no scenario put the rule to the test"
		}
		if !slices.ContainsFunc(h.findings, func(f *finding) bool { return f.violation.Rule == rule.ID }) {
			results = append(results, result)
		}
	}
	h.Report.Results = report.MergeRuns(results)
	if len(h.doubts) > 0 {
		h.Note("%s gave no evidence, the first because %s.", report.Count(len(h.doubts), "scenario"), h.doubts[0])
	}
	if len(h.doubts) > h.judged {
		return cmp.Or(err, errors.New("most scenarios gave no evidence: lower --procs, or lighten the machine's load"))
	}
	return err
}

func (h *hunter) result(f *finding) (report.Result, error) {
	// One bug can break several rules, and the history that is kept may show another than the first did.
	var offending []timeline.Moment
	for _, broken := range model.Violations(f.record) {
		if violation := judge.AsViolation(broken, f.record); f.includes(violation) {
			f.violation, offending = violation, broken.Evidence
			break
		}
	}
	v := f.violation
	result := report.Result{
		ID: v.Rule + "." + v.Symptom, Level: report.Required, Outcome: report.Failed, Promise: v.Promise, Source: v.Source, Symptom: v.Symptom, Bug: v.Bug,
		Seconds: f.record.Ended.Sub(f.record.Began).Seconds(), Cluster: h.player.target.Cluster, KubeletVersion: f.record.Kubelet,
	}
	if v.Bug != nil {
		result.ID, result.Outcome = result.ID+".known-"+strings.TrimSuffix(path.Base(v.Bug.Link), ".go"), report.KnownBug
	}
	result.Violations = []report.Violation{v}
	result.Message = fmt.Sprintf("%s\n%s showed it, and this one in %d of %d replays:\n%s", v.Seen, report.Count(f.scenarios, "scenario"), f.shown, f.replayed, f.scenario.Encode())
	result.Timeline, result.TimelineOmitted = timeline.Bound(f.record.Events(offending), timeline.MostEvents)

	folder := path.Dir(report.ScenarioFile(result.ID))
	result.Evidence = []string{report.ScenarioFile(result.ID), path.Join(folder, "history.json")}
	history, err := json.Marshal(f.record.ForModel())
	return result, cmp.Or(err, os.MkdirAll(filepath.Join(h.Dir, folder), 0o755),
		output.WriteFile(filepath.Join(h.Dir, result.Evidence[0]), f.scenario.Encode()), output.WriteFile(filepath.Join(h.Dir, result.Evidence[1]), history))
}
