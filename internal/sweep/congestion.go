package sweep

import (
	"slices"
	"time"

	"probe-conformance/internal/report"
	"probe-conformance/internal/witness/wire"
)

// A node opens about 250 connections a second for the sweep. That can overload a network that is sound at the rates of
// real probes, such as one whose policy agent sees each new connection in user space. A queue shows in that the tries
// which do get through are late, whereas a filter that drops some packets leaves the others as fast as ever.

const (
	// queuedAfter is far beyond the round trips within a cluster.
	queuedAfter = 200 * time.Millisecond
	// congestedReplies in a row make the sweep lower its rate.
	congestedReplies = 3
	// The tries from this long before the rate is lowered, until this long after, are not held against a path.
	congestionBefore, congestionAfter = 6 * time.Second, 10 * time.Second
	// stillQueuedTries late answers after that show that the lowered rate is too much as well.
	stillQueuedTries = 10
)

// watchForCongestion lowers the batch's rate for good once a pod's tries are both lost and late.
func (b *batch) watchForCongestion(from *pod, tries []wire.Try) {
	var lost, late, prompt int
	for _, try := range tries {
		switch {
		case try.Error == wire.TimedOut:
			lost++
		case try.Error != "":
		case try.Took > queuedAfter:
			late++
		default:
			prompt++
		}
	}
	if !b.easedAt.IsZero() && time.Since(b.easedAt) > congestionAfter {
		b.lateSinceEased += late
	}
	if late > prompt && lost > 0 {
		from.congested++
	} else if prompt > late {
		from.congested = 0
	}
	if from.congested >= congestedReplies && b.easedAt.IsZero() {
		b.easedAt = time.Now()
	}
}

// startGently begins at the lowered rate, with the time that easing would excuse already over. It is for a namespace
// with network policies, whose agent may have to judge each new connection.
func (b *batch) startGently() { b.easedAt = b.began.Add(-congestionAfter) }

// congestion returns the excuse for the time in which the sweep overloaded the network, if it did.
func (b *batch) congestion() excuses {
	if b.easedAt.IsZero() {
		return nil
	}
	return excuses{{
		from: b.easedAt.Add(-congestionBefore), until: b.easedAt.Add(congestionAfter),
		why: "the network did not keep up with the sweep's rate of new connections",
	}}
}

// isDropped is whether a path is left out at the lowered rate. Variations are, since they are half of all paths.
func (b *batch) isDropped(t *trial) bool { return !b.easedAt.IsZero() && isVariation(t.Path) }

// doubtIfStillQueued keeps a path from failing for losses that the sweep may have caused even at the lowered rate:
// those of a small share, and any partial ones while tries still queue up.
func (b *batch) doubtIfStillQueued(p *report.Path) {
	worksInPart := p.Bad() < p.Tries || p.Kind == report.ConnectionPath
	isSmall := !b.easedAt.IsZero() && 8*p.Bad() < p.Tries && !slices.ContainsFunc(p.Losses, report.Loss.IsOutage)
	mayBeOurs := isSmall || b.lateSinceEased >= stillQueuedTries && worksInPart
	if mayBeOurs && isTraffic(*p) && p.Wrong == 0 && p.Outcome() == report.Failed {
		p.Doubt = "some tries were lost, which the sweep may have caused even at its lowest rate; " +
			"look at the CPU of the nodes and of any network policy agent, and run again"
	}
}

// needs halves a number of tries for a path that is tried less often, so that it takes no longer than the others.
func (b *batch) needs(t *trial, tries int) int {
	if !isPrimary(t.Path) && !t.hasLostSinceAnswer() {
		return tries / 2
	}
	return b.scaled(tries)
}

// scaled halves a number of tries at the lowered rate, so that the sweep takes twice as long and not four times.
func (b *batch) scaled(tries int) int {
	if b.easedAt.IsZero() {
		return tries
	}
	return tries / 2
}
