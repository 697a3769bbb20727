package report

import (
	"fmt"
	"slices"
)

// Section is one titled list, ready for any output to escape and show.
type Section struct {
	Title string
	Items []string
}

// A list of what is unremarkable, such as everything outside a focus, is given as a count beyond this length.
const longestQuietList = 10

// Sections lists what is not empty, gravest first.
func (c Comparison) Sections() []Section {
	items := map[changeKind][]string{}
	for _, change := range slices.Concat(c.faults, c.nodes, c.behaviours) {
		items[change.kind] = append(items[change.kind], change.text)
	}
	var sections []Section
	for _, kind := range []changeKind{newlyBroken, newlyFailing, noLongerTested, notJudged, stillFailing, waived, knownRace, fixed, newlyTested, deselected} {
		if n := len(items[kind]); n > longestQuietList && (kind == newlyTested || kind == deselected) {
			items[kind] = []string{fmt.Sprint(n, " in all")}
		}
		sections = append(sections, Section{string(kind), items[kind]})
	}
	sections = append(sections, Section{"Changes in the cluster", clusterChanges(c.Old, c.New)}, Section{"Notes on the baseline", c.notes()})
	return slices.DeleteFunc(sections, func(section Section) bool { return len(section.Items) == 0 })
}

func (c Comparison) notes() []string {
	var notes []string
	switch {
	case !c.Old.JudgedAnything():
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
