package model

import (
	"slices"
	"time"

	"probe-conformance/internal/judge/symptom"
	"probe-conformance/internal/witness/wire"
)

// checkProbing tests the rules for which probe may run when, and how often.
func (b *boot) checkProbing() {
	for _, role := range roles {
		r := b.probers[role]
		if !r.journaled {
			continue
		}
		if role == wire.Startup {
			r.checkStartupOnce()
		} else {
			r.checkStartupFirst()
		}
		r.checkNotTooEarly()
		r.checkPeriod()
		// An injected proxy starts, stops and times out on its own, so these say nothing about the kubelet.
		if !b.hasInjectedContainer {
			r.checkNoneMissing()
			r.checkTimeout()
		}
	}
}

func (r *prober) checkStartupFirst() {
	if !r.probers[wire.Startup].journaled {
		return
	}
	early := r.arrivedBetween(time.Time{}, r.earliestStarted().Add(-r.slack()))
	r.test(StartupFirst).showing(r.probeMoments(early)...).brokenIf(len(early) > 0, symptom.ProbedBeforeStartup,
		"got %s before it had passed its startup probe", r.probeCount(len(early)))
}

func (r *prober) checkStartupOnce() {
	r.checkNoneFollowsDecidingPass()
	since := latest(r.firstSuccess(certain).done, r.reportedStarted).Add(r.slack())
	if !since.Before(r.judgedUntil) {
		return
	}
	extra := r.arrivedBetween(since, r.judgedUntil)
	r.test(StartupOnce).showing(r.probeMoments(extra)...).brokenIf(len(extra) > 0, symptom.UnexpectedProbe(r.role),
		"got %s after it had started", r.probeCount(len(extra)))
}

// checkNoneFollowsDecidingPass looks at the time between a pass and the status that shows it. A probe in that time
// would be right if the pass had been lost on its way, so it counts only if no later one can have decided.
func (r *prober) checkNoneFollowsDecidingPass() {
	deciding, reported := r.firstSuccess(certain), r.reportedStarted.Add(r.slack())
	if !deciding.done.Before(reported) || !reported.Before(r.judgedUntil) || deciding.forPrevious {
		return
	}
	extra := r.arrivedBetween(deciding.done, reported)
	extra = slices.DeleteFunc(extra, func(a attempt) bool { return a.entry == deciding.entry })
	mayHaveDecided := func(a attempt) bool { return a.can(pass) && a.done.Before(reported) }
	if len(extra) > 0 && !slices.ContainsFunc(extra, mayHaveDecided) {
		t := r.test(StartupOnce).showing(r.probeMoments(append([]attempt{deciding}, extra...))...)
		t.note(BeforeStarted, true)
		t.broken(symptom.UnexpectedProbe(r.role), "got %s after the one that started it", r.probeCount(len(extra)))
	}
}

// checkNotTooEarly tests that the first probe did not come during the initial delay.
func (r *prober) checkNotTooEarly() {
	delayEnd := r.began.Add(r.delay)
	first := r.first(func(a attempt) bool { return a.entry != nil && (!a.forPrevious || !a.at.Before(delayEnd)) })
	if first.entry == nil || !occurred(r.reportedRunning) {
		return
	}
	t := r.test(InitialDelay).showing(r.moments(r.entries[0], *first.entry)...)
	t.brokenIf(first.at.Before(delayEnd), symptom.ProbedEarly,
		"got a %s probe %v after it began to run, although the initial delay is %v",
		r.role, round(first.at.Sub(r.began)), r.delay)
}

// checkNoneMissing tests each gap in the probes. The gap before the first probe counts against InitialDelay, and
// the others against KeepsProbing.
func (r *prober) checkNoneMissing() {
	portWasClosed := slices.ContainsFunc(r.entries, func(e wire.Entry) bool {
		return slices.Contains(e.Closed, r.role)
	})
	// Probes that failed before the witness listened may have reached the threshold, which ends the probing.
	failedUnseen := r.role != wire.Readiness && r.firstFailure(possible).at.Before(r.entries[0].Time)
	if !r.clockKnown || portWasClosed || failedUnseen {
		return
	}
	since, until := latest(r.requiredFrom(), r.entries[0].Time), r.requiredUntil()
	// A probe that may have been meant for the previous boot may just as well have been meant for this one.
	for _, a := range r.attempts {
		if a.forPrevious {
			since = latest(since, a.done)
		}
	}
	allowed, previous, rule := r.arrivalTolerance(r.exec), r.entries[0], InitialDelay
	for _, next := range append(r.arrived, attempt{entry: &wire.Entry{}, at: never, done: never}) {
		if gap := earliest(next.at, until).Sub(since); gap > r.period+allowed.usual || next.at.Before(until) {
			id := symptom.ProbesMissing
			if rule == InitialDelay && happened(*next.entry) {
				id = symptom.ProbedLate
			}
			r.test(rule).showing(r.moments(previous, *next.entry)...).timed(gap-r.period, allowed, id,
				"got no %s probe for %v, although the period is %v", r.role, round(gap), r.period)
		}
		since, previous, rule = latest(since, next.done), *next.entry, KeepsProbing
		if next.entry.Indirect {
			since = since.Add(r.timeout)
		}
	}
}

