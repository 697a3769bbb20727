package judge

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
	"probe-conformance/internal/report"
)

// Bug is a known upstream bug. On an affected version it matches a failed spec by IDs, Steps and Symptoms,
// and a broken rule of the model by Rules and When.
type Bug struct {
	Title string
	Link  string
	// Versions are those of the kubelet, or of kube-proxy if InProxy is set, or of containerd if InContainerd is.
	// A bug in containerd explains a broken rule only if the spec restarted containerd.
	Versions              []Range
	InProxy, InContainerd bool
	// IDs are the behaviours that the bug makes fail. The first one shows it best.
	IDs      []string
	Symptoms []string
	// Steps are the IDs of the steps at which those specs fail. The same symptom at another step is another failure.
	Steps []string
	// Rules maps each rule that the bug breaks to its symptoms there.
	// The container must have every circumstance in When.
	Rules map[model.Rule][]string
	When  []model.Circumstance
	// AlsoBreaks is like Rules, but holds only in the history of a spec that has failed as the bug makes it fail.
	// It is for a bug whose circumstances a pod's history does not show.
	AlsoBreaks map[model.Rule][]string
	// Race is set for a bug that an affected kubelet does not show on every run.
	Race bool
	// RacingIDs are the behaviours that show the bug only in some runs, if the other behaviours always show it.
	RacingIDs []string
}

// Range is the releases from From up to, and not including, Fixed. Fixed is empty if no release has a fix.
type Range struct{ From, Fixed string }

// Releases describes the affected versions.
func (b Bug) Releases() string {
	var ranges []string
	for _, r := range b.Versions {
		if r.Fixed == "" {
			ranges = append(ranges, r.From+" and later")
		} else {
			ranges = append(ranges, fmt.Sprintf("%s up to but not %s", r.From, r.Fixed))
		}
	}
	if b.InContainerd {
		return "containerd " + strings.Join(ranges, "; ")
	}
	return strings.Join(ranges, "; ")
}

func (r Range) has(release string) bool {
	v, err := version.ParseGeneric(release)
	return err == nil && v.AtLeast(version.MustParseGeneric(r.From)) &&
		(r.Fixed == "" || v.LessThan(version.MustParseGeneric(r.Fixed)))
}

// component returns the name of the component that has the bug, and its version according to a result.
func (b Bug) component(result report.Result) (name, release string) {
	if b.InProxy {
		return "kube-proxy", result.ProxyVersion
	}
	if b.InContainerd {
		return "containerd", strings.TrimPrefix(result.RuntimeVersion, "containerd://")
	}
	return "kubelet", result.KubeletVersion
}

// Affects is whether a release of the component has the bug.
func (b Bug) Affects(release string) bool {
	return slices.ContainsFunc(b.Versions, func(r Range) bool { return r.has(release) })
}

func (b Bug) covers(result report.Result) bool {
	_, release := b.component(result)
	return slices.Contains(b.IDs, result.ID) && b.Affects(release)
}

// looksLike reports whether a spec failed at the step, and with the symptom, that the bug causes.
func (b Bug) looksLike(result report.Result) bool {
	return result.Outcome == report.Failed && slices.Contains(b.IDs, result.ID) &&
		slices.Contains(b.Symptoms, result.Symptom) && slices.Contains(b.Steps, result.StepID)
}

// explains reports whether the bug accounts for a broken rule. A kubelet of unknown version counts as affected.
func (b Bug) explains(finding model.Finding, record timeline.Record) bool {
	_, release := b.component(report.Result{KubeletVersion: record.Kubelet, RuntimeVersion: record.RestartedRuntime})
	affected := release == "" && !b.InContainerd || b.Affects(release)
	missing := func(c model.Circumstance) bool { return !slices.Contains(finding.Circumstances, c) }
	return affected && slices.Contains(b.Rules[finding.Rule], finding.Symptom) && !slices.ContainsFunc(b.When, missing)
}

func (b Bug) inReport() *report.Bug {
	return &report.Bug{Title: b.Title, Link: b.Link, Versions: b.Releases(), Race: b.Race}
}

// MayBeKnownBug is part of the message of a failure that looks like a known bug, when the version is unknown.
const MayBeKnownBug = "version is unknown, and this may be the known bug "

func mayBeKnownBug(result report.Result) string {
	for _, bug := range KnownBugs {
		if name, release := bug.component(result); release == "" && bug.looksLike(result) {
			return "the " + name + " " + MayBeKnownBug + bug.Link
		}
	}
	return ""
}

// markKnownBug gives a failure the outcome known-bug if it matches one.
func markKnownBug(result *report.Result) {
	for _, bug := range KnownBugs {
		if bug.covers(*result) && bug.looksLike(*result) {
			result.Outcome, result.Bug = report.KnownBug, bug.inReport()
			result.Bug.Race = bug.Race || slices.Contains(bug.RacingIDs, result.ID)
			result.Violations = bug.claim(result.Violations)
		}
	}
}

// claim returns the violations with those of AlsoBreaks marked as the bug's. Those that no bug explains stay first.
func (b Bug) claim(violations []report.Violation) (claimed []report.Violation) {
	var known []report.Violation
	for _, v := range violations {
		for rule, symptoms := range b.AlsoBreaks {
			if v.Bug == nil && v.Rule == rule.ID && slices.Contains(symptoms, v.Symptom) {
				v.Bug = b.inReport()
			}
		}
		if v.Bug == nil {
			claimed = append(claimed, v)
		} else {
			known = append(known, v)
		}
	}
	return append(claimed, known...)
}

// BugsNotSeen returns a note for each known bug that did not show, although its first behaviour ran and passed on
// an affected version.
func BugsNotSeen(results []report.Result) []string {
	var notes []string
	for _, bug := range KnownBugs {
		if len(bug.IDs) == 0 {
			continue
		}
		main := slices.IndexFunc(results, func(r report.Result) bool {
			return r.ID == bug.IDs[0] && r.Outcome == report.Passed && bug.covers(r)
		})
		shown := slices.ContainsFunc(results, func(r report.Result) bool {
			return r.Bug != nil && r.Bug.Link == bug.Link
		})
		if main < 0 || shown {
			continue
		}
		cause := "this build may have the fix, or the list may be out of date"
		if bug.Race {
			cause = "it is a race, so this run may have missed it"
		}
		name, release := bug.component(results[main])
		notes = append(notes, fmt.Sprintf("A known bug did not show on %s %s: %s (%s); %s.",
			name, release, bug.Title, bug.Link, cause))
	}
	return notes
}
