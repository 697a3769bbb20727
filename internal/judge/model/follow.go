package model

import (
	"slices"
	"time"
)

// expectation is what a field of a status may be, from a time until the next expectation.
type expectation struct {
	from              time.Time
	mayTrue, mayFalse bool
}

func (e expectation) allows(value bool) bool { return value && e.mayTrue || !value && e.mayFalse }

func exactly(from time.Time, value bool) expectation { return expectation{from, value, !value} }

// observation is what the field was seen to be.
type observation struct {
	at    time.Time
	value bool
}

// field is something that should follow its cause, in order, late by any time that lags reports, and never early.
type field struct {
	expected []expectation
	observed []observation
}

// expect ignores an expectation that changes nothing, and keeps them in order of time.
func (f *field) expect(e expectation) {
	if n := len(f.expected); n > 0 {
		last := f.expected[n-1]
		if e.from = latest(e.from, last.from); e.mayTrue == last.mayTrue && e.mayFalse == last.mayFalse {
			return
		}
	}
	f.expected = append(f.expected, e)
}

func (f *field) observe(at time.Time, value bool) {
	if n := len(f.observed); n == 0 || f.observed[n-1].value != value {
		f.observed = append(f.observed, observation{at, value})
	}
}

// unexplained is the first change that nothing had caused by then.
func (f *field) unexplained(lead time.Duration) (observation, bool) {
	// Two writers may race just after a change, and bring the old value back for a moment.
	const race = 1500 * time.Millisecond
	reached := 0
	for i, o := range f.observed {
		ahead := slices.IndexFunc(f.expected[reached:], func(e expectation) bool { return e.allows(o.value) || e.from.After(o.at.Add(lead)) })
		if ahead >= 0 && (ahead == 0 || !f.expected[reached+ahead].from.After(o.at.Add(lead))) && f.expected[reached+ahead].allows(o.value) {
			reached += ahead
		} else if raced := reached > 0 && i > 0 && o.at.Sub(f.observed[i-1].at) < race && (i+1 == len(f.observed) || f.observed[i+1].at.Sub(o.at) < race); !raced {
			return o, true
		}
	}
	return observation{}, false
}

// lag is how long a value that was due took to show, or has not shown for.
type lag struct {
	observation
	took time.Duration
}

// lags has one for each change that was sure to happen. Unless every change leaves a trace, one that is soon undone may never show.
func (f *field) lags(end time.Time, traced bool) (lags []lag) {
	current := 0
	for i, e := range f.expected {
		if i == 0 || e.mayTrue == e.mayFalse || len(f.observed) == 0 || e.from.After(end) {
			continue
		}
		for current+1 < len(f.observed) && !f.observed[current+1].at.After(e.from) {
			current++
		}
		shown := end
		if f.observed[current].value == e.mayTrue {
			shown = e.from
		} else if current+1 < len(f.observed) {
			shown = earliest(end, f.observed[current+1].at)
		}
		if i+1 < len(f.expected) && (!traced || e.from.Before(f.observed[0].at) || f.expected[i+1].from.Sub(e.from) < 900*time.Millisecond) {
			shown = earliest(shown, f.expected[i+1].from)
		}
		lags = append(lags, lag{observation{e.from, e.mayTrue}, shown.Sub(latest(e.from, f.observed[0].at))})
	}
	return lags
}
