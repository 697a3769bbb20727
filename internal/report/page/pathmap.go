package page

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"probe-conformance/internal/report"
)

const (
	mapWidth, mapHeight = 900.0, 440.0
	// A larger cluster is drawn as its culprits and the nodes that they were tried against.
	mostNodesDrawn = 16
)

// pathMap is the sweep as a picture: nodes in a ring, what they all use to its right, and a line for each path.
type pathMap struct {
	Width, Height float64
	Places        []place
	Lines         []line
	// Omitted counts the nodes that there is no room for.
	Omitted int
}

// place is a node, a DNS replica or a shared service. Its outcome is failed only for a culprit.
type place struct {
	X, Y        float64
	Name, Label string
	Outcome     report.Outcome
}

// line stands for all the paths between two places.
type line struct {
	X1, Y1, X2, Y2, LabelX, LabelY float64
	Outcome                        report.Outcome
	Title, Label                   string
}

const serviceName, dnsName, controlPlaneName = "a Service", "cluster DNS", "the control plane"

// ends names the places that a path joins. A probe's path stays within its node.
func ends(p report.Path) (from, to string) {
	shared := map[report.PathKind]string{report.ProbePath: p.From, report.ServicePath: serviceName, report.DNSPath: dnsName, report.EndpointsPath: controlPlaneName}
	if p.Kind == report.PodPath {
		return min(p.From, p.To), max(p.From, p.To)
	}
	return p.From, cmp.Or(shared[p.Kind], p.To)
}

func newPathMap(r *report.Report) *pathMap {
	if len(r.Sweep.Paths) == 0 {
		return nil
	}
	between := map[[2]string][]report.Path{}
	for _, p := range r.Sweep.Paths {
		from, to := ends(p)
		between[[2]string{from, to}] = append(between[[2]string{from, to}], p)
	}
	pairs := slices.SortedFunc(maps.Keys(between), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	m := &pathMap{Width: mapWidth, Height: mapHeight}
	m.placeNodes(r, between)
	m.placeShared(r, pairs)

	at := map[string]int{}
	for i, p := range m.Places {
		at[p.Name] = i + 1
	}
	for _, pair := range pairs {
		if at[pair[0]] == 0 || at[pair[1]] == 0 {
			continue
		}
		a, b := &m.Places[at[pair[0]]-1], m.Places[at[pair[1]]-1]
		l := line{X1: a.X, Y1: a.Y, X2: b.X, Y2: b.Y, LabelX: math.Round(0.55*a.X + 0.45*b.X), LabelY: math.Round(0.55*a.Y + 0.45*b.Y), Outcome: report.Passed}
		total := report.Sum(between[pair])
		l.Title = fmt.Sprintf("%s and %s: %s; median delay up to %.1f ms", a.Name, b.Name, total.Counts(), total.MedianMillis)
		if failed := failedPaths(between[pair]); len(failed) > 0 {
			total = report.Sum(failed)
			l.Outcome, l.Label = report.Failed, fmt.Sprintf("%.0f%%", 100*float64(total.Bad())/float64(total.Tries))
		}
		if pair[0] != pair[1] {
			m.Lines = append(m.Lines, l)
		} else if l.Label != "" {
			a.Label += " · " + l.Label + " of probes"
		}
	}
	// Failed lines are drawn last, and so on top.
	slices.SortStableFunc(m.Lines, func(a, b line) int { return strings.Compare(string(b.Outcome), string(a.Outcome)) })
	return m
}

func failedPaths(paths []report.Path) []report.Path {
	return slices.DeleteFunc(slices.Clone(paths), func(p report.Path) bool { return p.Outcome() != report.Failed })
}

func (m *pathMap) placeNodes(r *report.Report, between map[[2]string][]report.Path) {
	troubled := map[string]bool{}
	for pair, paths := range between {
		if len(failedPaths(paths)) > 0 {
			troubled[pair[0]], troubled[pair[1]] = true, true
		}
	}
	rank := func(node report.NodeResult) int {
		return slices.Index([]bool{node.Outcome == report.Failed, troubled[node.Name], true}, true)
	}
	nodes := slices.DeleteFunc(slices.Clone(r.Nodes), func(node report.NodeResult) bool { return len(node.Checks) == 0 })
	slices.SortStableFunc(nodes, func(a, b report.NodeResult) int { return rank(a) - rank(b) })
	m.Omitted, nodes = max(0, len(nodes)-mostNodesDrawn), nodes[:min(len(nodes), mostNodesDrawn)]
	slices.SortFunc(nodes, func(a, b report.NodeResult) int { return strings.Compare(a.Name, b.Name) })
	for i, node := range nodes {
		angle := 2*math.Pi*float64(i)/float64(len(nodes)) + 0.3
		m.Places = append(m.Places, place{
			X: math.Round(330 - 220*math.Cos(angle)), Y: math.Round(mapHeight/2 - 10 - 175*math.Sin(angle)), Name: node.Name, Label: tail(node.Name), Outcome: node.Outcome,
		})
	}
}

func (m *pathMap) placeShared(r *report.Report, pairs [][2]string) {
	const mostReplicasDrawn = 5
	outcomes, names := map[string]report.Outcome{}, []string{serviceName, dnsName}
	for _, fault := range r.ClusterFaults() {
		name := fault.Subject()
		if fault.Culprit == report.ReplicaCulprit && len(fault.Names) > 0 {
			name = fault.Names[0]
		}
		outcomes[name], names = report.Failed, append(names, name)
	}
	for _, replica := range r.Sweep.Replicas[:min(len(r.Sweep.Replicas), mostReplicasDrawn)] {
		names = append(names, replica.Name)
	}
	var drawn []string
	for _, name := range names {
		if !slices.Contains(drawn, name) && slices.ContainsFunc(pairs, func(pair [2]string) bool { return pair[1] == name }) {
			drawn = append(drawn, name)
		}
	}
	for i, name := range drawn {
		y := math.Round(mapHeight * (float64(i) + 0.5) / float64(len(drawn)))
		m.Places = append(m.Places, place{X: mapWidth - 110, Y: y - 10, Name: name, Label: tail(name), Outcome: cmp.Or(outcomes[name], report.Passed)})
	}
}

// tail keeps the end of a long name, which is where the names of a cluster's nodes differ.
func tail(name string) string {
	const most = 24
	if runes := []rune(name); len(runes) > most {
		return "…" + string(runes[len(runes)-most+1:])
	}
	return name
}
