package judge

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/report"
)

// Bug is matched by behaviour, kubelet version and symptom, all three.
type Bug struct {
	Title    string
	Link     string
	Versions []Range
	IDs      []string
	Symptoms []string
	// Race is set for a bug that an affected kubelet does not show on every run.
	Race bool
	// RacingIDs show the bug only in some runs, although the others always do.
	RacingIDs []string
}

// Range is the releases from From up to, and not including, Fixed.
type Range struct{ From, Fixed string }

// Releases words the bug's ranges.
func (b Bug) Releases() string {
	var ranges []string
	for _, r := range b.Versions {
		ranges = append(ranges, fmt.Sprintf("%s up to but not %s", r.From, r.Fixed))
	}
	return strings.Join(ranges, "; ")
}

func (b Bug) covers(result report.Result) bool {
	kubelet, err := version.ParseGeneric(result.KubeletVersion)
	return err == nil && slices.Contains(b.IDs, result.ID) && slices.ContainsFunc(b.Versions, func(r Range) bool {
		return kubelet.AtLeast(version.MustParseGeneric(r.From)) && kubelet.LessThan(version.MustParseGeneric(r.Fixed))
	})
}

// markKnownBug turns a failure that matches a listed bug into known-bug.
func markKnownBug(result *report.Result) {
	for _, bug := range KnownBugs {
		if result.Outcome == report.Failed && bug.covers(*result) && slices.Contains(bug.Symptoms, result.Symptom) {
			result.Outcome, result.Bug = report.KnownBug, &report.Bug{Title: bug.Title, Link: bug.Link, Versions: bug.Releases()}
			result.Bug.Race = bug.Race || slices.Contains(bug.RacingIDs, result.ID)
		}
	}
}

// BugsNotSeen points out each listed bug whose main behaviour passed, and no other failed, on a kubelet said to have it.
func BugsNotSeen(results []report.Result) []string {
	var notes []string
	for _, bug := range KnownBugs {
		main := slices.IndexFunc(results, func(r report.Result) bool { return r.ID == bug.IDs[0] && r.Outcome == report.Passed && bug.covers(r) })
		shown := slices.ContainsFunc(results, func(r report.Result) bool { return r.Bug != nil && r.Bug.Link == bug.Link })
		if main < 0 || shown {
			continue
		}
		cause := "this build may have the fix, or the list may be out of date"
		if bug.Race {
			cause = "it is a race, so this run may have missed it"
		}
		notes = append(notes, fmt.Sprintf("A known bug did not show on kubelet %s: %s (%s); %s.", results[main].KubeletVersion, bug.Title, bug.Link, cause))
	}
	return notes
}
