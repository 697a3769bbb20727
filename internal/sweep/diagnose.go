package sweep

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"probe-conformance/internal/english"
	"probe-conformance/internal/report"
)

// Setting is what a diagnosis must know beside the measurements.
type Setting struct {
	// Pools gives, by node, a name that it shares with the nodes that should behave alike. Without any, all should.
	Pools map[string]string
	// Untested are the nodes that were given up.
	Untested map[string]bool
	// TrafficAdvice and DNSAdvice give the possible causes and the remedy for traffic that passes nowhere.
	TrafficAdvice, DNSAdvice string
}

// Diagnosis is what explains the measurements.
type Diagnosis struct {
	// Verdicts has one for each node that has any path.
	Verdicts map[string]report.NodeResult
	Faults   []report.Fault
	Notes    []string
}

// diagnosis assigns each failed path to a fault.
type diagnosis struct {
	Diagnosis
	Setting
	measured report.Sweep
	paths    []*path
	byKind   map[report.PathKind][]*path
	// variations are the paths that isVariation describes, but for DNS. They are not in byKind.
	variations []*path
	// lossy holds the index of the fault of each node or pair whose traffic between pods is broken.
	lossy map[link]int
	// linkFaults is how many of the faults, from the first on, are about traffic between pods.
	linkFaults int
}

// link is from one node to another. With only from set, it stands for a node.
type link struct{ from, to string }

// path is a measured path, with what the diagnosis makes of it.
type path struct {
	report.Path
	outcome report.Outcome
	// otherPod is set for a TCP path to another of a node's pods than the main one. Its variant is then plain TCP.
	otherPod bool
	// fault is the index of the fault that explains a failed path, or -1.
	fault int
}

// Diagnose finds the smallest culprits that explain the measurements.
func Diagnose(measured report.Sweep, setting Setting) Diagnosis {
	d := &diagnosis{Setting: setting, measured: measured, byKind: map[report.PathKind][]*path{}, lossy: map[link]int{}}
	for _, p := range measured.Paths {
		judged := &path{Path: p, outcome: p.Outcome(), fault: -1}
		if p.Kind == report.PodPath && strings.HasPrefix(p.Variant, otherPodPrefix) {
			judged.Variant, judged.otherPod = tcpVariant, true
		}
		if d.paths = append(d.paths, judged); isVariation(p) && p.Kind != report.DNSPath {
			d.variations = append(d.variations, judged)
		} else {
			d.byKind[p.Kind] = append(d.byKind[p.Kind], judged)
		}
	}
	d.requireControls()
	probes := groupBy(d.byKind[report.ProbePath], source)
	for _, paths := range probes {
		combineProbes(paths)
	}
	// Each step sees only the failures that the steps before it have left unexplained.
	d.blameAddresses(true)
	d.blameAddresses(false)
	d.blameLinks(probes)
	d.linkFaults = len(d.Faults)
	for _, node := range slices.Sorted(maps.Keys(probes)) {
		d.blameProbes(node, probes[node])
	}
	d.blameSlowStatus()
	d.blameFailingProbes()
	d.blameServices()
	d.blameNodeTraffic()
	d.blameVariations()
	d.blameCutConnections()
	d.blameDNS()
	if stuck := unexplained(d.byKind[report.EndpointsPath]); len(stuck) > 0 {
		d.blame(report.ControlPlaneCulprit, nil, endpointsStuck,
			"a pod's status changes, but the EndpointSlices of its Service do not follow. "+
				"Look at kube-controller-manager, and at any policy that refuses its updates.", stuck)
	}
	d.noteHarmlessLosses()
	d.Verdicts = d.verdicts()
	return d.Diagnosis
}

