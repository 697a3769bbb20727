package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"probe-conformance/internal/report/escape"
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
	fixed          changeKind = "Fixed"
	newlyTested    changeKind = "Newly tested, and passing"
	deselected     changeKind = "Left out by the selection"
)

// Change is one behaviour that did not pass in both runs.
type Change struct {
	ID            string
	Level         Level
	Before, After Outcome
	// Detail is why it does not pass in the new run.
	Detail string

	kind      changeKind
	objection objection
}

// NodeChange is one node that was not healthy in both runs.
type NodeChange struct {
	Name, Detail string

	kind      changeKind
	objection objection
}

// Comparison is what differs between a baseline and a new run.
type Comparison struct {
	Old, New    *Report
	Changes     []Change
	NodeChanges []NodeChange
}

// Against is the run as judged against a baseline. It keeps what a comparison needs of that one.
func (r *Report) Against(baseline *Report) *Report {
	judged := *r
	judged.Baseline = baseline.Normalized()
	judged.Baseline.Baseline = nil
	for i := range judged.Baseline.Results {
		result := &judged.Baseline.Results[i]
		result.Timeline, result.TimelineOmitted, result.Evidence = []Event{}, 0, nil
	}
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
	return c
}

func (c *Comparison) compareBehaviour(id string, was, now Result, leftOut bool) {
	change := Change{ID: id, Level: cmp.Or(now.Level, was.Level), Before: cmp.Or(was.Outcome, Absent), After: cmp.Or(now.Outcome, Absent), Detail: detail(now)}
	if change.kind, change.objection = c.classify(was, now, leftOut); change.Level != Required {
		change.objection = objection{}
	}
	if change.kind != "" {
		c.Changes = append(c.Changes, change)
	}
}

// classify gives the kind of a change, if it is one, and the objection to it were the behaviour required.
func (c *Comparison) classify(was, now Result, leftOut bool) (changeKind, objection) {
	switch before, after := was.Outcome, now.Outcome; {
	case after == Passed && before == Passed:
	case after == Passed && before.Violated():
		return fixed, objection{}
	case after == Passed:
		return newlyTested, objection{}
	case after.Violated() && before.Violated() && sameFailure(was, now):
		return stillFailing, objection{}
	// Nothing that held was lost, so the bug counts as it would with no baseline.
	case after == KnownBug && !before.Judged() && !c.New.Strict:
		return newlyFailing, objection{}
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
func sameFailure(was, now Result) bool {
	if was.Bug != nil && now.Bug != nil {
		return was.Bug.Link == now.Bug.Link
	}
	return was.Symptom == now.Symptom
}

func (c *Comparison) compareNodes() {
	// Upgrades rename nodes, so only their number can be compared.
	worse := len(c.New.NodesWith(Failed)) > len(c.Old.NodesWith(Failed))
	for _, node := range c.New.Nodes {
		switch change := (NodeChange{node.Name, node.Explanation(), notJudged, c.New.objectionToNode(node)}); {
		case node.Outcome == Failed && !worse:
			c.NodeChanges = append(c.NodeChanges, NodeChange{node.Name, node.Explanation(), stillFailing, objection{}})
		case node.Outcome == Failed:
			change.kind = newlyBroken
			fallthrough
		case node.Outcome == Inconclusive:
			c.NodeChanges = append(c.NodeChanges, change)
		}
	}
	if narrowed := c.New.Selection.Focus+c.New.Selection.LabelFilter != ""; len(c.New.Nodes) == 0 && !narrowed {
		for _, node := range slices.Concat(c.Old.NodesWith(Passed), c.Old.NodesWith(Failed)) {
			c.NodeChanges = append(c.NodeChanges, NodeChange{node.Name, node.Name + ": the new run swept no node.", noLongerTested, objection{ExitCannotJudge, "node", "no longer tested"}})
		}
	}
}

func byID(r *Report) map[string]Result {
	results := make(map[string]Result, len(r.Results))
	for _, result := range r.Results {
		results[result.ID] = result
	}
	return results
}

func detail(result Result) string {
	if result.Bug != nil {
		return fmt.Sprintf("%s (%s)", result.Bug.Title, result.Bug.Link)
	}
	return escape.Headline(result.Message)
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
