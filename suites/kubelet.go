package suites

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("kubelet", func() {
	It("When a node stops reporting, its pods turn unready and leave their Services, "+
		"while their containers' status stays as it was",
		Behaviour("kubelet/stop-marks-pods-unready", Documented(keps+"4781"), OnTaintedNode, Lasting(70)),
		func(ctx SpecContext) {
			node, web := h.ReservedNode(), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, web).Should(List(pod, AsReady))

			node.StopKubelet(ctx)
			node.AwaitNotReady(ctx)
			Eventually(ctx, pod).Should(BeMarkedUnready())
			Expect(pod.Container(App)).To(HaveStayedReady())
			Eventually(ctx, web).Should(List(pod, AsUnready))

			node.StartKubelet(ctx)
			Eventually(ctx, pod).Should(And(BeProbedAgain(1, Readiness), BeReady(), NeverHaveRestarted()))
		})

	// A restarted kubelet treats a container as one from before the restart only if the container is over 10 s old.
	const probesToAge = 12

	It("A kubelet restart leaves a container started and ready, and does not run its startup probe again",
		Behaviour("kubelet/restart-keeps-status", Documented(keps+"4781"),
			Since("1.35", "status that is kept across a kubelet restart"), OnTaintedNode, Lasting(25)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Passing, Failing), HTTP(Readiness), node.Hosting()))
			Eventually(ctx, pod).Should(And(BeReady(), HaveBeenProbed(probesToAge, Readiness)))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Started, 4, Readiness))
			Expect(pod).To(And(HaveStayedReady(), HavePassedStartupOnce()))
		})

	It("Across a kubelet restart an unready pod stays unready until a probe passes, "+
		"and no healthy container is restarted",
		Behaviour("kubelet/restart-keeps-pod-unready", Observed(keps+"4781"), OnTaintedNode, Lasting(25)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).FailureThreshold(5).Answering(Failing), HTTP(Liveness),
				node.Hosting()))
			Eventually(ctx, pod).Should(HaveBeenProbed(probesToAge, Liveness))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Unready, 5, Liveness))
			Expect(pod).To(And(NeverHaveBeenReady(), NeverHaveRestarted()))
			pod.TurnReady(ctx)
		})

	It("Across a kubelet restart an unready pod stays unready, although its container has only just started",
		Behaviour("kubelet/restart-keeps-new-pod-unready", Observed(keps+"4781"), OnTaintedNode, Lasting(14)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing), node.Hosting()))
			if age := pod.Age(); age > 6*time.Second {
				h.Inconclusive("the container was %v old by the time that it was reported", age.Round(time.Second))
			}

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Unready, 3, Readiness))
			Expect(pod).To(NeverHaveBeenReady())
		})

	It("Across a kubelet restart a container that has not passed its startup probe stays neither started nor ready",
		Behaviour("kubelet/restart-keeps-startup-gate", Documented(probeDocs+"#startup-probe"), OnTaintedNode, Lasting(20)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Failing), node.Hosting()))
			Eventually(ctx, pod).Should(BeHeldByStartup(probesToAge))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(Stay(Unready, 4, Startup))
			Expect(pod).To(NeverHaveStarted())
		})

	It("After a kubelet restart, a container that was replaced while the API server was out of reach "+
		"does not inherit the readiness of the one before",
		Behaviour("kubelet/restart-forgets-replaced-container", Observed(pulls+"141487"),
			Since("1.35", "status that is kept across a kubelet restart"), OnTaintedNode, Lasting(32)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).FailureThreshold(5), InBoot(2, Readiness, Failing),
				Container("clock", HTTP(Liveness)), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			By("letting the replacement age, whose own probes cannot be seen while the node is cut off")
			node.Disconnect(ctx)
			node.Kill(ctx, pod)
			Eventually(ctx, pod.Container("clock")).Should(BeProbedAgain(probesToAge+3, Liveness))

			node.StopKubelet(ctx)
			node.Reconnect(ctx)
			node.StartKubelet(ctx)
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
			Eventually(ctx, pod.Boot(2)).Should(Stay(Unready, 3, Readiness))
			Expect(pod.Boot(2)).To(NeverHaveBeenReady())
		})

	It("After a kubelet restart, a main container that crashes is restarted although a sidecar has a startup probe",
		Behaviour("kubelet/restart-keeps-restarting", Documented(podDocs+"#restart-policy"), WithSidecars, OnTaintedNode,
			Lasting(28)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), Sidecar("side", HTTP(Startup)), node.Hosting()))
			Eventually(ctx, pod.Container(App)).Should(BeLaunchedAfter("side"))
			Eventually(ctx, pod).Should(HaveBeenProbed(probesToAge, Liveness))

			node.RestartKubelet(ctx)
			Eventually(ctx, pod).Should(BeProbedAgain(2, Liveness))
			pod.Boot(1).Crash(ctx)
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
		})

	It("A container that ended while the kubelet was down is restarted, "+
		"and is unready until it passes its readiness probe",
		Behaviour("kubelet/crash-while-down", Documented(podDocs+"#restart-policy"), OnTaintedNode, Lasting(15)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), InBoot(2, Readiness, Failing), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			node.StopKubelet(ctx)
			node.Kill(ctx, pod)
			node.StartKubelet(ctx)
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
			Eventually(ctx, pod.Boot(2)).Should(BeUnready())
			Eventually(ctx, pod.Boot(2)).Should(Stay(Unready, 3, Readiness))
			pod.Boot(2).TurnReady(ctx)
		})

	It("A kubelet that cannot reach the API server goes on probing, and restarts a container that fails",
		Behaviour("kubelet/probes-go-on-without-api", Documented(probeDocs+"#liveness-probe"), OnTaintedNode, Lasting(25)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), InBoot(1, Liveness, FailingAfter(6)...), node.Hosting()))

			node.Disconnect(ctx)
			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			node.Reconnect(ctx)
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
		})

	It("When a lost node comes back, its healthy pods turn ready again and rejoin their Services, with no restart",
		Behaviour("kubelet/return-restores-readiness", Documented(podDocs+"#pod-conditions"), OnTaintedNode, Lasting(75)),
		func(ctx SpecContext) {
			node, web := h.ReservedNode(), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			node.Disconnect(ctx)
			node.AwaitNotReady(ctx)
			Eventually(ctx, pod).Should(BeMarkedUnready())

			node.Reconnect(ctx)
			Eventually(ctx, pod).Within(h.LongTimeout()).Should(And(BeReady(), NeverHaveRestarted()))
			Eventually(ctx, web).Should(List(pod, AsReady))
		})
})
