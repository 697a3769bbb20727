package hunt

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/witness/wire"
)

// This file turns a scenario into its Service and its pod.

const serviceName = "front"

func (k ServiceKind) service() *corev1.Service {
	switch k {
	case PublishingUnready:
		return fixtures.Headless(serviceName, fixtures.PublishingUnready)
	case ClusterIP:
		return fixtures.Service(serviceName)
	case NodePort:
		return fixtures.Service(serviceName, fixtures.OnNodePort)
	case NamedPort:
		return fixtures.Headless(serviceName, fixtures.ToNamedPort)
	case NoPorts:
		return fixtures.Headless(serviceName, func(service *corev1.ServiceSpec) { service.Ports = nil })
	case Mirrored:
		return fixtures.Headless(serviceName, fixtures.WithoutSelector)
	}
	return fixtures.Headless(serviceName)
}

// podName is the name of every scenario's pod, before the driver's prefix.
const podName = "pod"

const gate corev1.PodConditionType = "probe-conformance.invalid/gate"

// Pod builds the scenario's pod. The driver adds the image.
func (s Scenario) Pod() *corev1.Pod {
	first := slices.IndexFunc(s.Containers, Container.ordinary)
	pod := fixtures.Pod(podName, append(s.Containers[first].options(), fixtures.RestartPolicy(s.RestartPolicy),
		fixtures.Grace(cmp.Or(s.GracePeriod, 2)))...)
	pod.Spec.Containers[0].Name = s.Containers[first].Name
	for i, c := range s.Containers {
		options := c.options()
		if s.Service == NamedPort && !slices.ContainsFunc(s.Containers[i+1:], Container.keepsRunning) {
			options = append(options, fixtures.Serving())
		}
		switch {
		case c.Sidecar:
			fixtures.Apply(&pod.Spec, fixtures.Sidecar(c.Name, options...))
		case c.Init > 0:
			fixtures.Apply(&pod.Spec, fixtures.Init(c.Name, time.Duration(c.Init)*time.Second, c.options()...))
		case i != first:
			fixtures.Apply(&pod.Spec, fixtures.Container(c.Name, options...))
		}
	}
	if s.ReadinessGate {
		fixtures.Apply(&pod.Spec, fixtures.ReadinessGate(gate))
	}
	return pod
}

func (c Container) options() []fixtures.Option {
	options := []fixtures.Option{fixtures.ExitingOnTerm(c.TermExitCode)}
	if c.IgnoresTerm {
		options = append(options, fixtures.IgnoringTerm())
	}
	if c.PostStart > 0 {
		options = append(options, fixtures.Hook(wire.PostStart, fixtures.Slow(time.Duration(c.PostStart)*time.Second)))
	}
	if c.PreStop > 0 {
		options = append(options, fixtures.Hook(wire.PreStop, fixtures.Slow(time.Duration(c.PreStop)*time.Second)))
	}
	for _, p := range c.Probes {
		options = append(options, p.options(c.Name)...)
	}
	return options
}

func (p Probe) options(container string) []fixtures.Option {
	probe := fixtures.Via(p.Handler, p.Role).Delay(p.Delay).Period(p.Period).Timeout(p.Timeout).
		SuccessThreshold(p.SuccessThreshold).FailureThreshold(p.FailureThreshold)
	if p.GracePeriod > 0 {
		probe = probe.Grace(p.GracePeriod)
	}
	if p.HostHeader {
		probe = probe.Header("host", "shop.invalid")
	}
	var options []fixtures.Option
	if name := string(p.Role[:4]) + "-" + container; p.NamedPort {
		probe = probe.Port(name)
		options = append(options, fixtures.Edit(func(_ *corev1.PodSpec, c *corev1.Container) {
			c.Ports = append(c.Ports, corev1.ContainerPort{Name: name, ContainerPort: fixtures.ProbePort(c, p.Role)})
		}))
	}
	later := p.AfterRestart
	if later == nil {
		later = p.Answers
	}
	return append(options, probe, fixtures.Answers(p.Role, p.script(later)...),
		fixtures.InBoot(1, p.Role, p.script(p.Answers)...))
}

func (p Probe) script(answers []Answer) []wire.Answer {
	timeout := time.Duration(cmp.Or(p.Timeout, 1)) * time.Second
	period := time.Duration(cmp.Or(p.Period, 10)) * time.Second
	var script []wire.Answer
	for _, answer := range answers {
		delay := map[Answer]time.Duration{
			Slow: timeout / 2, SlowFail: timeout / 2, Overrun: period + time.Second/2, Hang: 2*timeout + 3*time.Second,
		}[answer]
		fails := answer == Fail || answer == SlowFail
		script = append(script, wire.Answer{Fail: fails, DelayMillis: int(delay.Milliseconds())})
	}
	if script == nil {
		return []wire.Answer{fixtures.Passing}
	}
	return script
}
