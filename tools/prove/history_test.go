package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	bugs "probe-conformance/internal/judge"
)

func TestEachPastBugHasAReplayOrAReason(t *testing.T) {
	g := NewWithT(t)
	h, err := loadHistory(Judge(Cases(), nil, nil))
	g.Expect(h.Bugs, err).NotTo(BeEmpty())
	for _, bug := range h.Bugs {
		if hasReplay := bug.Verdict == NotRun; hasReplay == (bug.WhyNot != "") {
			t.Errorf("%d needs either a replay that exists, or a reason why it has none", bug.Number)
		}
		if missed := bug.Unaided != nil && !bug.Unaided.caught(); missed != (bug.Lacked != "") {
			t.Errorf("%d must say what the suite lacked if, and only if, it was missed", bug.Number)
		}
		g.Expect(h.LeftOut).NotTo(ContainElement(bug.Number))
	}
}

// Otherwise a run on the bad release would call the bug a new failure.
func TestTheBugOfEachReplayIsKnownOnItsBadReleaseAndNotOnItsGoodOne(t *testing.T) {
	for _, c := range replays {
		known := func(release string) bool {
			return slices.ContainsFunc(bugs.KnownBugs, func(bug bugs.Bug) bool {
				issue := "kubernetes/kubernetes#" + bug.Link[strings.LastIndex(bug.Link, "/")+1:]
				return slices.Contains(c.Issues, issue) && bug.Affects(release)
			})
		}
		if c.Bad.DisabledFeatureGate == "" {
			NewWithT(t).Expect(fmt.Sprint(known(c.Bad.Version), known(c.Good.Version))).To(Equal("true false"), c.Name)
		}
	}
}

func TestTheRatesLeaveOutWhatWasNotMeasuredOrIsOutOfReach(t *testing.T) {
	summary := history{Bugs: []pastBug{
		{Unaided: &unaided{Hunt: true}, Verdict: Caught}, {Unaided: &unaided{}, Verdict: Missed},
		{Unaided: &unaided{Specs: true}, KnownBefore: true, Verdict: Caught}, {Verdict: NotRun}, {OutOfReach: true},
	}}.Summary()
	NewWithT(t).Expect(summary).To(HaveExactElements(ContainSubstring("5 bugs. A cluster that the suite makes can show 4"),
		MatchRegexp(`1 of 2 \(50%\).*1 of 1 \(100%\)`), ContainSubstring("2 of 4 (50%)")))
}
