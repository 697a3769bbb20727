package main

import (
	"regexp/syntax"
	"slices"
	"testing"

	"probe-conformance/internal/machine/release"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/suites"
	"probe-conformance/tools/prove/faults"
	"probe-conformance/tools/prove/webhook"
)

// spell lists every string that a pattern of literals and alternatives matches. For any other pattern it returns none.
func spell(pattern *syntax.Regexp) (spellings []string) {
	switch pattern.Op {
	case syntax.OpLiteral:
		return []string{string(pattern.Rune)}
	case syntax.OpEmptyMatch:
		return []string{""}
	case syntax.OpCapture, syntax.OpAlternate:
		for _, part := range pattern.Sub {
			spellings = append(spellings, spell(part)...)
		}
	case syntax.OpConcat:
		spellings = []string{""}
		for _, part := range pattern.Sub {
			var longer []string
			for _, start := range spellings {
				for _, end := range spell(part) {
					longer = append(longer, start+end)
				}
			}
			spellings = longer
		}
	}
	return spellings
}

// A spec that is renamed would otherwise drop out of a case unnoticed.
func TestCasesNameOnlyBehavioursThatExist(t *testing.T) {
	all := suites.Behaviours()
	for _, c := range Cases() {
		pattern, err := syntax.Parse(c.runs(), syntax.Perl)
		if err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
		for _, id := range spell(pattern) {
			if id != "" && !slices.ContainsFunc(all, func(b behaviour.Behaviour) bool { return b.ID == id }) {
				t.Errorf("%s names %s, which is not a behaviour", c.Name, id)
			}
		}
		if !c.isHarmless() && !c.runsGate() && len(matching(all, c.MustFail)) == 0 {
			t.Errorf("%s names no behaviour that must catch it", c.Name)
		}
	}
}

func TestThePartsAddUpToTheDefaultSet(t *testing.T) {
	for _, c := range Cases() {
		parts := slices.DeleteFunc([]string{replaySet, injectedSet, nodeSet}, func(set string) bool {
			return !c.answersTo(set)
		})
		if len(parts) > 1 || (len(parts) == 1) != c.answersTo(defaultSet) {
			t.Errorf("%s is in the sets %v", c.Name, parts)
		}
	}
}

func TestCasesAreComplete(t *testing.T) {
	names := Sets()
	var mutations []string
	for _, c := range Cases() {
		if slices.Contains(names, c.Name) || c.Summary == "" {
			t.Errorf("%s needs a name of its own and a summary", c.Name)
		}
		names = append(names, c.Name)
		if c.isReplay() && len(c.Issues) == 0 {
			t.Errorf("%s does not name the upstream issue that it replays", c.Name)
		}
		if c.Step == "" && !c.isHarmless() && !c.runsGate() {
			t.Errorf("%s does not name the step at which its behaviours must fail", c.Name)
		}
		if mutation, ok := c.Fault.(faults.Admission); ok && !slices.Contains(mutations, string(mutation)) {
			mutations = append(mutations, string(mutation))
		}
		compiled := false
		for _, setup := range []Setup{c.subject(), c.control()} {
			version, err := release.Parse(setup.Version)
			if err != nil {
				t.Errorf("%s: %v", c.Name, err)
			}
			compiled = compiled || version.Minor > release.Prebuilt.Minor
		}
		if compiled && !c.Compiled {
			t.Errorf("%s is in the wrong set: one of its releases is newer than any that is prebuilt", c.Name)
		}
	}
	if slices.Sort(mutations); !slices.Equal(mutations, webhook.Names()) {
		t.Errorf("the cases use the mutations\n%v\nbut the fault webhook has\n%v", mutations, webhook.Names())
	}
}
