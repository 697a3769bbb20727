package sweep

import "probe-conformance/internal/report"

// starvedStalls of one pod show that its node is short of CPU throughout, and not just for a moment. Then tries are
// slow between the stalls too, and kube-proxy is late.
const starvedStalls = 3

// stallCounts gives, by node, how often the worst off of its pods got no CPU for a moment.
func (b *batch) stallCounts() map[string]int {
	counts := map[string]int{}
	for _, m := range b.members {
		for _, p := range m.created {
			containers := max(1, len(p.history().Journals))
			counts[m.node.Name] = max(counts[m.node.Name], (len(stalls(p))+containers-1)/containers)
		}
	}
	return counts
}

// doubtIfStarved keeps a path from failing for what a lack of CPU at either end explains: slow answers, a few lost
// ones, and a Service that follows its endpoints late. A path that loses much, or never follows, still fails.
// Where all that is wrong is that a minority of the answers were slow, one stall is enough.
func (f *finding) doubtIfStarved(stallCounts map[string]int) {
	enough := starvedStalls
	if f.Bad()-f.Slow < report.FaultyTries && 2*f.Slow < f.Tries {
		enough = 1
	}
	atEnds := keep([]string{f.From, f.To}, func(node string) bool { return stallCounts[node] >= enough })
	unanswered := f.Lost + f.Refused
	if f.Kind == report.ServicePath || f.Kind == report.NodeServicePath {
		unanswered -= f.unansweredAtFirst
	}
	stillStale := f.Wrong > 0 && f.endsBadly
	if len(atEnds) > 0 && isTraffic(f.Path) && f.Outcome() == report.Failed && 8*unanswered < f.Tries && !stillStale {
		f.Doubt = "some tries were late or lost while " + atEnds[0] + " was short of CPU; lighten its load, and run again"
	}
}