func (d *diagnosis) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// noteHarmlessLosses sums up the bad tries that are no fault, so that a passing report does not hide them.
func (d *diagnosis) noteHarmlessLosses() {
	if stray := sum(keep(d.paths, func(p *path) bool { return p.outcome == report.Passed })); stray.Bad() > 0 {
		d.note("The paths that passed had stray losses, too few to be a fault: %s tries.", stray.Counts())
	}
	var reasons []string
	for _, p := range d.paths {
		for _, loss := range p.Losses {
			reasons = append(reasons, loss.Excuse)
		}
	}
	reasons = keep(slices.Compact(slices.Sorted(slices.Values(reasons))), func(why string) bool { return why != "" })
	if len(reasons) > 0 {
		d.note("Some bad tries (%d) are not held against any path, because %s. report.json has their times.",
			sum(d.paths).Excused, english.Abridge(reasons, 3))
	}
}

// blame records a fault as the explanation of some paths, and returns its index.
func (d *diagnosis) blame(culprit report.Culprit, names []string, cause, text string, explained []*path) int {
	d.Faults = append(d.Faults, report.Fault{Culprit: culprit, Names: names, Cause: cause, Text: text})
	explain(explained, len(d.Faults)-1)
	return len(d.Faults) - 1
}

// isTooMild is whether a fault loses so little that it cannot be why a path loses nearly everything.
func (d *diagnosis) isTooMild(fault int, p *path) bool {
	const little, nearlyAll = 0.25, 0.9
	return rate([]*path{p}) > nearlyAll && !slices.ContainsFunc(d.paths, func(other *path) bool {
		return other.fault == fault && (rate([]*path{other}) > little || len(outagesOf([]*path{other})) > 0)
	})
}

// explainBy assigns a path to a fault that was found on other paths, if there is one and it is bad enough.
func (d *diagnosis) explainBy(fault int, p *path) {
	if fault >= 0 && !d.isTooMild(fault, p) {
		p.fault = fault
	}
}

func explain(paths []*path, fault int) {
	for _, p := range paths {
		p.fault = fault
	}
}

func unexplained(paths []*path) []*path {
	return keep(paths, func(p *path) bool { return p.outcome == report.Failed && p.fault < 0 })
}

// cleared returns the paths that passed, and that would hardly have passed with that rate of loss.
func cleared(paths []*path, rate float64) []*path {
	return keep(paths, func(p *path) bool { return p.outcome == report.Passed && clears(p.Path, rate) })
}

func clears(p report.Path, rate float64) bool {
	// Three standard deviations below what the rate would give.
	expected := rate * float64(p.Tries)
	return float64(p.Bad()) < expected-3*math.Sqrt(expected*(1-rate)) ||
		p.Bad() == 0 && math.Pow(1-rate, float64(p.Tries)) < 0.01
}

func source(p *path) string      { return p.From }
func destination(p *path) string { return p.To }

func groupBy(paths []*path, key func(*path) string) map[string][]*path {
	groups := map[string][]*path{}
	for _, p := range paths {
		groups[key(p)] = append(groups[key(p)], p)
	}
	return groups
}

func distinct(paths []*path, key func(*path) string) []string {
	return slices.Sorted(maps.Keys(groupBy(paths, key)))
}

func sum(paths []*path) report.Path {
	plain := make([]report.Path, len(paths))
	for i, p := range paths {
		plain[i] = p.Path
	}
	return report.Sum(plain)
}

func rate(paths []*path) float64 {
	total := sum(paths)
	return float64(total.Bad()) / float64(max(1, total.Tries))
}

// share describes a rate of loss no more exactly than it is known.
func share(paths []*path) string {
	switch percent := 100 * rate(paths); {
	case percent > 97:
		return "all"
	case percent < 7.5:
		return fmt.Sprintf("about %.0f%%", max(1, percent))
	default:
		return fmt.Sprintf("about %.0f%%", 5*math.Round(percent/5))
	}
}

func inWords(words []string) string {
	const mostShown = 6
	if last := len(words) - 1; last > 0 && last < mostShown {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return english.Abridge(words, mostShown)
}
