package sweep

import (
	"iter"
	"slices"
	"time"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

const (
	// slowAfter is a probe's default timeout.
	slowAfter = time.Second
	// delaysKept is how many of the latest delays the median is taken from.
	delaysKept = 128
	// maxMinorLosses bounds the losses of a path that are listed though they are no outage. All are counted.
	maxMinorLosses = 5
)

// result is how one try ended.
type result int

const (
	answered result = iota
	lost
	refused
	slow
	// wrong is an answer from the wrong pod, or a stale one. ignored is a try that is no evidence either way.
	wrong
	ignored
)

// try is one attempt, at a time on our clock.
type try struct {
	at     time.Time
	result result
	answer string
}

// run is tries in a row that ended alike.
type run struct {
	try
	last  time.Time
	count int
}

// history is every try of a path. It is kept as runs, so it grows with the changes and not with time.
type history struct {
	runs              []run
	tries, unanswered int
	millis            []float64
	maxMillis         float64
	// problem is the latest error that was no timeout, and ttl the longest of the DNS answers.
	problem string
	ttl     int
}

func (t *trial) record(measured wire.Try, at time.Time) {
	one := try{at: at, answer: measured.Answer}
	switch {
	case measured.Error == wire.Refused && t.refusalCounts:
	case measured.Error == wire.TimedOut:
		one.result = lost
	case measured.Error != "":
		one.result, t.problem = refused, measured.Error
	case measured.Took > slowAfter:
		one.result = slow
	}
	t.ttl = max(t.ttl, measured.TTL)
	t.add(one, measured.Took)
}

func (h *history) add(t try, took time.Duration) {
	if h.tries++; t.result != answered {
		h.unanswered++
	}
	if t.result == answered || t.result == slow {
		millis := float64(took.Microseconds()) / 1000
		h.millis, h.maxMillis = append(h.millis[max(0, len(h.millis)+1-delaysKept):], millis), max(h.maxMillis, millis)
	}
	// A pause starts a new run, so that the tries of a run are evenly spaced.
	if n := len(h.runs) - 1; n >= 0 && h.runs[n].result == t.result && h.runs[n].answer == t.answer &&
		t.at.Sub(h.runs[n].last) < 2*idleInterval {
		h.runs[n].last, h.runs[n].count = t.at, h.runs[n].count+1
		return
	}
	h.runs = append(h.runs, run{try: t, last: t.at, count: 1})
}

// all yields the tries in order. Times within a run are interpolated.
func (h *history) all() iter.Seq[try] {
	return func(yield func(try) bool) {
		for _, r := range h.runs {
			for i := range r.count {
				t := r.try
				t.at = r.at.Add(r.last.Sub(r.at) * time.Duration(i) / time.Duration(max(1, r.count-1)))
				if !yield(t) {
					return
				}
			}
		}
	}
}

// shifted returns the history on a clock that is ahead by so much.
func (h *history) shifted(by time.Duration) history {
	moved := *h
	moved.runs = slices.Clone(h.runs)
	for i, r := range moved.runs {
		moved.runs[i].at, moved.runs[i].last = r.at.Add(by), r.last.Add(by)
	}
	return moved
}

// firstAnswer returns when the path first worked, or the zero time.
func (h *history) firstAnswer() time.Time {
	for _, r := range h.runs {
		if r.result == answered {
			return r.at
		}
	}
	return time.Time{}
}

// hasLostSinceAnswer is whether a try has gone unanswered after the path had worked.
func (h *history) hasLostSinceAnswer() bool {
	first := slices.IndexFunc(h.runs, func(r run) bool { return r.result == answered })
	return first >= 0 && slices.ContainsFunc(h.runs[first:], func(r run) bool { return r.result != answered })
}

// finding is a path as judged at one moment.
type finding struct {
	report.Path
	// settled is whether more tries would add nothing. lacks says why it cannot pass yet, if it cannot.
	settled bool
	lacks   string

	// firstBad is the time of the first bad try that has no excuse, and endsBadly is whether the last try is one.
	firstBad  time.Time
	endsBadly bool
	// unansweredAtFirst counts the lost and refused tries before the path first worked. It is 0 if it never did.
	unansweredAtFirst int
	// excuse is the one that covered the latest excused try. clear counts the good tries outside every excuse
	// that could have hidden a fault.
	excuse *excuse
	clear  int
}

// count fills in a path's counts and losses from its tries. reread may revise the result of each.
func (s *Sweep) count(p report.Path, h *history, excuses excuses, reread func(try) result) finding {
	f := finding{Path: p}
	var losses []report.Loss
	worked := false
	for t := range h.all() {
		if f.Tries+f.Excused == 0 {
			f.FirstTry = s.seconds(t.at)
		}
		outcome, excuse := reread(t), excuses.at(t.at)
		if outcome == ignored {
			continue
		}
		f.endsBadly = outcome != answered && excuse == nil
		why := ""
		switch {
		case outcome == answered:
			if f.Tries++; excuse == nil || excuse.final {
				f.clear++
			}
		case excuse != nil:
			f.Excused, f.excuse, why = f.Excused+1, excuse, excuse.why
		default:
			f.Tries++
			*map[result]*int{lost: &f.Lost, refused: &f.Refused, slow: &f.Slow, wrong: &f.Wrong}[outcome]++
			if f.firstBad.IsZero() {
				f.firstBad = t.at
			}
		}

		isLoss, now := outcome != answered && outcome != wrong, s.seconds(t.at)
		if n := len(losses) - 1; n >= 0 && losses[n].Ongoing {
			losses[n].Until, losses[n].Ongoing = now, isLoss && losses[n].Excuse == why
		}
		if n := len(losses) - 1; n >= 0 && losses[n].Ongoing {
			losses[n].Tries++
		} else if isLoss {
			losses = append(losses, report.Loss{From: now, Until: now, Tries: 1, AtStart: !worked, Ongoing: true, Excuse: why})
		}
		if !worked && !isLoss {
			worked, f.unansweredAtFirst = true, f.Lost+f.Refused
		}
	}
	f.Losses = listed(losses)
	if f.MaxMillis = h.maxMillis; len(h.millis) > 0 {
		f.MedianMillis = slices.Sorted(slices.Values(h.millis))[len(h.millis)/2]
	}
	if f.Refused > 0 {
		f.Detail = h.problem
	}
	return f
}

// listed keeps every outage, and the first few of the other losses.
func listed(losses []report.Loss) []report.Loss {
	minor := 0
	return keep(losses, func(loss report.Loss) bool {
		if !loss.IsOutage() {
			minor++
		}
		return loss.IsOutage() || minor <= maxMinorLosses
	})
}
