package sweep

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"probe-conformance/internal/report"
)

const (
	// A path that loses 10% passes enoughTries once in 150 times.
	enoughTries = 48
	// moreTries are made of a path that has had a bad try, to tell a stray loss from a steady one.
	moreTries = 80
	// freshTries in a row show that a path has followed the swap. As many show that it is stale.
	freshTries = 16
	// outageTimeout is how long an outage is watched for its end.
	outageTimeout = 14 * time.Second
	// cutTimeout is how long an open connection is watched once its backend has left the Service.
	cutTimeout = 4 * time.Second
	// rulesSpread is how long a node may take over all the ports of one Service, once the first works.
	rulesSpread = time.Second
	// afterExcuse is how long a path is watched after a long excuse, which may have hidden a real fault.
	afterExcuse = 6 * time.Second
)

// judging is one pass over all of a batch's paths. It works out each excuse only once.
type judging struct {
	*batch
	nodes map[string]excuses
	pods  map[*pod]excuses
	pairs map[*pair]excuses
	// routed has the time of the first answer through a Service.
	routed map[routing]time.Time
	stalls map[string]int
	// staleReplica ends the wait for caches, since a replica that missed the swap explains any stale answer.
	staleReplica bool
}

func (b *batch) newJudging() *judging {
	j := &judging{batch: b, nodes: map[string]excuses{}, pods: map[*pod]excuses{}, pairs: map[*pair]excuses{}}
	j.routed, j.stalls = map[routing]time.Time{}, b.stallCounts()
	for _, t := range b.trials {
		first, known := t.firstAnswer(), j.routed[routingOf(t)]
		if !t.exposedAt.IsZero() && !first.IsZero() && (known.IsZero() || first.Before(known)) {
			j.routed[routingOf(t)] = first
		}
	}
	for _, replica := range b.Replicas {
		j.nodes[replica.Node] = b.disturbancesOf(replica.Node)
	}
	for _, m := range b.members {
		j.nodes[m.node.Name] = b.nodeExcuses(m)
		if m.pair != nil {
			j.pairs[m.pair] = b.pairExcuses(m.pair)
		}
	}
	return j
}

func (j *judging) excusesOf(pods ...*pod) (found excuses) {
	for _, p := range pods {
		if p == nil {
			continue
		}
		if j.pods[p] == nil {
			j.pods[p] = slices.Concat(j.nodes[p.member.node.Name], podExcuses(p))
		}
		found = finalFirst(found, j.pods[p])
	}
	return found
}

// judgeAll judges every path on the tries so far.
func (b *batch) judgeAll() (findings []finding) {
	j := b.newJudging()
	for _, t := range b.trials {
		if t.Kind == report.ReplicaPath {
			f := j.judgeTrial(t)
			findings, j.staleReplica = append(findings, f), j.staleReplica || f.Wrong >= report.FaultyTries
		}
	}
	for _, t := range b.trials {
		// A path that was dropped before its Service first answered may just have been waiting for kube-proxy.
		showsNothing := b.isDropped(t) && (t.tries == 0 || !t.exposedAt.IsZero() && t.firstAnswer().IsZero())
		if t.Kind == report.ReplicaPath || t.helper || showsNothing {
			continue
		}
		f := j.judgeTrial(t)
		if b.isDropped(t) {
			// What it showed until then stands, and nothing more is awaited of it.
			f.settled, f.lacks = true, ""
		}
		if !b.isDropped(t) || f.Tries > 0 {
			findings = append(findings, f)
		}
	}
	for _, m := range b.members {
		if m.main != nil {
			findings = slices.Concat(findings, j.judgeProbes(m), j.judgeFailingProbes(m), j.withoutBackends(m))
		}
	}
	return findings
}

func (j *judging) judgeTrial(t *trial) (f finding) {
	excuses := j.excusesOf(t.from, t.to)
	for _, node := range t.dnsNodes {
		excuses = finalFirst(excuses, j.nodes[node])
	}
	switch {
	case t.Kind == report.DNSPath && isVariation(t.Path):
		f = j.count(t.Path, &t.history, excuses, func(one try) result { return one.result })
		f.settle(j.needs(t, enoughTries))
	case t.to != nil && t.pair == nil: // One pod must answer, directly or through the publishing Service.
		want, starting := t.to.cluster.FullName(t.to.name), j.startsWorking(t, j.allowed(routingTimeout))
		f = j.count(t.Path, &t.history, excuses, func(one try) result {
			switch {
			case one.at.Before(starting):
				return ignored
			case one.result == answered && one.answer != want && !t.refusalCounts:
				return wrong
			}
			return one.result
		})
		f.settle(j.needs(t, enoughTries))
		if t.sizes != nil && f.Bad() == f.Tries {
			f.LargestPacket, f.settled = t.sizes.passes, f.settled && t.sizes.done
		}
	case t.Kind == report.ConnectionPath:
		f = j.judgeConnection(t, excuses)
	default:
		f = j.judgeFollower(t, excuses)
	}
	// kube-proxy on a starved node may only be late, which shows if the path is watched for as long as time allows.
	if !t.exposedAt.IsZero() && f.endsBadly && j.stalls[t.From] >= starvedStalls {
		f.settled = false
	}
	if err := t.from.commandErr; err != nil && f.lacks != "" {
		f.lacks = fmt.Sprintf("the pod took no command (%v)", err)
		if t.tries == 0 {
			f.lacks += "; check that --image is this release's fixture image"
		}
	}
	// Nothing more can be learned of a path once one of its ends is gone for good.
	if i := slices.IndexFunc(excuses, func(e excuse) bool { return e.final }); i >= 0 {
		if f.settled = true; f.lacks != "" {
			f.lacks = excuses[i].why
		}
	}
	return f
}

