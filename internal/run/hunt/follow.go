package hunt

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"probe-conformance/internal/judge/timeline"
)

// exclusively keeps the restarts of other scenarios from a finding that needs them to come when it says.
func (h *hunter) exclusively(f *finding) (done func()) {
	if !f.scenario.disturbsNode() {
		return func() {}
	}
	h.player.second.Lock()
	return h.player.second.Unlock
}

// shortened ends a finding's scenario soon after it has shown, which is as long as a try that shows nothing then takes.
func (f *finding) shortened() Scenario {
	// Each probe has a phase of its own, and a busy node is late.
	const margin = 6
	launched := launchOf(f.record)
	shown := sort.Search(f.scenario.Seconds, func(second int) bool {
		return f.isIn(f.record.Until(launched.Add(time.Duration(second)*time.Second), 0))
	})
	return f.scenario.with(func(s *Scenario) { s.Seconds = min(s.Seconds, shown+margin) })
}

// shrink gives a finding its candidates.
func (h *hunter) shrink(ctx context.Context, f *finding) {
	f.scenario = h.player.asPlayed(f.scenario, f.record)
	defer h.exclusively(f)()
	var mu sync.Mutex
	played := map[string]Scenario{}
	small := shrink(f.shortened(), func(s Scenario) bool {
		record, err := h.player.play(ctx, s, f.isIn)
		if err != nil || !f.isIn(record) {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		played[string(s.Encode())] = h.player.asPlayed(s, record)
		return true
	})
	if asPlayed, found := played[string(small.Encode())]; found {
		f.candidates = []Scenario{small, asPlayed}
	}
	f.candidates = slices.CompactFunc(append(f.candidates, f.scenario), Scenario.equal)
}

// rate replays a finding's candidates until one shows it in most replays, and keeps the best.
func (h *hunter) rate(ctx context.Context, f *finding) {
	defer h.exclusively(f)()
	for _, candidate := range f.candidates {
		var mu sync.Mutex
		var shown []timeline.Record
		replayed := 0
		tryAll(slices.Repeat([]Scenario{candidate}, replays), func(s Scenario) bool {
			record, err := h.player.play(ctx, s, f.isIn)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				if replayed++; f.isIn(record) {
					shown = append(shown, record)
				}
			}
			return err == nil
		})
		if len(shown) > f.shown {
			f.scenario, f.record, f.shown, f.replayed = candidate, shown[0], len(shown), replayed
		} else if f.shown == 0 {
			f.replayed = replayed
		}
		if 2*f.shown > replays {
			return
		}
	}
}
