package sweep

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Two clean samples in a row pass. With one stale backend or name server of two, that happens once in a million tries.
	sampleSize = 10

	// Providers set kube-proxy to sync as seldom as every 10 s.
	routingWindow = 20 * time.Second
	// CoreDNS may rightly cache an answer, or its absence, for 30 s.
	cacheWindow = 45 * time.Second
	// longestBlindSpell is the most that may pass between two samples for the observer to count as live throughout.
	longestBlindSpell = 10 * time.Second
)

// sight is what one batch of connections or queries showed.
type sight int

const (
	// blind is a sample that could not be taken, or whose control failed.
	blind sight = iota
	sawOld
	sawNew
	sawNothing
	sawNoRecord
	sawMixture
)

// tally sums up a batch.
type tally struct {
	sight  sight
	detail string
}

func (t *tally) add(s sight, detail string) {
	if t.sight != blind && t.sight != s {
		s = sawMixture
	}
	t.sight, t.detail = s, cmp.Or(detail, t.detail)
}

type sample struct {
	at     time.Time
	sight  sight
	detail string
}

// history is what one node saw of a Service or a name, before and after its backends swapped readiness.
type history struct {
	samples []sample
	swapped time.Time
}

// judge leaves the finding undecided until the node has followed the swap, or has had all the time that it may take.
func (h history) judge(c check, patience float64, outage bool) finding {
	scaled := func(d time.Duration) time.Duration { return time.Duration(float64(d) * patience) }
	last := h.samples[len(h.samples)-1]
	if last.sight == sawNew {
		if n := len(h.samples); n > 1 && h.samples[n-2].sight == sawNew {
			return passed()
		}
		return finding{}
	}

	seen := func(sights ...sight) bool {
		return slices.ContainsFunc(h.samples, func(s sample) bool { return slices.Contains(sights, s.sight) })
	}
	// A node that never saw either backend has been wrong since before the swap.
	since := h.samples[0].at
	if seen(sawOld, sawNew, sawMixture) {
		since = h.swapped
	}
	window := scaled(routingWindow)
	if c == dns && seen(sawOld, sawNew, sawMixture, sawNoRecord) {
		window = max(scaled(cacheWindow), cacheWindow)
	}
	if outage {
		window += outageAllowance
	}
	waited := last.at.Sub(since)
	switch {
	case waited < window:
		return finding{}
	case outage:
		return unknown("the API server was away, which holds up kube-proxy and DNS; run again")
	case last.sight == blind:
		return unknown("%s", last.detail)
	case h.longestBlindSpell(since) > scaled(longestBlindSpell):
		return unknown("the node is too busy to judge; lighten its load or raise --patience")
	}
	symptoms := map[sight]symptom{sawOld: stale, sawNothing: unanswered, sawNoRecord: unpublished, sawMixture: erratic}
	return failed(symptoms[last.sight], "after %s, %s", waited.Round(time.Second), last.detail)
}

func (h history) longestBlindSpell(since time.Time) time.Duration {
	var longest time.Duration
	for _, s := range h.samples {
		if s.sight != blind && s.at.After(since) {
			longest, since = max(longest, s.at.Sub(since)), s.at
		}
	}
	return longest
}
