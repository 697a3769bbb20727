package sweep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"probe-conformance/fixtures"
	"probe-conformance/internal/report"
	"probe-conformance/internal/spec/observe"
	"probe-conformance/internal/witness/wire"
)

const (
	endpointPatience = 30 * time.Second
	mostHostsTried   = 3
	backendContainer = "app"
)

// backends are two pods of which one is ready at a time, so that each is the control for the other's absence.
type backends struct {
	// leaving is ready before the swap, and joining after it.
	leaving, joining member
	clusterIP        string
	port             int
	// name is the headless Service's, relative to svc.<cluster domain>.
	name string
}

func (w *batch) serviceNames() []string { return []string{w.name, w.name + "-dns"} }

// deployBackends puts them on a node whose probes and pod traffic work, so that a fault seen elsewhere is not that node's.
func (w *batch) deployBackends(ctx context.Context, candidates []member) (*backends, error) {
	err := errors.New("no node has the working probes and pod traffic to host a backend")
	candidates = slices.Clone(candidates)
	for try := range mostHostsTried {
		i, handler := w.awaitHost(ctx, candidates)
		if i < 0 {
			break
		}
		b := &backends{}
		if err = w.startBackends(ctx, b, candidates[i].node, handler, try); err == nil {
			if err := w.createServices(ctx, b, try); err != nil {
				return nil, fmt.Errorf("the Service was not admitted: %w", err)
			}
			return b, w.awaitEndpoints(ctx, b.leaving, b.joining)
		}
		err = fmt.Errorf("a backend did not start on %s: %w", candidates[i].node, err)
		_ = w.pods.client.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "app=" + w.backendApp(try)})
		candidates = slices.Delete(candidates, i, i+1)
	}
	return nil, err
}

func (w *batch) backendApp(try int) string { return fmt.Sprintf("%s-backend%d", w.name, try) }

// awaitHost prefers HTTP probes, and settles for exec ones only where those are known not to work.
func (w *batch) awaitHost(ctx context.Context, candidates []member) (int, wire.Protocol) {
	hostWith := func(c check) int {
		return slices.IndexFunc(candidates, func(m member) bool { return w.found(m.node, c).outcome == report.Passed })
	}
	undecided := func(m member) bool {
		return !w.found(m.node, httpProbe).decided() || !w.found(m.node, execProbe).decided()
	}
	for {
		waiting := slices.ContainsFunc(candidates, undecided)
		if i := hostWith(httpProbe); i >= 0 {
			return i, wire.HTTP
		}
		if !waiting || !observe.Pause(ctx, pollInterval/2) {
			return hostWith(execProbe), wire.Exec
		}
	}
}

func (w *batch) startBackends(ctx context.Context, b *backends, node string, handler wire.Protocol, try int) error {
	type plan struct {
		suffix string
		answer wire.Answer
		member *member
	}
	errs := make([]error, backendPods)
	inParallel([]plan{{"-old", fixtures.Passing, &b.leaving}, {"-new", fixtures.Failing, &b.joining}}, func(i int, p plan) {
		pod := fixtures.Pod(w.backendApp(try)+p.suffix, fixtures.Grace(1), fixtures.Via(handler, wire.Readiness).Answering(p.answer))
		maps.Copy(pod.Labels, w.labels())
		pod.Labels["app"] = w.backendApp(try)
		w.Target.Adapt(&pod.Spec, node)
		*p.member, errs[i] = w.start(ctx, pod, node)
	})
	if errs[0] != nil {
		return errs[0]
	}
	return errs[1]
}

func (w *batch) createServices(ctx context.Context, b *backends, try int) error {
	services := w.Client.CoreV1().Services(w.Target.Namespace)
	names := w.serviceNames()
	for _, service := range []*corev1.Service{fixtures.Service(names[0]), fixtures.Headless(names[1])} {
		service.Labels, service.Spec.Selector = w.labels(), map[string]string{"app": w.backendApp(try)}
		err := w.create(ctx, func(ctx context.Context) error {
			_, err := services.Create(ctx, service, metav1.CreateOptions{})
			return err
		})
		if err != nil {
			return err
		}
	}
	created, err := services.Get(ctx, names[0], metav1.GetOptions{})
	if err != nil {
		return err
	}
	b.clusterIP, b.port, b.name = created.Spec.ClusterIP, int(created.Spec.Ports[0].Port), names[1]+"."+w.Target.Namespace
	return nil
}

// swap returns once the EndpointSlices show it, which is when kube-proxy and DNS fall due.
func (w *batch) swap(ctx context.Context, b *backends) error {
	for m, answer := range map[member]wire.Answer{b.leaving: fixtures.Failing, b.joining: fixtures.Passing} {
		if err := w.setReadiness(ctx, m, answer); err != nil {
			return fmt.Errorf("a backend's readiness could not be switched: %w", err)
		}
	}
	return w.awaitEndpoints(ctx, b.joining, b.leaving)
}

func (w *batch) setReadiness(ctx context.Context, m member, answer wire.Answer) error {
	witness := w.dial(m)
	defer witness.Close()
	for began := time.Now(); ; {
		_, err := witness.SetRule(ctx, wire.Rule{Role: wire.Readiness, Answers: []wire.Answer{answer}})
		if err == nil || w.expired(began, requestTimeout) || !observe.Pause(ctx, time.Second) {
			return err
		}
	}
}

func (w *batch) awaitEndpoints(ctx context.Context, ready, unready member) error {
	for began := time.Now(); observe.Pause(ctx, pollInterval/2); {
		err := w.confirmEndpoints(ctx, ready, unready)
		if err == nil || w.expired(began, endpointPatience) {
			return err
		}
	}
	return ctx.Err()
}

// confirmEndpoints finds the slices by the labels that they inherit from the Services.
func (w *batch) confirmEndpoints(ctx context.Context, ready, unready member) error {
	ctx, cancel := context.WithTimeout(ctx, w.scaled(requestTimeout))
	defer cancel()
	list, err := w.Client.DiscoveryV1().EndpointSlices(w.Target.Namespace).List(ctx, w.listOptions())
	if err != nil {
		return fmt.Errorf("the EndpointSlices cannot be read: %w", err)
	}
	for _, name := range w.serviceNames() {
		if serving := readyPods(list.Items, name); !serving[ready.pod] || serving[unready.pod] {
			return fmt.Errorf("the EndpointSlices of Service %s do not follow the probes of its backends on %s; look at that kubelet and at kube-controller-manager", name, ready.node)
		}
	}
	return nil
}

func readyPods(all []discoveryv1.EndpointSlice, service string) map[string]bool {
	ready := map[string]bool{}
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			isReady := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
			if slice.Labels[discoveryv1.LabelServiceName] == service && endpoint.TargetRef != nil && isReady {
				ready[endpoint.TargetRef.Name] = true
			}
		}
	}
	return ready
}
