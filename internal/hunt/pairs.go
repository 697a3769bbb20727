package hunt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Most bugs need two things to come together, such as a startup probe and an answer that outlasts its period.
// So a hunt counts the pairs of values that it has tried, and prefers the scenarios that have new ones.

// value is one value of one of the generator's dimensions.
type value struct{ dimension, name string }

// pair is two values, in sorted order, that hold for the same probe or container.
type pair [2]value

func (v value) String() string { return v.dimension + "=" + v.name }

// pairsOf returns each of the scenario's pairs, with a count of one.
func pairsOf(s Scenario) map[pair]int {
	pairs := map[pair]int{}
	for _, c := range s.Containers {
		shared := slices.Concat(s.values(c), c.values())
		rows := [][]value{shared}
		for _, p := range c.Probes {
			rows = append(rows, slices.Concat(shared, p.values()))
		}
		for _, row := range rows {
			for _, a := range row {
				for _, b := range row {
					if a.dimension < b.dimension || a.dimension == b.dimension && a.name < b.name {
						pairs[pair{a, b}] = 1
					}
				}
			}
		}
	}
	return pairs
}

// values are those of the pod, and of the events that reach one of its containers.
func (s Scenario) values(c Container) []value {
	values := []value{
		{"restartPolicy", string(cmp.Or(s.RestartPolicy, corev1.RestartPolicyAlways))},
		{"service", string(cmp.Or(s.Service, "none"))},
	}
	for _, other := range s.Containers {
		if other.Name != c.Name {
			values = append(values, value{"beside", other.kind()})
		}
	}
	for _, e := range s.Events {
		if e.Container == "" || e.Container == c.Name {
			values = append(values, value{"event", string(e.Action)})
		}
	}
	return values
}

func (c Container) kind() string {
	switch {
	case c.Sidecar:
		return "sidecar"
	case c.Init > 0:
		return "init"
	}
	return "ordinary"
}

func (c Container) values() []value {
	return append(those("lifecycle", map[string]bool{
		"ignoresTerm": c.IgnoresTerm, "postStart": c.PostStart > 0, "preStop": c.PreStop > 0,
	}), value{"container", c.kind()})
}

func (p Probe) values() []value {
	values := append(those("setting", map[string]bool{
		"namedPort": p.NamedPort, "hostHeader": p.HostHeader, "delay": p.Delay > 0, "gracePeriod": p.GracePeriod > 0,
		"long-period": p.Period == 0 || p.Period > 4, "successThreshold": p.SuccessThreshold > 1,
		"first-failure-counts": p.FailureThreshold == 1,
	}), value{"role", string(p.Role)}, value{"handler", string(p.Handler)})
	for _, answer := range slices.Compact(slices.Sorted(slices.Values(p.Answers))) {
		values = append(values, value{"answer", string(answer)})
	}
	return values
}

// those returns the values of a dimension that apply.
func those(dimension string, apply map[string]bool) (values []value) {
	for name, applies := range apply {
		if applies {
			values = append(values, value{dimension, name})
		}
	}
	return values
}

// candidates is how many scenarios are drawn for each one that is played.
const candidates = 8

// sequence gives the scenarios of one seed on one release, always in the same order.
type sequence struct {
	seed  uint64
	minor uint

	mu    sync.Mutex
	count int
	given map[pair]int
}

func newSequence(seed uint64, minor uint) *sequence {
	return &sequence{seed: seed, minor: minor, given: map[pair]int{}}
}

// next returns the candidate with the largest share of new pairs, and its number. A share does not favour the large
// scenarios, which cost the node more.
func (q *sequence) next() (chosen Scenario, number int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.count++
	best := -1.0
	for i := range candidates {
		s, fresh := draw(q.seed, q.count*candidates+i, q.minor), 0
		pairs := pairsOf(s)
		for p := range pairs {
			fresh += 1 - q.given[p]
		}
		if share := float64(fresh) / float64(len(pairs)); share > best {
			chosen, best = s, share
		}
	}
	maps.Copy(q.given, pairsOf(chosen))
	return chosen, q.count
}

// possiblePairs returns the pairs that the generator makes on a release, as far as many draws show, each with a count
// of zero.
func possiblePairs(minor uint) map[pair]int {
	const draws = 20_000
	pairs := map[pair]int{}
	for number := range draws {
		for p := range pairsOf(draw(0, number, minor)) {
			pairs[p] = 0
		}
	}
	return pairs
}

// pairTable has a line for each pair, with the number of scenarios that had it. The least tried come first.
func pairTable(tried map[pair]int) []byte {
	var lines []string
	for p, scenarios := range tried {
		lines = append(lines, fmt.Sprintf("%6d  %v  %v\n", scenarios, p[0], p[1]))
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, ""))
}
