package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Absent stands for the outcome of a behaviour that a run has no result for.
const Absent Outcome = "absent"

// changeKind is the title of the list that a change is shown in.
type changeKind string

const (
	newlyFailing   changeKind = "Newly failing"
	newlyBroken    changeKind = "Newly broken"
	noLongerTested changeKind = "No longer tested"
	notJudged      changeKind = "Inconclusive"
	stillFailing   changeKind = "Still failing"
	waived         changeKind = "Failing, and waived"
	knownRace      changeKind = "Known bugs that show only in some runs"
	fixed          changeKind = "Fixed"
	newlyTested    changeKind = "Newly tested, and passing"
	deselected     changeKind = "Left out by the selection"
)

// change is what became of one behaviour, node or fault.
type change struct {
	// key is as in Verdict.
	key, text string
	kind      changeKind
	objection objection
}

// Comparison is what differs between a baseline and a new run.
type Comparison struct {
	Old, New                  *Report
	behaviours, nodes, faults []change
}

// Against is the run as judged against a baseline. It keeps what a comparison needs of that one.
func (r *Report) Against(baseline *Report) *Report {
	judged := *r
	judged.Baseline = baseline.Brief()
	judged.Baseline.Baseline = nil
	return &judged
}

// Saved is the run as a later command sees it. That command was not interrupted, so to it an interruption is an error.
func (r *Report) Saved() *Report {
	saved := *r
	if saved.Interrupted {
		saved.Interrupted, saved.Error = false, cmp.Or(r.Error, "The run was interrupted.")
	}
	return &saved
}

// Comparison sorts every behaviour and node by what became of it since the baseline, which the run must have.
func (r *Report) Comparison() Comparison {
	c := Comparison{Old: r.Baseline, New: r}
	before, after := byID(c.Old), byID(c.New)
	leftOut := deselection(r.Selection)
	for _, id := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		c.compareBehaviour(id, before[id], after[id], leftOut(id))
	}
	c.compareNodes()
	c.compareFaults()
	return c
}

// compareBehaviour goes group by group, so that a pool which is mended does not hide another that broke.
func (c *Comparison) compareBehaviour(id string, before, after Result, leftOut bool) {
	level := cmp.Or(after.Level, before.Level)
	for _, now := range after.EachRun() {
		earlier, samePool := counterparts(before.EachRun(), now)
		if !samePool && now.Outcome == Skipped && after.Outcome != Skipped {
			continue // a new pool lacks a feature, and the behaviour is still tested on another
		}
		var gravest change
		for _, was := range earlier {
			kind, o := c.classify(was, now, leftOut)
			if gravest.kind == "" || Gravest(gravest.objection.status, o.status) != gravest.objection.status {
				gravest = change{id, describeChange(id, level, was, now, len(after.Runs) > 1), kind, o}
			}
		}
		if level != Required {
			gravest.objection = objection{}
		}
		if gravest.kind != "" {
			c.behaviours = append(c.behaviours, gravest)
		}
	}
}

// counterparts are the baseline's runs in the same pool, and on the same kubelet, as far as there are any.
func counterparts(earlier []GroupRun, now GroupRun) (runs []GroupRun, samePool bool) {
	runs = slices.DeleteFunc(slices.Clone(earlier), func(was GroupRun) bool { return was.Pool != now.Pool })
	if len(runs) == 0 {
		return earlier, false
	}
	if same := slices.DeleteFunc(slices.Clone(runs), func(was GroupRun) bool { return was.KubeletVersion != now.KubeletVersion }); len(same) > 0 {
		return same, true
	}
	return runs, true
}

func describeChange(id string, level Level, was, now GroupRun, withGroup bool) string {
	text := fmt.Sprintf("%s: %s -> %s", id, cmp.Or(was.Outcome, Absent).Word(), cmp.Or(now.Outcome, Absent).Word())
	if withGroup {
		text += " in " + now.Group
	}
	if level == Advisory {
		text += " (advisory)"
	}
	if now.Bug != nil {
		return fmt.Sprintf("%s: %s (%s)", text, now.Bug.Title, now.Bug.Link)
	}
	return strings.TrimSuffix(text+": "+now.Message, ": ")
}

// classify gives the kind of a change, if it is one, and the objection to it were the behaviour required.
func (c *Comparison) classify(was, now GroupRun, leftOut bool) (changeKind, objection) {
	switch before, after := was.Outcome, now.Outcome; {
	case after == Passed && before == Passed:
	case after == Passed && before.Violated():
		return fixed, objection{}
	case after == Passed:
		return newlyTested, objection{}
	case now.Waived != "":
		return waived, objection{}
	case after.Violated() && before.Violated() && sameFailure(was, now):
		return stillFailing, objection{}
	// Nothing that held was lost, so the bug counts as it would with no baseline.
	case after == KnownBug && !before.Judged() && !c.New.Strict:
		return newlyFailing, objection{}
		// The baseline's kubelet had the bug too, and was only lucky.
	case after == KnownBug && before == Passed && now.Bug != nil && now.Bug.Race && was.KubeletVersion == now.KubeletVersion && !c.New.Strict:
		return knownRace, objection{}
	case after.Violated():
		return newlyFailing, objection{ExitBroken, requiredBehaviour, "newly failing"}
	case before.Judged() && leftOut && after != Inconclusive:
		return deselected, objection{}
	case before.Judged():
		return noLongerTested, objection{ExitCannotJudge, requiredBehaviour, "no longer tested"}
	case after == Inconclusive:
		return notJudged, objection{ExitCannotJudge, requiredBehaviour, "could not be tested"}
	}
	return "", objection{}
}

// sameFailure is false for a new symptom under an old ID: a baseline accepts one failure, not whatever else breaks the behaviour.
func sameFailure(was, now GroupRun) bool {
	if was.Bug != nil && now.Bug != nil {
		return was.Bug.Link == now.Bug.Link
	}
	return was.Symptom == now.Symptom
}

func byID(r *Report) map[string]Result {
	results := make(map[string]Result, len(r.Results))
	for _, result := range r.Results {
		results[result.ID] = result
	}
	return results
}

// deselection also applies the patterns, since the list names only behaviours that the new run's release has.
func deselection(selection Selection) func(id string) bool {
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
