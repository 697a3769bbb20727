package model

import (
	"time"
)

// field is a boolean in a status, such as ready. It must follow its cause in order. It may be late, but never early.
type field struct {
	expected []expectation
	observed []observation
}

// expectation lists the values that a field may have, from a time until the next expectation.
type expectation struct {
	from                  time.Time
	canBeTrue, canBeFalse bool
}

func exactly(from time.Time, value bool) expectation { return expectation{from, value, !value} }

func either(from time.Time) expectation { return expectation{from, true, true} }

func (e expectation) allows(value bool) bool { return value && e.canBeTrue || !value && e.canBeFalse }

// observation is a value that the field was seen to take.
type observation struct {
	at    time.Time
	value bool
}

// expect adds an expectation, unless it changes nothing. It keeps the expectations in order of time.
func (f *field) expect(e expectation) {
	if n := len(f.expected); n > 0 {
		last := f.expected[n-1]
		if e.canBeTrue == last.canBeTrue && e.canBeFalse == last.canBeFalse {
			return
		}
		e.from = latest(e.from, last.from)
	}
	f.expected = append(f.expected, e)
}

// observe adds an observation, unless it changes nothing.
func (f *field) observe(at time.Time, value bool) {
	if n := len(f.observed); n == 0 || f.observed[n-1].value != value {
		f.observed = append(f.observed, observation{at, value})
	}
}

// firstUnexplained returns the first change that had no cause by the time it was seen, give or take the slack.
func (f *field) firstUnexplained(slack time.Duration) (observation, bool) {
	reached := 0 // the expectation that explained the last change
	for i, o := range f.observed {
		next := reached
		for next < len(f.expected) && !f.expected[next].allows(o.value) {
			next++
		}
		if next < len(f.expected) && (next == reached || !f.expected[next].from.After(o.at.Add(slack))) {
			reached = next
		} else if reached == 0 || !f.isRace(i, slack) {
			return o, true
		}
	}
	return observation{}, false
}

// isRace reports whether an observation may be the old value coming back for a moment, just after a change.
// That happens when two writers race. A busy node takes longer to undo it, by up to another moment.
func (f *field) isRace(i int, slack time.Duration) bool {
	const moment = 1500 * time.Millisecond
	at := f.observed[i].at
	soonUndone := i+1 == len(f.observed) || f.observed[i+1].at.Sub(at) < moment+min(slack, moment)
	return i > 0 && at.Sub(f.observed[i-1].at) < moment && soonUndone
}

// delay is how long a field took to show a value that was due, or how long it has failed to.
type delay struct {
	due   time.Time
	value bool
	took  time.Duration
}

// delays returns one delay for each change that was certain to happen before end. A change that is soon undone may
// never show, unless everyChangeShows is set.
func (f *field) delays(end time.Time, everyChangeShows bool) (delays []delay) {
	// The kubelet may miss a value that lasts less than this, even if it reports each change that it sees.
	const shortestNoticed = 900 * time.Millisecond
	if len(f.observed) == 0 {
		return nil
	}
	firstSeen, current := f.observed[0].at, 0
	for i, e := range f.expected {
		if i == 0 || e.canBeTrue == e.canBeFalse || e.from.After(end) {
			continue
		}
		for current+1 < len(f.observed) && !f.observed[current+1].at.After(e.from) {
			current++
		}
		shown := end
		if f.observed[current].value == e.canBeTrue {
			shown = e.from
		} else if current+1 < len(f.observed) {
			shown = earliest(end, f.observed[current+1].at)
		}
		if i+1 < len(f.expected) {
			undone := f.expected[i+1].from
			if !everyChangeShows || e.from.Before(firstSeen) || undone.Sub(e.from) < shortestNoticed {
				shown = earliest(shown, undone)
			}
		}
		delays = append(delays, delay{e.from, e.canBeTrue, shown.Sub(latest(e.from, firstSeen))})
	}
	return delays
}
