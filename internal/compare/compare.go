// Package compare judges a run against a baseline.
package compare

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"probe-conformance/internal/plain"
	"probe-conformance/internal/report"
)

// Absent stands for the outcome of a behaviour that a run has no result for.
const Absent report.Outcome = "absent"

// Change is one behaviour in both runs.
type Change struct {
	ID            string
	Level         report.Level
	Before, After report.Outcome
	// Detail is why it does not pass in the new run.
	Detail string
	// Status is the exit status that this change alone would give.
	Status int
}

// Comparison is what differs between a baseline and a new run.
type Comparison struct {
	Old, New *report.Report

	NewlyFailing   []Change
	NoLongerTested []Change
	// Untested is inconclusive now, and was not judged in the baseline either.
	Untested     []Change
	StillFailing []Change
	Fixed        []Change
	// NewlyTested passes now, and was not judged in the baseline.
	NewlyTested []Change
	// Deselected was judged in the baseline, and the user left it out of the new run.
	Deselected []Change

	// ClusterChanges says how versions, runtimes and nodes differ.
	ClusterChanges []string
}

// Compare sorts every behaviour of two runs by what became of it.
func Compare(baseline, current *report.Report) Comparison {
	c := Comparison{Old: baseline, New: current, ClusterChanges: clusterChanges(baseline, current)}
	before, after := byID(baseline), byID(current)
	ids := make([]string, 0, len(before)+len(after))
	for _, result := range slices.Concat(baseline.Results, current.Results) {
		ids = append(ids, result.ID)
	}
	slices.Sort(ids)
	deselected := deselection(current.Selection)
	for _, id := range slices.Compact(ids) {
		was, now := before[id], after[id]
		change := Change{
			ID:     id,
			Level:  cmp.Or(now.Level, was.Level),
			Before: cmp.Or(was.Outcome, Absent),
			After:  cmp.Or(now.Outcome, Absent),
			Detail: detail(now),
		}
		list, status := c.classify(change, was.Symptom != "" && was.Symptom == now.Symptom, deselected(id))
		if list == nil {
			continue
		}
		if change.Level == report.Required {
			change.Status = status
		}
		*list = append(*list, change)
	}
	return c
}

// classify gives the list that a change belongs in, if any, and its exit status were it required.
func (c *Comparison) classify(change Change, sameSymptom, deselected bool) (*[]Change, int) {
	was, now := change.Before, change.After
	switch {
	case now == report.Passed && was == report.Passed:
		return nil, report.ExitHolds
	case now == report.Passed && was.Violated():
		return &c.Fixed, report.ExitHolds
	case now == report.Passed:
		return &c.NewlyTested, report.ExitHolds

	// A baseline with a known bug accepts that bug, not whatever else breaks the same behaviour.
	case now == report.Failed && was == report.KnownBug && !sameSymptom:
		return &c.NewlyFailing, report.ExitBroken
	case now.Violated() && was.Violated():
		return &c.StillFailing, report.ExitHolds
	// Nothing that held was lost, so the bug counts as it would with no baseline.
	case now == report.KnownBug && was != report.Passed && !c.New.Strict:
		return &c.NewlyFailing, report.ExitHolds
	case now.Violated():
		return &c.NewlyFailing, report.ExitBroken

	case was.Judged() && deselected && now != report.Inconclusive:
		return &c.Deselected, report.ExitHolds
	case was.Judged():
		return &c.NoLongerTested, report.ExitCannotJudge
	case now == report.Inconclusive && was == report.Inconclusive:
		return &c.Untested, report.ExitHolds
	case now == report.Inconclusive:
		return &c.Untested, report.ExitCannotJudge
	}
	return nil, report.ExitHolds
}

func byID(r *report.Report) map[string]report.Result {
	results := make(map[string]report.Result, len(r.Results))
	for _, result := range r.Results {
		results[result.ID] = result
	}
	return results
}

func detail(result report.Result) string {
	if result.Bug != nil {
		return fmt.Sprintf("%s (%s)", result.Bug.Title, result.Bug.Link)
	}
	return plain.Headline(result.Message)
}

// deselection also applies the patterns, since the list names only behaviours that the new run's release has.
func deselection(selection report.Selection) func(id string) bool {
	listed := make(map[string]bool, len(selection.Deselected))
	for _, id := range selection.Deselected {
		listed[id] = true
	}
	focus, focusErr := regexp.Compile(selection.Focus)
	skip, skipErr := regexp.Compile(selection.Skip)
	return func(id string) bool {
		return selection.NodesOnly || listed[id] ||
			focusErr == nil && !focus.MatchString(id) ||
			skipErr == nil && selection.Skip != "" && skip.MatchString(id)
	}
}
