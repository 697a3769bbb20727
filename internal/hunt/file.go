package hunt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/witness/wire"
)

const (
	// maxContainers keeps the witnesses' probe ports below the port that takes traffic.
	maxContainers = 7
	maxSeconds    = 600
)

// containerName is short because a named port includes it, and a port's name has at most 15 characters.
var containerName = regexp.MustCompile(`^[a-z][a-z0-9]{0,9}$`)

// Parse reads a scenario file.
func Parse(content []byte) (s Scenario, err error) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(&s); err != nil {
		return s, err
	}
	return s, s.validate()
}

// Encode writes a scenario as a file that Parse reads.
func (s Scenario) Encode() []byte {
	var out bytes.Buffer
	encoder := yamlv3.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(s) // This cannot fail, since a scenario has only plain fields.
	return out.Bytes()
}

func (s Scenario) equal(other Scenario) bool { return bytes.Equal(s.Encode(), other.Encode()) }

func between[Number int | int32 | int64](field string, value, least, most Number) error {
	if value < least || value > most {
		return fmt.Errorf("%s is %d, and must be from %d to %d", field, value, least, most)
	}
	return nil
}

func oneOf[Word ~string](field string, value Word, allowed ...Word) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %.40q, and must be one of %q", field, value, allowed)
}

func errorIf(wrong bool, why string) error {
	if wrong {
		return errors.New(why)
	}
	return nil
}

func (s Scenario) validate() error {
	err := cmp.Or(
		between("seconds", s.Seconds, 1, maxSeconds), between("gracePeriod", s.GracePeriod, 0, maxSeconds),
		oneOf("restartPolicy", cmp.Or(s.RestartPolicy, corev1.RestartPolicyAlways), corev1.RestartPolicyAlways,
			corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever),
		oneOf("service", cmp.Or(s.Service, PlainService), serviceKinds...),
		between("the number of containers", len(s.Containers), 1, maxContainers),
		errorIf(!slices.ContainsFunc(s.Containers, Container.ordinary),
			"one of the containers must not be a sidecar or an init container"),
	)
	for i, c := range s.Containers {
		if problem := cmp.Or(c.validate(),
			errorIf(s.container(c.Name) != &s.Containers[i], "name is that of an earlier container")); problem != nil {
			err = cmp.Or(err, fmt.Errorf("containers[%d].%w", i, problem))
		}
	}
	for i, e := range s.Events {
		c := s.container(e.Container)
		if problem := cmp.Or(
			between("at", e.At, 0, s.Seconds),
			oneOf("action", e.Action, Crash, Complete, StartPassing, StartFailing, UpdateImage, OpenGate, CloseGate,
				Annotate, Delete, Resize, Debug, Expire, LoseSandbox, RestartKubelet, RestartRuntime),
			errorIf(e.Action.onGate() && !s.ReadinessGate, "action needs readinessGate: true"),
			errorIf(e.Action.onContainer() && c == nil, "container must name one of the containers"),
			errorIf(e.Action.onProbe() && c != nil && c.probe(e.Role) == nil, "role must name one of that container's probes"),
		); problem != nil {
			err = cmp.Or(err, fmt.Errorf("events[%d].%w", i, problem))
		}
	}
	return err
}

func (c Container) validate() error {
	err := cmp.Or(
		errorIf(!containerName.MatchString(c.Name),
			"name must be up to 10 lower-case letters and digits, beginning with a letter"),
		between("init", c.Init, 0, maxSeconds),
		errorIf(c.Init > 0 && (c.Sidecar || c.Probes != nil || c.PostStart > 0 || c.PreStop > 0),
			"init is only for a container that is no sidecar, and has no probes or hooks"),
		between("termExitCode", c.TermExitCode, 0, 255), between("postStart", c.PostStart, 0, maxSeconds),
		between("preStop", c.PreStop, 0, maxSeconds),
	)
	for i, p := range c.Probes {
		if problem := cmp.Or(p.validate(),
			errorIf(c.probe(p.Role) != &c.Probes[i], "role is that of an earlier probe")); problem != nil {
			err = cmp.Or(err, fmt.Errorf("probes[%d].%w", i, problem))
		}
	}
	return err
}

func (p Probe) validate() error {
	overHTTP := p.Handler == wire.HTTP || p.Handler == wire.HTTPS
	err := cmp.Or(
		oneOf("role", p.Role, fixtures.ProbeRoles...),
		oneOf("handler", p.Handler, wire.HTTP, wire.HTTPS, wire.TCP, wire.GRPC, wire.Exec),
		between("delay", p.Delay, 0, maxSeconds), between("period", p.Period, 0, maxSeconds),
		between("timeout", p.Timeout, 0, maxSeconds),
		between("successThreshold", p.SuccessThreshold, 0, maxSeconds),
		between("failureThreshold", p.FailureThreshold, 0, maxSeconds),
		between("gracePeriod", p.GracePeriod, 0, maxSeconds),
		errorIf(p.SuccessThreshold > 1 && p.Role != wire.Readiness, "successThreshold can be above 1 only for readiness"),
		errorIf(p.GracePeriod > 0 && p.Role == wire.Readiness, "gracePeriod is not for readiness"),
		errorIf(p.NamedPort && !overHTTP && p.Handler != wire.TCP, "namedPort is only for http, https and tcp"),
		errorIf(p.HostHeader && !overHTTP, "hostHeader is only for http and https"),
		// The witness fails a TCP probe by closing its port, and so cannot count them.
		errorIf(p.Handler == wire.TCP && (len(p.Answers) > 1 || len(p.AfterRestart) > 1),
			"answers can hold only one answer for a tcp probe; use events to change it"),
	)
	for _, answer := range slices.Concat(p.Answers, p.AfterRestart) {
		err = cmp.Or(err, oneOf("answers", answer, Pass, Fail, Slow, SlowFail, Overrun, Hang))
	}
	return err
}
