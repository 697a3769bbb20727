package model

import (
	"slices"
	"time"
)

// span is a time in which the kubelet could not turn to a pod: it does one thing to a pod at a time, and waits for each hook and grace period.
type span struct{ from, until time.Time }

// listBusySpans puts them in order, and ends none before an earlier one.
func (p *pod) listBusySpans() {
	for _, b := range p.boots {
		if happened(b.postStart) {
			p.busy = append(p.busy, span{b.began, answered(b.postStart)})
		}
		if !b.stopping().Equal(endOfTime) {
			p.busy = append(p.busy, span{b.stopping(), b.last})
		}
	}
	for _, restart := range p.record.Restarts {
		p.busy = append(p.busy, span{p.onNode(restart), p.onNode(restart)})
	}
	slices.SortFunc(p.busy, func(a, b span) int { return a.from.Compare(b.from) })
	for i := 1; i < len(p.busy); i++ {
		p.busy[i].until = latest(p.busy[i].until, p.busy[i-1].until)
	}
}

// busyUntil is when the kubelet was done with all that it began before then.
func (p *pod) busyUntil(before time.Time) time.Time {
	if i, _ := slices.BinarySearchFunc(p.busy, before, func(s span, t time.Time) int { return s.from.Compare(t) }); i > 0 {
		return p.busy[i-1].until
	}
	return time.Time{}
}

// free is the first time, from then on, after which the kubelet had as long for the pod as a status may take.
func (p *pod) free(from time.Time) time.Time {
	for {
		until := p.busyUntil(from.Add(p.ofReport().excused))
		if !until.After(from) {
			return from
		}
		from = until
	}
}
