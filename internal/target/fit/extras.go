package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"probe-conformance/fixtures"
	"probe-conformance/internal/witness/wire"
)

// Extra is something that one common policy demands and another may forbid, so a pod gets it only where it is refused without.
type Extra string

// The extras.
const (
	ExplicitIDs       Extra = "user and group IDs"
	ContainerSecurity Extra = "the security context repeated in each container"
	AnyProbe          Extra = "a probe on each container"
	BothProbes        Extra = "liveness and readiness probes on each container"
	EphemeralStorage  Extra = "a limit on ephemeral storage"
	EqualRequests     Extra = "requests equal to limits"
	PullAlways        Extra = "imagePullPolicy Always"
)

// allExtras has the one that changes most first, since Search drops them in this order.
var allExtras = []Extra{PullAlways, BothProbes, EqualRequests, AnyProbe, EphemeralStorage, ExplicitIDs, ContainerSecurity}

// imageUser is the user and group that the fixture image names.
const imageUser = int64(65532)

// apply leaves the extras that concern resources to Shape.size.
func (e Extra) apply(pod *corev1.PodSpec) {
	switch e {
	case ExplicitIDs:
		security := pod.SecurityContext
		security.RunAsUser, security.RunAsGroup, security.FSGroup, security.SupplementalGroups = new(imageUser), new(imageUser), new(imageUser), []int64{imageUser}
	case ContainerSecurity:
		for _, c := range containersOf(pod) {
			security := c.SecurityContext
			security.RunAsNonRoot, security.Privileged, security.SeccompProfile = new(true), new(false), pod.SecurityContext.SeccompProfile
			// Policies look for either spelling.
			security.Capabilities.Drop = append(security.Capabilities.Drop, "NET_RAW", "CAP_NET_RAW")
		}
	case PullAlways:
		for _, c := range containersOf(pod) {
			c.ImagePullPolicy = corev1.PullAlways
		}
	case AnyProbe, BothProbes:
		for _, c := range lasting(pod) {
			addInertProbes(c, e == BothProbes)
		}
	}
}

// addInertProbes adds probes that no journal records: a liveness probe that never falls due, and a readiness probe that always passes.
func addInertProbes(c *corev1.Container, both bool) {
	port := fixtures.ProbePort(c, wire.Readiness) + 1
	handler := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromInt32(port)}}
	if c.LivenessProbe == nil && (both || c.ReadinessProbe == nil && c.StartupProbe == nil) {
		c.LivenessProbe = &corev1.Probe{ProbeHandler: handler, InitialDelaySeconds: 3600}
	}
	if c.ReadinessProbe == nil && both {
		c.ReadinessProbe = &corev1.Probe{ProbeHandler: handler, PeriodSeconds: 1, FailureThreshold: 600}
		c.Args = append(c.Args, fmt.Sprint(wire.Traffic, "=http:", port))
	}
}

// Search finds the extras with which a pod is admitted, and drops each that is not needed. try submits it as a dry run.
func Search(try func([]Extra) error) ([]Extra, error) {
	plain := try(nil)
	if !Refused(plain) {
		return nil, plain
	}
	chosen := allExtras
	if full := try(chosen); full != nil {
		// OpenShift, for one, refuses a user ID that it has not given out.
		i := slices.IndexFunc(allExtras, func(extra Extra) bool { return try(without(allExtras, extra)) == nil })
		if i < 0 && full.Error() == plain.Error() {
			return nil, plain
		} else if i < 0 {
			return nil, fmt.Errorf("%w; and with all that the gate can add by itself: %w", plain, full)
		}
		chosen = without(allExtras, allExtras[i])
	}
	for _, extra := range allExtras {
		if fewer := without(chosen, extra); try(fewer) == nil {
			chosen = fewer
		}
	}
	return chosen, nil
}

func without(extras []Extra, unwanted Extra) []Extra {
	return slices.DeleteFunc(slices.Clone(extras), func(extra Extra) bool { return extra == unwanted })
}

// InWords lists extras for a person.
func InWords(extras []Extra) string {
	var words []string
	for _, extra := range extras {
		words = append(words, string(extra))
	}
	return strings.Join(words, "; ")
}
