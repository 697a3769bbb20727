package sweep

import (
	"slices"

	"probe-conformance/internal/report"
)

// starvedStalls of one pod show that its node is short of CPU throughout, and not just for a moment. Then tries are
// slow between the stalls too, and kube-proxy is late.
const starvedStalls = 3

func (m *member) isStarved() bool {
	return slices.ContainsFunc(m.created, func(p *pod) bool {
		return len(stalls(p)) >= starvedStalls*max(1, len(p.history().Journals))
	})
}

// starvedNodes returns the nodes of the batch that are short of CPU.
func (b *batch) starvedNodes() (names []string) {
	for _, m := range keep(b.members, (*member).isStarved) {
		names = append(names, m.node.Name)
	}
	return names
}

// doubtIfStarved keeps a path from failing for what a lack of CPU at either end explains: slow answers, a few lost
// ones, and a Service that follows its endpoints late. A path that loses much, or never follows, still fails.
func (f *finding) doubtIfStarved(starved []string) {
	atEnds := keep(starved, func(node string) bool { return node == f.From || node == f.To })
	unanswered := f.Lost + f.Refused
	throughService := f.Kind == report.ServicePath || f.Kind == report.NodeServicePath
	if throughService && len(f.Losses) > 0 && f.Losses[0].AtStart && !f.Losses[0].Ongoing && f.Losses[0].Excuse == "" {
		unanswered -= f.Losses[0].Tries
	}
	stillStale := f.Wrong > 0 && f.endsBadly
	if len(atEnds) > 0 && isTraffic(f.Path) && f.Outcome() == report.Failed && 8*unanswered < f.Tries && !stillStale {
		f.Doubt = "some tries were late or lost while " + atEnds[0] + " was short of CPU; lighten its load, and run again"
	}
}
