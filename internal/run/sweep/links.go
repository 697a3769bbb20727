package sweep

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/witness/control"
	"probe-conformance/internal/witness/wire"
)

const (
	// A link is broken once it has failed linkTries times over linkWindow, with both its ends alive each time.
	linkWindow   = 8 * time.Second
	linkTries    = 3
	linkPatience = 30 * time.Second
	// Each node is tried against this many others on either side, so that the links grow only as the nodes do.
	neighbours = 2

	attemptTimeout = 2 * time.Second
)

// link is the verdict on traffic from a pod on one node to a pod on another.
type link struct {
	from, to string
	finding
}

type route struct{ from, to member }

func (w *batch) checkLinks(ctx context.Context, members []member) {
	if len(members) < 2 {
		return // a lone node's pod is tried against a backend
	}
	links := w.tryRoutes(ctx, ring(members))
	links = append(links, w.tryRoutes(ctx, secondOpinions(members, links))...)
	for _, m := range members {
		w.record(ctx, m.node, podToPod, judgeLinks(m.node, links))
	}
}

func ring(members []member) []route {
	var routes []route
	for i, from := range members {
		for j, to := range members {
			if distance := max(i-j, j-i); i != j && min(distance, len(members)-distance) <= neighbours {
				routes = append(routes, route{from, to})
			}
		}
	}
	return routes
}

// secondOpinions pairs each node that seems cut off with one that is not, since all its neighbours may be the broken ones.
func secondOpinions(members []member, links []link) []route {
	sound := func(m member) bool { return sends(m.node, links) && receives(m.node, links) }
	i := slices.IndexFunc(members, sound)
	if i < 0 {
		return nil
	}
	anchor := members[i]
	var routes []route
	for _, m := range members {
		tried := slices.ContainsFunc(links, func(l link) bool {
			return l.from == m.node && l.outcome != report.Inconclusive && sends(l.to, links) && receives(l.to, links)
		})
		if !sound(m) && !tried {
			routes = append(routes, route{m, anchor}, route{anchor, m})
		}
	}
	return routes
}

func sends(node string, links []link) bool {
	return slices.ContainsFunc(links, func(l link) bool { return l.from == node && l.outcome == report.Passed })
}

func receives(node string, links []link) bool {
	return slices.ContainsFunc(links, func(l link) bool { return l.to == node && l.outcome == report.Passed })
}

// judgeLinks holds a broken link against a node only if the other end is seen to work, or if no link works at all.
func judgeLinks(node string, links []link) finding {
	var unreached, unheard []string
	var broken, unjudged finding
	for _, l := range links {
		switch {
		case l.from != node && l.to != node, l.outcome == report.Passed:
		case l.outcome == report.Inconclusive:
			unjudged = l.finding
		case l.from == node:
			if broken = l.finding; receives(l.to, links) {
				unreached = append(unreached, l.to)
			}
		default:
			if broken = l.finding; sends(l.from, links) {
				unheard = append(unheard, l.from)
			}
		}
	}
	out, in := sends(node, links), receives(node, links)
	anyWorks := slices.ContainsFunc(links, func(l link) bool { return l.outcome == report.Passed })
	cannotReach := "it cannot reach pods on " + strings.Join(unreached, ", ")
	notReached := "pods on " + strings.Join(unheard, ", ") + " cannot reach it"
	switch {
	case broken.decided() && !anyWorks:
		return failed(noLinkWorks, "%s", broken.detail)
	case len(unreached) > 0 && len(unheard) > 0 && !out && !in:
		return failed(cutOff, "%s, and %s (%s)", cannotReach, notReached, broken.detail)
	case len(unreached) > 0 && !out:
		return failed(cannotSend, "%s (%s)", cannotReach, broken.detail)
	case len(unheard) > 0 && !in:
		return failed(cannotReceive, "%s (%s)", notReached, broken.detail)
	case len(unreached) > 0:
		return failed(someUnreachable, "%s (%s)", cannotReach, broken.detail)
	case len(unheard) > 0:
		return failed(someUnreachable, "%s (%s)", notReached, broken.detail)
	case out && in:
		return passed()
	case unjudged.decided():
		return unjudged
	case broken.decided():
		return failed(someUnreachable, "%s", broken.detail)
	}
	return unknown("no other node could be tried")
}

func (w *batch) tryRoutes(ctx context.Context, routes []route) []link {
	links := make([]link, len(routes))
	inParallel(routes, func(i int, r route) { links[i] = link{r.from.node, r.to.node, w.tryRoute(ctx, r)} })
	return links
}

func (w *batch) tryRoute(ctx context.Context, r route) finding {
	from, to := w.dial(r.from), w.dial(r.to)
	defer from.Close()
	defer to.Close()
	var failingSince time.Time
	failures := 0
	for began := time.Now(); ; {
		tried := time.Now()
		problem, err := w.reach(ctx, from, r.to)
		if err == nil && problem == "" {
			return passed()
		}
		if err == nil {
			err = errors.Join(w.mustReach(ctx, from, r.from), w.mustReach(ctx, to, r.to))
		}
		if err != nil {
			failures = 0
		} else if failures++; failures == 1 {
			failingSince = tried
		}
		switch {
		case failures >= linkTries && w.expired(failingSince, linkWindow):
			return failed(noSymptom, "%s to %s: %s", r.from.ip, r.to.ip, problem)
		case err != nil && w.expired(began, linkPatience), !observe.Pause(ctx, pollInterval):
			return unknown("pod traffic could not be tried: %v", err)
		}
	}
}

// reach connects straight to a pod. A problem is the network's; an error is a failure to find out.
func (w *batch) reach(ctx context.Context, from *control.Client, to member) (problem string, err error) {
	attempts, err := w.connect(ctx, from, to.ip, fixtures.TrafficPort, 1)
	switch {
	case err != nil:
		return "", err
	case attempts[0].Error != "":
		return attempts[0].Error, nil
	case attempts[0].Pod != to.pod:
		return "something other than the pod answered", nil
	}
	return "", nil
}

// mustReach is a control: a connection that has to work for some other failure to mean anything.
func (w *batch) mustReach(ctx context.Context, from *control.Client, to member) error {
	problem, err := w.reach(ctx, from, to)
	if problem != "" {
		return fmt.Errorf("a control connection to pod %s failed (%s)", to.pod, problem)
	}
	return err
}

func (w *batch) connect(ctx context.Context, from *control.Client, ip string, port, count int) ([]wire.Attempt, error) {
	ctx, cancel := context.WithTimeout(ctx, w.scaled(requestTimeout))
	defer cancel()
	attempts, err := from.Connect(ctx, wire.Connect{
		Address: net.JoinHostPort(ip, strconv.Itoa(port)), Protocol: wire.HTTP, Count: count,
		TimeoutMillis: int(w.scaled(attemptTimeout).Milliseconds()),
	})
	if err == nil && len(attempts) == 0 {
		err = errors.New("the witness made no attempt")
	}
	return attempts, err
}
