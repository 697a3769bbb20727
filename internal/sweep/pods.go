package sweep

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/fixtures"
	"probe-conformance/internal/target/fit"
	"probe-conformance/internal/witness/wire"
)

// Each node gets up to five pods:
//
//   - The main pod is probed with every handler, and sends most of the traffic.
//   - Two backends stand behind a Service, and swap readiness.
//   - The failing pod has probes that must fail.
//   - The host pod sends traffic from the node's own network.
//
// All but the last have an address of their own, so a node is judged by four addresses.

const (
	graceSeconds = 1
	lowPort      = 80
	// firstUnprivilegedPort is the lowest on which a pod may listen without a sysctl.
	firstUnprivilegedPort = 1024
	// neverRestart is a failure threshold that no sweep reaches.
	neverRestart = 100_000
)

// handlers are in the order of the main pod's containers. The first container also sends and answers the traffic.
// The kernel answers its TCP probes, so that traffic cannot delay them.
var handlers = []wire.Protocol{wire.TCP, wire.GRPC, wire.HTTP, wire.Exec}

// probedRoles give each container two probes a second.
var probedRoles = []wire.Role{wire.Liveness, wire.Readiness}

// builder adds containers to a pod, on control and probe ports that are clear of the ports under test.
type builder struct {
	pod      *corev1.Pod
	reserved []int
	next     int
	// hasFirst is set once the fixture's own container, which has the traffic listeners, has been used.
	hasFirst bool
}

// newPod starts a pod that listens on the ports under test.
func (s *Sweep) newPod(name string, lowPorts bool) *builder {
	b := &builder{pod: fixtures.Pod(name, fixtures.Grace(graceSeconds)), reserved: s.ports(true)}
	if lowPorts {
		sysctl := corev1.Sysctl{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}
		b.pod.Spec.SecurityContext.Sysctls = []corev1.Sysctl{sysctl}
	}
	for _, port := range s.ports(lowPorts) {
		if port != fixtures.TrafficPort {
			fixtures.Apply(&b.pod.Spec, fixtures.Listening(fmt.Sprint("traffic=http:", port)))
		}
	}
	return b
}

func (b *builder) add(name string, options ...fixtures.Option) *builder {
	options = slices.Concat([]fixtures.Option{b.freeControlPort(), fixtures.Measuring()}, options)
	if b.hasFirst {
		options = []fixtures.Option{fixtures.Container(name, options...)}
	} else {
		b.pod.Spec.Containers[0].Name, b.hasFirst = name, true
	}
	fixtures.Apply(&b.pod.Spec, options...)
	return b
}

// freeControlPort picks a container's control port, from which its probe ports follow.
func (b *builder) freeControlPort() fixtures.Option {
	return fixtures.Edit(func(_ *corev1.PodSpec, c *corev1.Container) {
		for taken := true; taken; b.next++ {
			c.Args = slices.DeleteFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "control=") })
			c.Args = append(c.Args, fmt.Sprint("control=", wire.ControlPort+b.next))
			taken = slices.Contains(b.reserved, fixtures.ControlPort(c)) ||
				slices.ContainsFunc(probedRoles, func(role wire.Role) bool {
					return slices.Contains(b.reserved, int(fixtures.ProbePort(c, role)))
				})
		}
	})
}

// counted is a probe with the default timeout of a second, whose failures never restart its container.
func counted(handler wire.Protocol, role wire.Role) fixtures.Probe {
	return fixtures.Via(handler, role).Timeout(1).FailureThreshold(neverRestart)
}

// rolesOf gives exec half as many probes as the other handlers, since each costs the node a process.
func rolesOf(handler wire.Protocol) []wire.Role {
	if handler == wire.Exec {
		return []wire.Role{wire.Readiness}
	}
	return probedRoles
}

func (b *builder) addHandler(handler wire.Protocol) *builder {
	var probes []fixtures.Option
	for _, role := range rolesOf(handler) {
		probes = append(probes, counted(handler, role))
	}
	return b.add(string(handler), probes...)
}