// settle decides whether a path has been tried enough: more so after a bad try, and until an outage has ended.
func (f *finding) settle(enough int) {
	e := f.excuse
	switch {
	case f.Outcome() == report.Failed:
		watched := !f.endsBadly || time.Since(f.firstBad) > outageTimeout
		f.settled = watched && f.Tries >= enough*moreTries/enoughTries || f.Wrong >= freshTries
		return
	case e != nil && e.long && !e.final && (e.until.IsZero() || time.Since(e.until) < afterExcuse):
		f.lacks = e.why
	case e != nil && (f.Tries < enough || f.clear < enough/2):
		f.lacks = e.why
	case f.Tries < enough:
		f.lacks = "too few tries were made to judge by"
	}
	f.settled = f.lacks == "" && !f.endsBadly && (f.Bad() == 0 || f.Tries >= enough*moreTries/enoughTries)
}

// judgeFollower judges a path whose answer must follow a swap: one through a Service, or to DNS. The time that it
// takes to follow is a delay and no loss, up to a timeout.
func (j *judging) judgeFollower(t *trial, excuses excuses) finding {
	p, timeout := t.pair, j.allowed(routingTimeout)
	if p == nil {
		p = j.namedPair
		// An answer that is to be cached for longer than the timeout will not be right by its end.
		if t.Kind == report.DNSPath && t.ttl <= int(cacheTimeout.Seconds()) && !j.staleReplica {
			timeout = max(cacheTimeout, j.allowed(cacheTimeout)) // Little patience does not make caching a fault.
		}
	}
	excuses = finalFirst(excuses, j.pairs[p])

	swapped := p != nil && !p.swappedAt.IsZero()
	isLate := func(at time.Time) bool { return swapped && at.Sub(p.swappedAt) > timeout }
	starting := j.startsWorking(t, timeout)
	staleAnswer, fresh := "", 0
	for _, r := range t.runs {
		if r.result == answered && swapped && t.isFresh(r.answer, p) {
			fresh += r.count
		} else if r.result == answered {
			if fresh = 0; isLate(r.last) {
				staleAnswer = r.answer
			}
		}
	}
	f := j.count(t.Path, &t.history, excuses, func(one try) result {
		switch {
		case one.at.Before(starting):
			return ignored
		case one.result != answered || staleAnswer == "":
			return one.result
		case !isLate(one.at):
			return ignored // so that the share of stale answers is that of the time in which they were wrong
		case !t.isFresh(one.answer, p):
			return wrong
		}
		return answered
	})
	if f.Wrong > 0 {
		f.Detail = fmt.Sprintf("the answer is %s, where %s is ready and %s is not",
			staleAnswer, t.nameOf(p.joining), t.nameOf(p.leaving))
		if t.ttl > 0 {
			f.Detail += fmt.Sprintf(", with a TTL of %d s", t.ttl)
		}
	}
	f.settle(j.needs(t, enoughTries))
	switch why := j.whyNoSwap(p); {
	case f.Outcome() == report.Failed && j.cluster.Disrupted():
		f.Doubt = "the API server was away, which holds up kube-proxy and DNS; run again"
	case f.Outcome() == report.Failed:
	case why != nil:
		f.lacks, f.settled = why.Error(), true
	case fresh < j.needs(t, freshTries) && f.lacks == "":
		f.lacks, f.settled = "it was not seen to follow the swap of the backends", false
	}
	return f
}

// startsWorking returns until when a path's Service counts as new, and its bad tries as a delay. That ends with the
// path's first answer, or soon after another path's from the same node, which shows that the node has the Service's
// rules. It returns the zero time if there was no answer within the timeout.
func (j *judging) startsWorking(t *trial, timeout time.Duration) time.Time {
	if t.exposedAt.IsZero() {
		return time.Time{}
	}
	first := t.firstAnswer()
	if known := j.routed[routingOf(t)]; !known.IsZero() && (first.IsZero() || first.Sub(known) > rulesSpread) {
		first = known.Add(rulesSpread)
	}
	switch deadline := t.exposedAt.Add(timeout); {
	case first.IsZero() && time.Now().Before(deadline):
		return deadline
	case first.After(deadline):
		return time.Time{}
	}
	return first
}

