package hunt

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"probe-conformance/internal/witness/wire"
)

// Scenario is one pod, and what happens to it. All times are in seconds.
type Scenario struct {
	// Seconds is how long the pod is watched once its first container runs. It is longer if something is then late.
	Seconds       int                  `yaml:"seconds"`
	RestartPolicy corev1.RestartPolicy `yaml:"restartPolicy,omitempty"`
	GracePeriod   int64                `yaml:"gracePeriod,omitempty"`
	Service       ServiceKind          `yaml:"service,omitempty"`
	// ReadinessGate gives the pod a readiness gate, which is closed until an event opens it.
	ReadinessGate bool        `yaml:"readinessGate,omitempty"`
	Containers    []Container `yaml:"containers"`
	Events        []Event     `yaml:"events,omitempty"`
}

// ServiceKind is the Service in front of the pod, if any.
type ServiceKind string

// The kinds of Service. All but ClusterIP and NodePort are headless, since the model reads only the EndpointSlices,
// and a cluster IP costs every node new rules at each change.
const (
	PlainService      ServiceKind = "plain"
	PublishingUnready ServiceKind = "publishing-unready"
	ClusterIP         ServiceKind = "cluster-ip"
	NodePort          ServiceKind = "node-port"
	// NamedPort targets, by its name, a port of the last container that keeps running.
	NamedPort ServiceKind = "named-port"
	NoPorts   ServiceKind = "no-ports"
	// Mirrored has no selector. The hunter writes its Endpoints object, which the control plane mirrors.
	Mirrored ServiceKind = "mirrored"
)

var serviceKinds = []ServiceKind{PlainService, PublishingUnready, ClusterIP, NodePort, NamedPort, NoPorts, Mirrored}

// Container is one of the pod's containers, each of which runs the witness.
type Container struct {
	Name    string `yaml:"name"`
	Sidecar bool   `yaml:"sidecar,omitempty"`
	// Init, if set, makes it an init container that completes after this many seconds.
	Init         int     `yaml:"init,omitempty"`
	IgnoresTerm  bool    `yaml:"ignoresTerm,omitempty"`
	TermExitCode int     `yaml:"termExitCode,omitempty"`
	PostStart    int     `yaml:"postStart,omitempty"`
	PreStop      int     `yaml:"preStop,omitempty"`
	Probes       []Probe `yaml:"probes,omitempty"`
}

func (c Container) ordinary() bool     { return !c.Sidecar && c.Init == 0 }
func (c Container) keepsRunning() bool { return c.Init == 0 }

// Probe is one probe of a container. Fields that are left out have the defaults of Kubernetes.
type Probe struct {
	Role             wire.Role     `yaml:"role"`
	Handler          wire.Protocol `yaml:"handler"`
	NamedPort        bool          `yaml:"namedPort,omitempty"`
	HostHeader       bool          `yaml:"hostHeader,omitempty"`
	Delay            int32         `yaml:"delay,omitempty"`
	Period           int32         `yaml:"period,omitempty"`
	Timeout          int32         `yaml:"timeout,omitempty"`
	SuccessThreshold int32         `yaml:"successThreshold,omitempty"`
	FailureThreshold int32         `yaml:"failureThreshold,omitempty"`
	GracePeriod      int64         `yaml:"gracePeriod,omitempty"`
	// Answers are given in order, and the last repeats. AfterRestart replaces them once the container restarts.
	Answers      []Answer `yaml:"answers,omitempty,flow"`
	AfterRestart []Answer `yaml:"afterRestart,omitempty,flow"`
}

// Answer is how a probe is answered.
type Answer string

// The answers. A slow one takes half of the timeout. Overrun passes half a second after the next probe was due.
const (
	Pass     Answer = "pass"
	Fail     Answer = "fail"
	Slow     Answer = "slow"
	SlowFail Answer = "slow-fail"
	Overrun  Answer = "overrun"
	Hang     Answer = "hang"
)

// Event is something that is done to the pod or its node.
type Event struct {
	At        int    `yaml:"at"`
	Action    Action `yaml:"action"`
	Container string `yaml:"container,omitempty"`
	// Role is the probe whose answer StartPassing and StartFailing change.
	Role wire.Role `yaml:"role,omitempty"`
}

// Action is what an event does.
type Action string

// The actions.
const (
	Crash          Action = "crash"
	Complete       Action = "complete"
	StartPassing   Action = "start-passing"
	StartFailing   Action = "start-failing"
	UpdateImage    Action = "update-image"
	OpenGate       Action = "open-gate"
	CloseGate      Action = "close-gate"
	Annotate       Action = "annotate"
	Delete         Action = "delete"
	Resize         Action = "resize"
	Debug          Action = "debug"
	Expire         Action = "expire"
	LoseSandbox    Action = "lose-sandbox"
	RestartKubelet Action = "restart-kubelet"
	RestartRuntime Action = "restart-runtime"
)

func (a Action) onContainer() bool {
	return a == Crash || a == Complete || a == UpdateImage || a == Resize || a.onProbe()
}
func (a Action) onGate() bool  { return a == OpenGate || a == CloseGate }
func (a Action) onProbe() bool { return a == StartPassing || a == StartFailing }
func (a Action) onNode() bool  { return a == RestartKubelet || a == RestartRuntime }

func (s Scenario) disturbsNode() bool {
	return slices.ContainsFunc(s.Events, func(e Event) bool { return e.Action.onNode() })
}

func (s Scenario) container(name string) *Container {
	if i := slices.IndexFunc(s.Containers, func(c Container) bool { return c.Name == name }); i >= 0 {
		return &s.Containers[i]
	}
	return nil
}

func (c *Container) probe(role wire.Role) *Probe {
	if i := slices.IndexFunc(c.Probes, func(p Probe) bool { return p.Role == role }); i >= 0 {
		return &c.Probes[i]
	}
	return nil
}

// clone copies all that an edit can change in place.
func (s Scenario) clone() Scenario {
	s.Containers, s.Events = slices.Clone(s.Containers), slices.Clone(s.Events)
	for i := range s.Containers {
		s.Containers[i].Probes = slices.Clone(s.Containers[i].Probes)
	}
	return s
}

// oldestRelease is the oldest minor release that has all that the scenario uses, and the newest such feature.
func (s Scenario) oldestRelease() (minor uint, feature string) {
	need := func(uses bool, since uint, what string) {
		if uses && since > minor {
			minor, feature = since, what
		}
	}
	for _, e := range s.Events {
		need(e.Action == Debug, debugSince, "ephemeral containers")
		need(e.Action == Resize, resizeSince, "resizing in place")
	}
	for _, c := range s.Containers {
		need(c.Sidecar, sidecarsSince, "sidecar containers")
		for _, p := range c.Probes {
			need(p.Handler == wire.GRPC, grpcSince, "gRPC probes")
			need(p.GracePeriod > 0, probeGraceSince, "probe-level grace periods")
		}
	}
	return minor, feature
}

// The minor releases in which features are on by default.
const (
	debugSince      = 23
	grpcSince       = 24
	probeGraceSince = 25
	sidecarsSince   = 29
	resizeSince     = 33
)