// mainPod has a container for each handler, named after it, and one for every two ports under test.
func (s *Sweep) mainPod(name string, lowPorts bool) *corev1.Pod {
	b := s.newPod(name, lowPorts)
	for _, handler := range s.handlers() {
		b.addHandler(handler)
	}
	for ports := range slices.Chunk(s.probedPorts(lowPorts), len(probedRoles)) {
		var probes []fixtures.Option
		for i, port := range ports {
			probes = append(probes, counted(wire.HTTP, probedRoles[i]).With(func(p *corev1.Probe) {
				p.HTTPGet.Port, p.HTTPGet.Path = intstr.FromInt(port), wire.PortProbePath
			}))
		}
		b.add(portContainer(ports[0]), probes...)
	}
	return b.pod
}

func portContainer(firstPort int) string { return fmt.Sprint("port-", firstPort) }

// failingPod has a TCP probe of a closed port, and an exec probe that the sweep later makes too slow.
func (s *Sweep) failingPod(name string) *corev1.Pod {
	b := s.newPod(name, false)
	if s.Refused[string(wire.TCP)] == "" {
		b.add(closedPortVariant, fixtures.TCP(wire.Readiness).Timeout(1).Answering(fixtures.Failing))
	}
	if s.Refused[string(wire.Exec)] == "" {
		b.add(execTimeoutVariant, fixtures.Exec(wire.Readiness).Timeout(1).Period(2))
	}
	return b.pod
}

// hostPod shares the node's ports, so it listens only for commands, on loopback and on a port that is seldom used.
func hostPod(name string, controlPort int) *corev1.Pod {
	pod := fixtures.Pod(name, fixtures.Grace(graceSeconds), fixtures.Measuring())
	pod.Spec.HostNetwork, pod.Spec.DNSPolicy = true, corev1.DNSClusterFirstWithHostNet
	// It sends almost as much as the main pod, and a busy node shares out its CPU by the pods' requests.
	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("40m")
	pod.Spec.Containers[0].Ports = nil
	pod.Spec.Containers[0].Args = []string{"serve", fmt.Sprint("control=", controlPort)}
	return pod
}

// handlers returns those that admission allows.
func (s *Sweep) handlers() []wire.Protocol {
	return keep(handlers, func(handler wire.Protocol) bool { return s.Refused[string(handler)] == "" })
}

// Admit finds out by dry runs which handlers and ports the namespace allows. It returns the main pod as admitted.
func (s *Sweep) Admit(dryRun func(*corev1.Pod) (*corev1.Pod, error)) (*corev1.Pod, error) {
	admitted, err := s.admitMainPod(dryRun)
	if fit.Refused(err) && len(s.SampledPorts) > 0 {
		s.SampledPorts = nil
		admitted, err = s.admitMainPod(dryRun)
	}
	if !fit.Refused(err) {
		return admitted, err
	}
	s.Refused = map[string]string{}
	for _, handler := range handlers {
		pod := s.newPod("pod", false).addHandler(handler)
		if _, err := dryRun(pod.pod); fit.Refused(err) {
			s.Refused[string(handler)] = err.Error()
		}
	}
	if s.Refused[string(wire.HTTP)] != "" { // The backends need HTTP probes.
		return nil, err
	}
	return s.admitMainPod(dryRun)
}

// admitMainPod tries with low ports first. Listening on one takes a sysctl, which a policy may refuse or remove.
func (s *Sweep) admitMainPod(dryRun func(*corev1.Pod) (*corev1.Pod, error)) (*corev1.Pod, error) {
	admitted, err := dryRun(s.mainPod("pod", true))
	s.lowPortsAllowed = err == nil && admitted.Spec.SecurityContext != nil &&
		len(admitted.Spec.SecurityContext.Sysctls) > 0
	if fit.Refused(err) {
		return dryRun(s.mainPod("pod", false))
	}
	return admitted, err
}
