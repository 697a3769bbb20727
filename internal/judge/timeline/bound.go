package timeline

import (
	"slices"
	"strings"

	"probe-conformance/internal/report"
)

// MostEvents is the limit of a timeline in a report.
const MostEvents = 150

const maxTextBytes = 240

// Bound keeps at most limit events, and returns how many it dropped. The first to go are those in the
// middle of a run of like events, then the oldest. Offending events go last.
func Bound(events []report.Event, limit int) ([]report.Event, int) {
	type row struct {
		lane    report.Lane
		subject string
	}
	const repeat, ordinary, offending = 0, 1, 2
	worth := make([]int, len(events))
	previous := map[row][2]int{} // the row's last two events, each as its index plus one
	for i, e := range events {
		worth[i] = ordinary
		if e.Offending {
			worth[i] = offending
		}
		key := row{e.Lane, e.Subject}
		last := previous[key]
		like := func(n int) bool { return n > 0 && events[n-1].Text == e.Text && events[n-1].Boot == e.Boot }
		if like(last[0]) && like(last[1]) && worth[last[1]-1] == ordinary {
			worth[last[1]-1] = repeat
		}
		previous[key] = [2]int{last[1], i + 1}
	}
	order := make([]int, len(events))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return worth[a] - worth[b] })
	dropped := max(0, len(events)-limit)
	keep := order[dropped:]
	slices.Sort(keep)

	kept := make([]report.Event, len(keep))
	for i, index := range keep {
		kept[i] = events[index]
		if text := kept[i].Text; len(text) > maxTextBytes {
			kept[i].Text = strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
		}
	}
	return kept, dropped
}
