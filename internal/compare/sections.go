package compare

import (
	"fmt"

	"probe-conformance/internal/plain"
	"probe-conformance/internal/report"
)

// Section is one list of a comparison, ready for any output to escape and show.
type Section struct {
	Title string
	Items []string
}

// A list of what is unremarkable, such as everything outside a focus, is given as a count beyond this length.
const longestQuietList = 10

// Sections lists what is not empty, gravest first.
func (c Comparison) Sections() []Section {
	var sections []Section
	add := func(title string, items []string) {
		if len(items) > 0 {
			sections = append(sections, Section{title, items})
		}
	}
	add("Newly failing", describe(c.NewlyFailing))
	add(fmt.Sprintf("Broken nodes (%d in the baseline)", len(c.Old.NodesWith(report.Failed))), explain(c.New.NodesWith(report.Failed)))
	add("No longer tested", describe(c.NoLongerTested))
	add("Inconclusive", describe(c.Untested))
	add("Untested nodes", explain(c.New.NodesWith(report.Inconclusive)))
	add("Still failing", describe(c.StillFailing))
	add("Fixed", describe(c.Fixed))
	add("Newly tested, and passing", summarise(c.NewlyTested))
	add("Left out by the selection", summarise(c.Deselected))
	add("Changes in the cluster", c.ClusterChanges)
	add("Notes", c.notes())
	return sections
}

func describe(changes []Change) []string {
	var items []string
	for _, change := range changes {
		item := fmt.Sprintf("%s: %s -> %s", change.ID, change.Before.Word(), change.After.Word())
		if change.Level == report.Advisory {
			item += " (advisory)"
		}
		if change.Detail != "" {
			item += ": " + change.Detail
		}
		items = append(items, item)
	}
	return items
}

func summarise(changes []Change) []string {
	if len(changes) > longestQuietList {
		return []string{plain.Count(len(changes), "behaviour")}
	}
	return describe(changes)
}

func explain(nodes []report.NodeResult) []string {
	var items []string
	for _, node := range nodes {
		items = append(items, node.Explanation())
	}
	return items
}

func (c Comparison) notes() []string {
	var notes []string
	switch {
	case !judgedAnything(c.Old):
		notes = append(notes, "The baseline judged nothing, so the new run stands on its own.")
	case c.Old.Interrupted || c.Old.Error != "":
		notes = append(notes, "The baseline is from a run that did not finish, so it may lack behaviours.")
	}
	if !c.New.StartedAt.IsZero() && c.New.StartedAt.Before(c.Old.StartedAt) {
		notes = append(notes, "The baseline is the later of the two runs. Check that they are in the order OLD NEW.")
	}
	if c.Old.ToolVersion != c.New.ToolVersion {
		notes = append(notes, fmt.Sprintf("The runs are from different releases of probe-conformance: %s and %s.", c.Old.ToolVersion, c.New.ToolVersion))
	}
	return notes
}
