package suites

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("kubelet", func() {
	It("When a node stops reporting, its pods turn unready and leave their Services, while their containers' status stays as it was",
		Behaviour("kubelet/stop-marks-pods-unready", Documented(keps+"4781"), OnTaintedNode, Lasting(70)),
		func(ctx SpecContext) {
			node, web := h.HeldNode(), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, web).Should(List(pod, AsReady))

			node.StopKubelet(ctx)
			node.AwaitLoss(ctx)
			Eventually(ctx, pod).Should(BeMarkedUnready())
			Expect(pod.Container(App)).To(HaveStayedReady())
			Eventually(ctx, web).Should(List(pod, AsUnready))

			node.StartKubelet(ctx)
			Eventually(ctx, pod).Should(And(BeProbedAgain(1, Readiness), BeReady(), NeverHaveRestarted()))
		})

	// A restarted kubelet treats a container as one from before the restart only if the container is over 10 s old.
	const probesToAge = 12

	It("A kubelet restart leaves a container started and ready, and does not run its startup probe again",
		Behaviour("kubelet/restart-keeps-status", Documented(keps+"4781"), Since("1.35", "status that is kept across a kubelet restart"), OnTaintedNode, Lasting(25)),
		func(ctx SpecContext) {
			node := h.HeldNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Passing, Failing), HTTP(Readiness), node.Hosting()))
			Eventually(ctx, pod).Should(And(BeReady(), HaveBeenProbed(probesToAge, Readiness)))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Started, 4, Readiness))
			Expect(pod).To(And(HaveStayedReady(), HavePassedOnce(Startup)))
		})

	It("Across a kubelet restart an unready pod stays unready until a probe passes, and no healthy container is restarted",
		Behaviour("kubelet/restart-keeps-pod-unready", Observed(keps+"4781"), OnTaintedNode, Lasting(25)),
		func(ctx SpecContext) {
			node := h.HeldNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).FailureThreshold(5).Answering(Failing), HTTP(Liveness), node.Hosting()))
			Eventually(ctx, pod).Should(HaveBeenProbed(probesToAge, Liveness))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Unready, 5, Liveness))
			Expect(pod).To(And(NeverHaveBeenReady(), NeverHaveRestarted()))
			pod.TurnReady(ctx)
		})

	It("Across a kubelet restart a container that has not passed its startup probe stays neither started nor ready",
		Behaviour("kubelet/restart-keeps-startup-gate", Documented(probeDocs+"#startup-probe"), OnTaintedNode, Lasting(20)),
		func(ctx SpecContext) {
			node := h.HeldNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Failing), node.Hosting()))
			Eventually(ctx, pod).Should(BeHeldByStartup(probesToAge))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Unready, 4, Startup))
			Expect(pod).To(NeverHaveStarted())
		})

	It("After a kubelet restart, a main container that crashes is restarted although a sidecar has a startup probe",
		Behaviour("kubelet/restart-keeps-restarting", Documented(podDocs+"#restart-policy"), WithSidecars, OnTaintedNode, Lasting(28)),
		func(ctx SpecContext) {
			node := h.HeldNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), Sidecar("side", HTTP(Startup)), node.Hosting()))
			Eventually(ctx, pod.Container(App)).Should(BeLaunchedAfter("side"))
			Eventually(ctx, pod).Should(HaveBeenProbed(probesToAge, Liveness))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(BeProbedAgain(2, Liveness))
			pod.Boot(1).Crash(ctx)
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
		})
})
