package suites

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("endpoints that someone else writes or holds", func() {
	const mirroring = sliceDocs + "#endpointslice-mirroring"

	It("An Endpoints object that is written by hand is mirrored with the readiness of each address, and traffic follows",
		Behaviour("endpoints/mirror-keeps-readiness", Documented(mirroring), AsAdministrator, WithClients, Pods(2)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", WithoutSelector))
			ready, unready := h.DeployPair(ctx, Pod("ready"), Pod("unready", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, ready).Should(BeReady())
			Eventually(ctx, unready).Should(Stay(Unready, 1, Readiness))

			web.WriteEndpoints(ctx)
			Eventually(ctx, web).Should(NeverHaveListedAsReady(unready))
			Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(ready))
		})

	It("A mirrored EndpointSlice from which someone removes a ready address gets it back",
		Behaviour("endpoints/mirror-undoes-edits", Observed(pulls+"124131"), AsAdministrator),
		func(ctx SpecContext) {
			web, pod := h.Expose(ctx, Service("web", WithoutSelector)), h.Deploy(ctx, Pod("web", HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			web.WriteEndpoints(ctx)
			Eventually(ctx, web).Should(List(pod, AsReady))
			// The controller's own write makes it look again a second later, which would hide the bug.
			Eventually(ctx, pod).Should(Stay(Ready, 3, Readiness))

			web.PatchSlices(ctx, `{"endpoints": []}`)
			Eventually(ctx, web.Slices).Should(h.Step("restored", ContainElement(HaveField("Endpoints", HaveLen(1)))),
				"the EndpointSlice stays as it was edited")
		})

	It("Once a Service gets a selector, its endpoints follow the pods, and no longer what was written by hand",
		Behaviour("endpoints/selector-ends-mirroring", Documented(mirroring), AsAdministrator),
		func(ctx SpecContext) {
			web, pod := h.Expose(ctx, Service("web", WithoutSelector)), h.Deploy(ctx, Pod("web", HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			web.WriteEndpoints(ctx)
			Eventually(ctx, web).Should(List(pod, AsReady))

			web.AddSelector(ctx)
			pod.TurnUnready(ctx)
			Eventually(ctx, web).Should(List(pod, AsUnready))
		})

	It("An address that is listed twice, as terminating and as ready, gets traffic in either order",
		Behaviour("endpoints/reused-address", Observed(pulls+"135593"), AsAdministrator, WithClients),
		func(ctx SpecContext) {
			ready := discoveryv1.EndpointConditions{Ready: new(true)}
			gone := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(true)}
			first, last := h.Expose(ctx, Service("first", WithoutSelector)), h.Expose(ctx, Service("last", WithoutSelector))
			pod := h.Deploy(ctx, Pod("web"))
			Eventually(ctx, pod).Should(BeReady())

			first.WriteSlice(ctx, pod, ready, gone)
			last.WriteSlice(ctx, pod, gone, ready)
			Eventually(ctx, first.Traffic(ctx)).Should(h.Step("ready-listed-first", ReachOnly(pod)))
			Eventually(ctx, last.Traffic(ctx)).Should(h.Step("ready-listed-last", ReachOnly(pod)))
		})

	It("A Service's endpoints follow readiness although one of its pods is on a node that no longer exists",
		Behaviour("endpoints/follow-beside-missing-node", Documented(sliceDocs+"#conditions"), AsAdministrator),
		func(ctx SpecContext) {
			web, pod := h.Expose(ctx, Service("web")), h.Deploy(ctx, Pod("web", HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, web).Should(List(pod, AsReady))

			h.StrandPod(ctx)
			pod.TurnUnready(ctx)
			// The control plane removes such a pod after 40 s at the earliest, which would hide the bug.
			Eventually(ctx, web).Within(h.Scaled(30 * time.Second)).Should(List(pod, AsUnready))
		})

	It("A Service's endpoints follow readiness although a finalizer holds one of its old EndpointSlices",
		Behaviour("endpoints/follow-beside-held-slice", Documented(sliceDocs+"#conditions"), AsAdministrator, Pods(2),
			Lasting(14)),
		func(ctx SpecContext) {
			// A pod whose port has another number is in a slice of its own, which the controller deletes with the pod.
			otherPort := Edit(func(_ *corev1.PodSpec, c *corev1.Container) { c.Ports[0].ContainerPort++ })
			web := h.Expose(ctx, Service("web", ToNamedPort))
			pod, other := h.DeployPair(ctx, Pod("web", HTTP(Readiness)), Pod("other", otherPort))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, web).Should(And(List(pod, AsReady), List(other, AsReady)))

			web.HoldSlices(ctx)
			other.Delete(ctx)
			Eventually(ctx, web.Slices).
				Should(h.Step("slice-held", ContainElement(HaveField("DeletionTimestamp", Not(BeNil())))),
					"no EndpointSlice is being deleted")
			pod.TurnUnready(ctx)
			Eventually(ctx, web).Should(List(pod, AsUnready))
		})
})
