package hunt

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/model"
	"probe-conformance/internal/judge/timeline"
)

// mostOvertime is in seconds, and beyond what the model excuses on all but the busiest node.
const mostOvertime = 30

// awaits is whether something is late, has yet to happen, and is not late enough to be a violation.
// Only such a scenario is worth watching past its end, so the others can be short.
func awaits(record timeline.Record) bool {
	// Even an idle witness has written in this time, so a wait that goes on reads differently.
	const beat = 3 * time.Second
	earlier := undecided(record.Until(record.Ended.Add(-beat), 0))
	return slices.ContainsFunc(undecided(record), func(seen string) bool { return !slices.Contains(earlier, seen) })
}

func undecided(record timeline.Record) (seen []string) {
	for _, f := range model.Check(record) {
		if f.Grade == model.Noisy {
			seen = append(seen, f.Seen)
		}
	}
	return seen
}