func (r *prober) checkPeriod() {
	// Noise moves single probes, so it takes several to show a wrong period.
	const minProbes = 4
	for _, run := range r.steadyRuns() {
		if len(run) >= minProbes {
			r.checkPeriodOf(run)
		}
	}
}

func (r *prober) checkPeriodOf(run []attempt) {
	// A kubelet that has fallen behind catches up with at most this many extra probes.
	const maxCatchUp = 2
	allowed := r.timerTolerance()
	precisely := allowed.usual / 5
	var gaps []time.Duration
	skipped := 0 // gaps of precisely two or more periods
	for i := 1; i < len(run); i++ {
		gap := run[i].at.Sub(run[i-1].at)
		gaps = append(gaps, gap)
		if gap > r.period*3/2 && (gap-gap.Round(r.period)).Abs() < precisely {
			skipped++
		}
	}
	slices.Sort(gaps)
	length := run[len(run)-1].at.Sub(run[0].at)
	due := int(length/r.period) + 1
	tooMany := len(run) > due+maxCatchUp
	tooFew := !r.exec && skipped > 1 && len(run) < due-1 && r.jitter < precisely

	switch t := r.test(Period).showing(r.probeMoments(run)...); {
	case tooMany || tooFew:
		t.broken(symptom.WrongPeriod,
			"got %s in %v, although the period is %v", r.probeCount(len(run)), round(length), r.period)
	case r.exec:
		// The runtime delays each command by a different time, so only the shortest gap says anything.
		t.timed(gaps[0]-r.period, r.signalTolerance(), symptom.WrongPeriod,
			"got %s probes at least %v apart, although the period is %v", r.role, round(gaps[0]), r.period)
	default:
		median := gaps[len(gaps)/2]
		t.timed((median - r.period).Abs(), allowed, symptom.WrongPeriod,
			"got %s probes a median of %v apart, although the period is %v", r.role, round(median), r.period)
	}
}

// checkTimeout skips exec probes, whose command the runtime need not end, and TCP probes, which wait for no answer.
func (r *prober) checkTimeout() {
	if r.exec || r.probe.TCPSocket != nil {
		return
	}
	allowed, until := r.timerTolerance(), earliest(r.judgedUntil, r.stopBegan(), r.deleted.Add(-r.slack()))
	var waits []time.Duration
	var evidence, notAbandoned []wire.Entry
	for _, entry := range r.entries {
		switch {
		case entry.Role != r.role || entry.Time.After(until):
		case entry.Kind == wire.Requested && delayOf(entry) > r.timeout+allowed.limit:
			notAbandoned = append(notAbandoned, entry)
		case entry.Kind == wire.Abandoned:
			waits, evidence = append(waits, time.Duration(entry.WaitedMillis)*time.Millisecond), append(evidence, entry)
			notAbandoned = notAbandoned[min(1, len(notAbandoned)):]
		}
	}
	// A slow answer that the kubelet has not given up on shows that it waits at least that long.
	for _, entry := range notAbandoned {
		if wait := earliest(answeredAt(entry), until.Add(-r.slack())).Sub(entry.Time); wait > r.timeout+allowed.limit {
			waits, evidence = append(waits, wait), append(evidence, entry)
		}
	}
	if len(waits) < 2 {
		return
	}
	t, shortest, longest := r.test(Timeout).showing(r.moments(evidence...)...), slices.Min(waits), slices.Max(waits)
	t.timed(shortest-r.timeout, allowed, symptom.TimeoutTooLong,
		"was given at least %v to answer each slow %s probe, although the timeout is %v",
		round(shortest), r.role, r.timeout)
	t.timed(r.timeout-longest, allowed, symptom.TimeoutTooShort,
		"was given at most %v to answer each slow %s probe, although the timeout is %v",
		round(longest), r.role, r.timeout)
}
