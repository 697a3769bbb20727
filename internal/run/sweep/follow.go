package sweep

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/witness/control"
	"probe-conformance/internal/witness/wire"
)

// primePatience is how long the swap waits for every node to see the first backend. A node that is later is judged on the second.
const primePatience = 4 * time.Second

// follower watches one Service or name from one node.
type follower struct {
	from    member
	check   check
	witness *control.Client
	history history
}

// checkReadinessIsFollowed swaps which backend is ready, and sees whether each node's Service routing and DNS follow.
func (w *batch) checkReadinessIsFollowed(ctx context.Context, members []member) {
	lone := len(members) == 1
	var hosts []member
	var followers []*follower
	for _, m := range members {
		outcome := w.found(m.node, podToPod).outcome
		if outcome == report.Passed || lone {
			hosts = append(hosts, m)
		}
		for _, c := range []check{service, dns} {
			if outcome == report.Failed {
				w.record(ctx, m.node, c, unknown("it needs pod-to-pod traffic"))
				continue
			}
			f := &follower{from: m, check: c, witness: w.dial(m)}
			defer f.witness.Close()
			followers = append(followers, f)
		}
	}
	giveUp := func(err error) {
		for _, f := range followers {
			w.record(ctx, f.from.node, f.check, unknown("%v", err))
		}
	}

	b, err := w.deployBackends(ctx, hosts)
	if err == nil && lone {
		err = w.checkLoneLink(ctx, route{members[0], b.leaving})
	}
	if err != nil {
		giveUp(err)
		return
	}
	inParallel(followers, func(_ int, f *follower) { w.prime(ctx, f, b) })
	if err := w.swap(ctx, b); err != nil {
		giveUp(err)
		return
	}
	swapped := time.Now()
	inParallel(followers, func(_ int, f *follower) {
		f.history.swapped = swapped
		w.record(ctx, f.from.node, f.check, w.settle(ctx, f, b))
	})
}

func (w *batch) checkLoneLink(ctx context.Context, r route) error {
	f := w.tryRoute(ctx, r)
	if f.outcome == report.Failed {
		f.symptom = noLinkWorks
	}
	w.record(ctx, r.from.node, podToPod, f)
	if f.outcome != report.Passed {
		return errors.New("it needs pod-to-pod traffic")
	}
	return nil
}

// prime fills every cache on the way with the answer that is about to become wrong.
func (w *batch) prime(ctx context.Context, f *follower, b *backends) {
	// A name that is asked for before the name server has it may be cached as missing.
	if f.check == dns {
		observe.Pause(ctx, pollInterval)
	}
	for began := time.Now(); w.look(ctx, f, b, b.leaving) != sawOld && time.Since(began) < w.scaled(primePatience); {
		if !observe.Pause(ctx, pollInterval) {
			return
		}
	}
}

func (w *batch) settle(ctx context.Context, f *follower, b *backends) finding {
	for {
		seen := w.look(ctx, f, b, b.joining)
		verdict := f.history.judge(f.check, w.Patience, w.pods.disturbed())
		if verdict.outcome == report.Failed {
			if err := w.confirmEndpoints(ctx, b.joining, b.leaving); err != nil {
				return unknown("%v", err)
			}
		}
		if verdict.decided() || seen != sawNew && !observe.Pause(ctx, pollInterval) {
			return verdict
		}
	}
}

// look takes one sample. One that is not as due counts only if the same pod reaches the ready backend directly.
func (w *batch) look(ctx context.Context, f *follower, b *backends, ready member) sight {
	s := sample{at: time.Now()}
	var err error
	if f.check == service {
		var attempts []wire.Attempt
		attempts, err = w.connect(ctx, f.witness, b.clusterIP, b.port, sampleSize)
		s.sight, s.detail = sightOfConnections(attempts, b)
	} else {
		var answers []wire.Resolution
		answers, err = w.resolve(ctx, f.witness, b)
		s.sight, s.detail = sightOfAnswers(answers, b)
	}
	due := sawNew
	if ready == b.leaving {
		due = sawOld
	}
	if err == nil && s.sight != due {
		err = w.mustReach(ctx, f.witness, ready)
		if err == nil && !w.pods.containerReady(ready.pod, backendContainer) {
			err = errors.New("the backend's readiness wavered")
		}
	}
	if err != nil {
		s.sight, s.detail = blind, err.Error()
	}
	f.history.samples = append(f.history.samples, s)
	return s.sight
}

func (w *batch) resolve(ctx context.Context, witness *control.Client, b *backends) ([]wire.Resolution, error) {
	ctx, cancel := context.WithTimeout(ctx, w.scaled(requestTimeout))
	defer cancel()
	recordType := wire.A
	if strings.Contains(b.leaving.ip, ":") {
		recordType = wire.AAAA
	}
	return witness.Resolve(ctx, wire.Resolve{Name: b.name, Type: recordType, Count: sampleSize})
}

func sightOfConnections(attempts []wire.Attempt, b *backends) (sight, string) {
	var all tally
	for _, attempt := range attempts {
		switch attempt.Pod {
		case b.leaving.pod:
			all.add(sawOld, "connections still go to the unready pod")
		case b.joining.pod:
			all.add(sawNew, "")
		default:
			all.add(sawNothing, "connections to "+b.clusterIP+" fail: "+attempt.Error)
		}
	}
	return all.sight, all.detail
}

func sightOfAnswers(answers []wire.Resolution, b *backends) (sight, string) {
	var all tally
	for _, answer := range answers {
		switch {
		case slices.Equal(answer.Records, []string{b.joining.ip}):
			all.add(sawNew, "")
		case slices.Equal(answer.Records, []string{b.leaving.ip}):
			all.add(sawOld, "the answer is still the unready pod, with a TTL of "+(time.Duration(answer.TTL)*time.Second).String())
		case len(answer.Records) > 0:
			all.add(sawMixture, "the answer is "+strings.Join(answer.Records, ", ")+", where only "+b.joining.ip+" is ready")
		case answer.Error == "" || answer.Error == wire.NXDomain:
			all.add(sawNoRecord, b.name+" has no record")
		default:
			all.add(sawNothing, "queries fail: "+answer.Error)
		}
	}
	return all.sight, all.detail
}