// routing stands for the paths that one update of a node's rules makes work. Each IP family has rules of its own, and
// the node ports belong to another Service.
type routing struct {
	from                   *member
	to                     *pod
	secondFamily, nodePort bool
}

func routingOf(t *trial) routing {
	return routing{t.from.member, t.to, isSecondFamily(t.Variant), t.Variant == tcpNodePort}
}

// whyNoSwap returns why a pair has not swapped and never will, or nil. A nil pair stands for those that DNS follows.
func (b *batch) whyNoSwap(p *pair) error {
	if p != nil {
		return p.err
	}
	why := b.serviceErr
	for _, m := range b.members {
		if m.lost == nil && m.setUpAt.IsZero() {
			return nil
		}
		if why == nil && m.pair != nil {
			why = m.pair.err
		}
	}
	if why == nil {
		return errors.New("no node could run the backends of a Service")
	}
	return why
}

// isFresh is whether an answer names the backend that is ready after the swap, and not the other.
func (t *trial) isFresh(answer string, p *pair) bool {
	names := strings.Fields(answer)
	for i, name := range names {
		if t.Kind == report.ReplicaPath {
			names[i], _, _ = strings.Cut(name, ".")
		}
	}
	return slices.Contains(names, t.nameOf(p.joining)) && !slices.Contains(names, t.nameOf(p.leaving))
}

// nameOf returns how the path's answers name a backend: by its address, its hostname or its pod's name.
func (t *trial) nameOf(backend *pod) string {
	switch t.Kind {
	case report.DNSPath:
		return backend.ip
	case report.ReplicaPath:
		return backend.name
	}
	return backend.cluster.FullName(backend.name)
}

// judgeConnection gives an open connection one try, which is bad if the connection broke after the swap began.
func (j *judging) judgeConnection(t *trial, excuses excuses) finding {
	f, p := finding{Path: t.Path}, t.pair
	excuses = finalFirst(excuses, j.excusesOf(p.leaving))
	var lastAnswer time.Time
	for i, r := range t.runs {
		if r.result == answered || r.result == slow {
			lastAnswer = r.last
			continue
		}
		wasOpen := i > 0 && lastAnswer.Equal(t.runs[i-1].last)
		if !wasOpen || p.swapBegan.IsZero() || r.at.Before(p.swapBegan) {
			continue
		}
		loss := report.Loss{From: j.seconds(r.at), Until: j.seconds(r.at), Tries: 1}
		if f.Tries, f.settled = 1, true; excuses.at(r.at) != nil {
			loss.Excuse = excuses.at(r.at).why
			f.Excused, f.lacks = 1, loss.Excuse
		} else if f.Refused, f.Detail = 1, t.problem; r.result == lost {
			f.Lost, f.Refused, f.Detail = 1, 0, ""
		}
		f.Losses = []report.Loss{loss}
		return f
	}
	// The connection must outlast the moment at which the same pod's new connections moved to the other backend.
	newFlows := j.byKey[pathKey{report.ServicePath, t.From, t.To, tcpVariant}]
	moved := newFlows.runs[len(newFlows.runs)-1].last
	for _, r := range slices.Backward(newFlows.runs) {
		if r.result == answered && !newFlows.isFresh(r.answer, p) {
			moved = r.last
			break
		}
	}
	f.Tries, f.settled = 1, true
	switch {
	case p.err != nil:
		f.lacks = p.err.Error()
	case p.swappedAt.IsZero() || !lastAnswer.After(p.swappedAt.Add(cutTimeout)):
		f.lacks, f.settled = "the connection was not seen to outlast the swap", false
	default:
		f.settled = lastAnswer.Sub(moved) > cutTimeout || time.Since(p.swappedAt) > j.allowed(routingTimeout)
	}
	return f
}

// withoutBackends reports what became of a node's Service paths if there was nothing to try them against.
func (j *judging) withoutBackends(m *member) []finding {
	if m.pair != nil && errors.Is(m.pair.err, errEndpointsStuck) {
		stuck := report.Path{Kind: report.EndpointsPath, From: m.node.Name, Tries: 1, Wrong: 1}
		return []finding{{Path: stuck, settled: true}}
	}
	why := j.whyNoSwap(nil)
	tried := slices.ContainsFunc(m.main.trials, func(t *trial) bool { return t.pair != nil })
	if tried || why == nil || j.namedPair != nil || errors.Is(why, errEndpointsStuck) {
		return nil
	}
	return []finding{{Path: report.Path{Kind: report.ServicePath, From: m.node.Name}, settled: true, lacks: why.Error()}}
}
