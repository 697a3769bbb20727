package hunt

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/witness/wire"
)

// generator draws scenarios for one minor release. A value that repeats in a list for pick is drawn more often.
type generator struct {
	*rand.Rand
	minor uint
}

// draw gives the same scenario for the same seed, number and release.
// Most have one container and few events: a bug needs few parts to show, and each part costs the node.
func draw(seed uint64, number int, minor uint) Scenario {
	g := generator{rand.New(rand.NewPCG(seed, uint64(number))), minor}
	s := Scenario{
		Seconds: pick(g, 14, 16, 18, 26),
		RestartPolicy: pick(g, "", "", "", corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever,
			corev1.RestartPolicyNever),
		GracePeriod:   pick[int64](g, 0, 4, 9, 14),
		ReadinessGate: g.sometimes(8),
	}
	if g.IntN(5) < 2 {
		s.Service = pick(g, serviceKinds...)
	}
	containers := 1
	if g.sometimes(5) {
		containers = pick(g, 2, 2, 2, 3)
	}
	for i := range containers {
		s.Containers = append(s.Containers, g.container(fmt.Sprint("c", i), i > 0 && g.sometimes(2) &&
			minor >= sidecarsSince))
	}
	for i := 0; i < 2 && g.sometimes(pick(g, 12, 4)); i++ {
		c := Container{
			Name: fmt.Sprint("init", i), Init: pick(g, 1, 3), IgnoresTerm: g.sometimes(3), TermExitCode: g.IntN(2),
		}
		s.Containers = slices.Insert(s.Containers, g.IntN(len(s.Containers)+1), c)
	}
	if s.ReadinessGate {
		s.Events = append(s.Events, Event{At: g.IntN(8), Action: OpenGate}, Event{
			At: g.IntN(s.Seconds), Action: pick(g, OpenGate, CloseGate),
		})
	}
	for range g.IntN(4) {
		s.Events = append(s.Events, g.event(s))
	}
	if g.sometimes(10) {
		// A restarted kubelet treats a container as one that it had before only if it is over 10 s old.
		s.Seconds = max(s.Seconds, 24)
		s.Events = append(s.Events, Event{
			At: pick(g, 5, 12, 14), Action: pick(g, RestartKubelet, RestartKubelet, RestartKubelet, RestartRuntime),
		})
	}
	slices.SortStableFunc(s.Events, func(a, b Event) int { return a.At - b.At })
	return s
}

func pick[Value any](g generator, values ...Value) Value { return values[g.IntN(len(values))] }

func (g generator) sometimes(oneIn int) bool { return g.IntN(oneIn) == 0 }

func (g generator) container(name string, sidecar bool) Container {
	c := Container{
		Name: name, Sidecar: sidecar, IgnoresTerm: g.IntN(5) < 2, TermExitCode: g.IntN(2),
		PostStart: pick(g, 0, 0, 0, 0, 0, 0, 0, 2), PreStop: pick(g, 0, 0, 0, 0, 0, 1, 3),
	}
	for _, role := range fixtures.ProbeRoles {
		if g.IntN(3) > 0 {
			c.Probes = append(c.Probes, g.probe(role))
		}
	}
	return c
}

func (g generator) probe(role wire.Role) Probe {
	p := Probe{
		Role: role, Handler: pick(g, wire.HTTP, wire.HTTP, wire.HTTP, wire.HTTPS, wire.TCP, wire.GRPC, wire.Exec),
		Delay: pick[int32](g, 0, 0, 0, 2, 5), Period: pick[int32](g, 1, 1, 1, 2, 3), Timeout: pick[int32](g, 0, 2, 3),
		FailureThreshold: pick[int32](g, 0, 1, 2, 5),
	}
	if p.Handler == wire.GRPC && g.minor < grpcSince {
		p.Handler = wire.HTTP
	}
	if p.Handler == wire.Exec && g.sometimes(2) {
		p.Period++ // a command costs the node far more than a request
	}
	switch {
	case role == wire.Startup && g.sometimes(3):
		p.Period = pick[int32](g, 6, 0)
	case role == wire.Readiness:
		p.SuccessThreshold = pick[int32](g, 0, 0, 2, 3)
	}
	if grace := pick[int64](g, 0, 0, 1, 6); role != wire.Readiness && g.minor >= probeGraceSince {
		p.GracePeriod = grace
	}
	overHTTP := p.Handler == wire.HTTP || p.Handler == wire.HTTPS
	p.NamedPort, p.HostHeader = g.sometimes(4) && (overHTTP || p.Handler == wire.TCP), g.sometimes(10) && overHTTP
	if p.Answers = g.answers(p); g.sometimes(2) {
		p.AfterRestart = g.answers(p)
	}
	if slices.Contains(slices.Concat(p.Answers, p.AfterRestart), Overrun) {
		p.Period = pick[int32](g, 1, 2)
		p.Timeout = p.Period + 4
	}
	return p
}

func (g generator) answers(p Probe) []Answer {
	if p.Handler == wire.TCP {
		return []Answer{pick(g, Pass, Pass, Pass, Fail)}
	}
	times := func(answer Answer, most int) []Answer { return slices.Repeat([]Answer{answer}, g.IntN(most+1)) }
	bad, good := pick(g, Fail, Fail, Fail, Fail, SlowFail, Hang), pick(g, Pass, Pass, Pass, Pass, Slow, Overrun)
	switch shape := g.IntN(6); {
	case shape == 0:
		var flapping []Answer
		for range 4 + g.IntN(12) {
			flapping = append(flapping, pick(g, Pass, Pass, good, Fail, bad))
		}
		return flapping
	case shape == 1, shape == 2 && p.Role == wire.Startup:
		return append(times(bad, 3), good)
	case shape <= 3:
		return append(times(Pass, 10), bad)
	case shape == 4 && p.Role != wire.Liveness && g.sometimes(2):
		return []Answer{bad}
	default:
		return []Answer{good}
	}
}

func (g generator) event(s Scenario) Event {
	c := pick(g, s.Containers...)
	e := Event{
		At: 1 + g.IntN(s.Seconds-8), Action: pick(g, Crash, Crash, Complete, StartPassing, StartFailing, StartFailing,
			UpdateImage, Annotate, Delete, Delete, pick(g, Resize, Debug), pick(g, Expire, LoseSandbox)),
	}
	tooNew := e.Action == Debug && g.minor < debugSince || e.Action == Resize && g.minor < resizeSince
	if tooNew || e.Action == Resize && !c.ordinary() || e.Action.onProbe() && len(c.Probes) == 0 {
		e.Action = Annotate
	} else if e.Action.onProbe() {
		e.Role = pick(g, c.Probes...).Role
	}
	if c.Init > 0 {
		e.At = g.IntN(c.Init)
	}
	if e.Action.onContainer() {
		e.Container = c.Name
	}
	return e
}
