package main

import (
	"fmt"
	"slices"
	"strings"

	"probe-conformance/internal/english"
	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/behaviour"
)

// behaviourFailures lists the cases under which one required behaviour failed, by how much each failure shows.
type behaviourFailures struct {
	ID string
	// Targeted cases name the behaviour, and checked the step at which it failed.
	Targeted []string
	// Broad cases did so too, but break a whole path, so the spec stopped before it reached its own promise.
	Broad []string
	// Incidental cases only ran the behaviour beside those that they name. Nothing checked why it failed.
	Incidental []string
}

// coverage puts each required behaviour in the first list for which it has a case.
type coverage struct {
	Targeted, Broad, Incidental, NeverFailed []behaviourFailures
}

func coverageOf(judgements []Judgement, all []behaviour.Behaviour) coverage {
	var c coverage
	byID := func(a, b behaviour.Behaviour) int { return strings.Compare(a.ID, b.ID) }
	for _, b := range slices.SortedFunc(slices.Values(all), byID) {
		if b.Level != report.Required {
			continue
		}
		switch failures := failuresOf(b.ID, judgements); {
		case len(failures.Targeted) > 0:
			c.Targeted = append(c.Targeted, failures)
		case len(failures.Broad) > 0:
			c.Broad = append(c.Broad, failures)
		case len(failures.Incidental) > 0:
			c.Incidental = append(c.Incidental, failures)
		default:
			c.NeverFailed = append(c.NeverFailed, failures)
		}
	}
	return c
}

func failuresOf(id string, judgements []Judgement) behaviourFailures {
	failures := behaviourFailures{ID: id}
	for _, j := range judgements {
		switch {
		case !slices.ContainsFunc(j.Catches, func(f Finding) bool { return f.ID == id }):
		case !matcher(j.Case.MustFail).MatchString(id):
			failures.Incidental = append(failures.Incidental, j.Case.Name)
		case j.Case.BreaksWholePath:
			failures.Broad = append(failures.Broad, j.Case.Name)
		default:
			failures.Targeted = append(failures.Targeted, j.Case.Name)
		}
	}
	return failures
}

func (c coverage) sentence() string {
	required := len(c.Targeted) + len(c.Broad) + len(c.Incidental) + len(c.NeverFailed)
	return fmt.Sprintf("Of %s, %d failed at the step that a case expects, "+
		"%d only under a fault that breaks a whole path, %d only with no check of why, and %d never failed.",
		english.Count(required, "required behaviour"),
		len(c.Targeted), len(c.Broad), len(c.Incidental), len(c.NeverFailed))
}

// summary gives one or two sentences for each kind of case: how many were caught, and what that does not show.
func summary(judgements []Judgement) []string {
	var replays, faults, harmless []Judgement
	for _, j := range judgements {
		switch {
		case j.Case.isReplay():
			replays = append(replays, j)
		case j.Case.isHarmless():
			harmless = append(harmless, j)
		default:
			faults = append(faults, j)
		}
	}
	var lines []string
	if len(replays) > 0 {
		caught, replayed := countBugs(replays)
		lines = append(lines, fmt.Sprintf("Caught %d of %s, in %s.%s", caught,
			english.Count(replayed, "known Kubernetes bug"),
			english.Count(len(replays)-count(replays, NotRun), "replay"), notRun(replays)))
	}
	if len(faults) > 0 {
		lines = append(lines, fmt.Sprintf("Caught %d of %s.%s Each was written with the checks that must catch it, "+
			"so this is a regression test, not a rate of detection.", count(faults, Caught),
			english.Count(len(faults)-count(faults, NotRun), "injected fault"), notRun(faults)))
	}
	for _, j := range harmless {
		switch j.Verdict {
		case NotRun:
		case Quiet:
			lines = append(lines, fmt.Sprintf("No required behaviour failed under the harmless case %s.", j.Case.Name))
		case Unjudged:
			lines = append(lines, fmt.Sprintf("The harmless case %s has no verdict, and must be run again.", j.Case.Name))
		default:
			lines = append(lines, fmt.Sprintf("The harmless case %s did not pass.", j.Case.Name))
		}
	}
	return lines
}

// countBugs counts replays of the same upstream issue once. Such a bug is caught only if all of them were.
func countBugs(replays []Judgement) (caught, replayed int) {
	all, missed := map[string]bool{}, map[string]bool{}
	for _, j := range replays {
		if j.Verdict == NotRun {
			continue
		}
		bug := strings.Join(j.Case.Issues, " ")
		if all[bug] = true; j.Verdict != Caught {
			missed[bug] = true
		}
	}
	return len(all) - len(missed), len(all)
}

func count(judgements []Judgement, verdict Verdict) (n int) {
	for _, j := range judgements {
		if j.Verdict == verdict {
			n++
		}
	}
	return n
}

func notRun(judgements []Judgement) string {
	if n := count(judgements, NotRun); n > 0 {
		return fmt.Sprintf(" That leaves out %s that did not run.", english.Count(n, "case"))
	}
	return ""
}
