package compare

import (
	"fmt"
	"slices"

	"probe-conformance/internal/plain"
	"probe-conformance/internal/report"
)

// ExitStatus is the status of a run that was judged against a baseline.
func (c Comparison) ExitStatus() int {
	if c.New.Interrupted {
		return report.ExitInterrupted
	}
	return c.Verdict().Status
}

// Verdict judges the two reports as they stand: an interrupted run is one more that could not judge everything.
func (c Comparison) Verdict() report.Verdict {
	if reasons := c.regressions(); len(reasons) > 0 {
		return report.Verdict{Status: report.ExitBroken, Word: "Regressed", Reason: report.Sentence(reasons)}
	}
	if reasons := c.doubts(); len(reasons) > 0 {
		return report.Verdict{Status: report.ExitCannotJudge, Word: "Could not judge", Reason: report.Sentence(reasons)}
	}
	return report.Verdict{Status: report.ExitHolds, Word: "No regression", Reason: "Nothing required is worse than in the baseline."}
}

func (c Comparison) regressions() []string {
	var reasons []string
	if n := counting(c.NewlyFailing); n > 0 {
		reasons = append(reasons, plain.Count(n, "required behaviour")+" newly failing")
	}
	// Upgrades rename nodes, so only their number can be compared.
	if was, now := len(c.Old.NodesWith(report.Failed)), len(c.New.NodesWith(report.Failed)); now > was {
		reasons = append(reasons, fmt.Sprintf("%s, up from %d", plain.Count(now, "broken node"), was))
	}
	return reasons
}

func (c Comparison) doubts() []string {
	var reasons []string
	switch {
	case c.New.Interrupted:
		reasons = append(reasons, "the new run was interrupted")
	case c.New.Error != "":
		reasons = append(reasons, "the new run stopped with an error ("+plain.Headline(c.New.Error)+")")
	case !judgedAnything(c.New):
		reasons = append(reasons, "the new run judged nothing")
	case c.lostSweep():
		reasons = append(reasons, "the baseline tested nodes and the new run tested none")
	}
	if n := counting(c.NoLongerTested); n > 0 {
		reasons = append(reasons, plain.Count(n, "required behaviour")+" no longer tested")
	}
	if n := counting(c.Untested); n > 0 {
		reasons = append(reasons, plain.Count(n, "required behaviour")+" newly inconclusive")
	}
	if n := len(c.New.NodesWith(report.Inconclusive)); n > 0 && !c.New.AllowUntested {
		reasons = append(reasons, plain.Count(n, "node")+" could not be tested")
	}
	return reasons
}

func (c Comparison) lostSweep() bool {
	selection := c.New.Selection
	narrowed := selection.Focus != "" || selection.LabelFilter != ""
	return judgedNodes(c.Old) && len(c.New.Nodes) == 0 && !narrowed
}

// counting is the number of changes that affect the exit status.
func counting(changes []Change) int {
	n := 0
	for _, change := range changes {
		if change.Status != report.ExitHolds {
			n++
		}
	}
	return n
}

func judgedNodes(r *report.Report) bool {
	return slices.ContainsFunc(r.Nodes, func(node report.NodeResult) bool { return node.Outcome.Judged() })
}

func judgedAnything(r *report.Report) bool {
	if r.Selection.NodesOnly {
		return judgedNodes(r)
	}
	return slices.ContainsFunc(r.Results, func(result report.Result) bool { return result.Outcome.Judged() })
}
