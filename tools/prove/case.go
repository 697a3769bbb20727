package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/behaviour"
	"probe-conformance/tools/prove/faults"
)

// Case is one bug or fault, and how the suite must react to it.
type Case struct {
	Name    string
	Summary string
	// Issues are upstream reports, as "owner/repository#number".
	Issues []string

	// Bad and Good are the clusters of a replay: a release that has the bug, and one that does not.
	Bad, Good Setup
	// Fault is injected into the shared cluster. The control is that cluster without the fault.
	Fault faults.Fault
	// FaultHidesBug is for a bug that no release has mended. Fault then hides the bug, so the run with it is the
	// control. Both run on Bad, if the shared cluster does not have the bug.
	FaultHidesBug bool

	// MustFail is a regexp of the behaviours that must all fail. A case with none is harmless: nothing may fail.
	MustFail string
	// Step matches the ID of the step at which each must fail, or of the rule that it must break.
	// Symptom matches how it fails there. A comparison by one of Gomega's own matchers has no symptom.
	Step, Symptom string
	// AlsoRun matches further behaviours to run. They may fail or not, and nothing checks why.
	AlsoRun string
	// Inconclusive matches behaviours that a harmless case keeps from being judged. They must neither pass nor fail.
	Inconclusive string

	// Culprit is set for a case that runs the gate. The gate must report that culprit and no other, with Symptom as the
	// cause and a message that matches Says.
	Culprit, Says string
	// Compiled cases need Kubernetes compiled where no registry is reachable, and run only when asked for.
	Compiled bool
	// AddOns cases need a cluster with kind.AddOns, which are built on Debian, and run only when asked for.
	AddOns bool
	// BreaksWholePath marks a fault that stops a spec before it reaches its own promise. The track record counts such
	// failures separately.
	BreaksWholePath bool
}

// Setup is a kind of cluster.
type Setup struct {
	Version string
	// DisabledFeatureGate is a kubelet feature gate to turn off.
	DisabledFeatureGate string
	// ForGate is set if the whole gate runs on the cluster, and not only specs.
	ForGate bool
	// AddOns is whether it has all of kind.AddOns.
	AddOns bool
}

// shared is the release that faults go into. It needs no compiling, and its one known bug takes a kubelet restart to
// show.
var shared = Setup{Version: "1.34.3"}

// newest is the latest release that cases have been run on. It must be compiled.
var newest = Setup{Version: "1.37.3"}

func (s Setup) String() string {
	if s.DisabledFeatureGate != "" {
		return fmt.Sprintf("%s with %s=false", s.Version, s.DisabledFeatureGate)
	}
	if s.AddOns {
		return s.Version + " with add-ons"
	}
	return s.Version
}

func (c Case) isReplay() bool   { return c.Fault == nil }
func (c Case) isHarmless() bool { return c.MustFail == "" && !c.runsGate() }
func (c Case) runsGate() bool   { return c.Culprit != "" }

func (c Case) subject() Setup {
	if c.isReplay() {
		return c.Bad
	}
	return c.control()
}

func (c Case) control() Setup {
	if c.isReplay() {
		return c.Good
	}
	if c.runsGate() {
		return gateCluster
	}
	return Setup{Version: cmp.Or(c.Bad.Version, shared.Version), AddOns: c.AddOns}
}

// matcher anchors the pattern, so that "http/query-string" does not also mean every ID that begins so.
func matcher(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }

func matching(all []behaviour.Behaviour, pattern string) []behaviour.Behaviour {
	matches := matcher(pattern).MatchString
	return slices.DeleteFunc(slices.Clone(all), func(b behaviour.Behaviour) bool { return !matches(b.ID) })
}

func (c Case) runs() string { return c.MustFail + "|" + c.AlsoRun + "|" + c.Inconclusive }

// behaviours returns those that the case runs. An advisory one counts only if the case expects an outcome of it.
func (c Case) behaviours(all []behaviour.Behaviour) []behaviour.Behaviour {
	named := matcher(c.MustFail + "|" + c.Inconclusive).MatchString
	return slices.DeleteFunc(matching(all, c.runs()), func(b behaviour.Behaviour) bool {
		return b.Level != report.Required && !named(b.ID)
	})
}

// Cases lists every case.
func Cases() []Case {
	return slices.Concat(replays, harmless, injected, unfixedBugs, withAddOns, nodeFaults)
}

// The names of sets of cases.
const (
	defaultSet  = "default"
	compiledSet = "compiled"
	replaySet   = "replays"
	faultSet    = "faults"
	injectedSet = "injected"
	nodeSet     = "nodes"
	addOnSet    = "add-ons"
)

// Sets lists the names that stand for several cases.
func Sets() []string {
	return []string{defaultSet, replaySet, injectedSet, nodeSet, faultSet, addOnSet, compiledSet}
}

func (c Case) answersTo(name string) bool {
	switch name {
	case defaultSet:
		return !c.Compiled && !c.AddOns
	case addOnSet:
		return c.AddOns
	case compiledSet:
		return c.Compiled
	case replaySet:
		return c.isReplay() && !c.Compiled
	case faultSet:
		return !c.isReplay() && c.answersTo(defaultSet)
	case injectedSet:
		return c.answersTo(faultSet) && !c.runsGate()
	case nodeSet:
		return c.runsGate()
	}
	return c.Name == name
}

// Choose returns the cases and sets of these names, or the default set when there are none.
func Choose(all []Case, names []string) ([]Case, error) {
	if len(names) == 0 {
		names = []string{defaultSet}
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(c Case) bool { return c.answersTo(name) }) {
			return nil, fmt.Errorf("there is no case %q: `bin/prove --list` shows the cases, and the sets are %s", name,
				strings.Join(Sets(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(c Case) bool { return !slices.ContainsFunc(names, c.answersTo) }), nil
}

// NeedsWebhook is whether the case's fault is one that the fault webhook program carries out.
func (c Case) NeedsWebhook() bool {
	_, onAdmission := c.Fault.(faults.Admission)
	return onAdmission
}
