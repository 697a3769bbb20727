package suites

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("liveness", func() {
	for _, handler := range Handlers {
		It(fmt.Sprintf("A passing %s liveness probe leaves the container running, "+
			"and a failing one gets it restarted in the same pod", handler),
			Behaviour("liveness/restarts-on-failure-"+string(handler), Documented(probeDocs+"#liveness-probe"),
				Using(handler), Lasting(16)),
			func(ctx SpecContext) {
				pod := h.Deploy(ctx, Pod("web", Via(handler, Liveness)))
				Eventually(ctx, pod).Should(Survive(5, Liveness))

				pod.Boot(1).Answer(ctx, Liveness, Failing)
				Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
				Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
				Eventually(ctx, pod.Boot(2)).Should(HaveBeenProbed(2, Liveness))
			})
	}

	It("Only the container that fails is restarted",
		Behaviour("liveness/siblings-keep-running", Documented(podDocs+"#restart-policy"), Lasting(14)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), Container("sick", HTTP(Liveness), InBoot(1, Liveness, Failing))))

			Eventually(ctx, pod.Container("sick").Boot(1)).Should(BeReplaced())
			Eventually(ctx, pod.Container(App)).Should(Survive(2, Liveness))
			Expect(pod.Container(App)).To(HaveStayedReady())
		})

	It("Under restartPolicy OnFailure, a container that liveness kills, and that exits with an error, is restarted",
		Behaviour("liveness/on-failure-restarts", Documented(podDocs+"#restart-policy"), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), InBoot(1, Liveness, Failing), ExitingOnTerm(1),
				RestartPolicy(corev1.RestartPolicyOnFailure)))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
		})

	It("Under restartPolicy Never, liveness kills the container and the pod ends",
		Behaviour("liveness/never-ends-pod", Documented(podDocs+"#restart-policy"), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx,
				Pod("web", HTTP(Liveness).Answering(Failing), ExitingOnTerm(1), RestartPolicy(corev1.RestartPolicyNever)))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, pod).Should(End(corev1.PodFailed))
		})

	It("A container's own restartPolicy overrides the pod's after a liveness kill",
		Behaviour("liveness/container-policy-wins", Documented(podDocs+"#container-restart-rules"),
			Since("1.35", "container restart rules"), Lasting(12)),
		func(ctx SpecContext) {
			never := Edit(func(_ *corev1.PodSpec, c *corev1.Container) {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyNever)
			})
			if h.DryRun(ctx, "a container with its own restartPolicy", never).App().RestartPolicy == nil {
				Skip("needs the ContainerRestartRules feature gate: the API server does not keep the field")
			}
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness).Answering(Failing), ExitingOnTerm(1), never))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, pod).Should(End(corev1.PodFailed))
		})

	It("Liveness and readiness do not wait for each other",
		Behaviour("liveness/independent-of-readiness", Documented(probeDocs+"#liveness-probe"), Lasting(14)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness).FailureThreshold(5), InBoot(1, Liveness, Failing),
				HTTP(Readiness), InBoot(1, Readiness, Failing)))

			By("failing both readiness and liveness from the start")
			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Expect(pod.Boot(1)).To(And(NeverHaveBeenReady(), HaveBeenProbed(1, Readiness)))
		})

	It("Repeated liveness kills lead to the status CrashLoopBackOff",
		Behaviour("liveness/repeated-kills-back-off", Documented(podDocs+"#container-restarts"), Lasting(30)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness).FailureThreshold(2).Answering(Failing)))

			Eventually(ctx, pod).Within(h.LongTimeout()).Should(BackOff())
		})

	It("Under restartPolicy OnFailure, a container that completes while it is being probed is not run again",
		Behaviour("liveness/completed-stays-completed", Documented(podDocs+"#restart-policy"), Pods(2), Lasting(16)),
		func(ctx SpecContext) {
			// A slow probe is always under way, so the exit fails it before the kubelet has next looked at the container.
			task := func(name string) *corev1.Pod {
				return Pod(name, HTTP(Startup), HTTP(Liveness).FailureThreshold(1).Timeout(20).Answering(Slow(4*time.Second)),
					RestartPolicy(corev1.RestartPolicyOnFailure))
			}
			pods := h.DeployAll(ctx, task("first"), task("second"))
			for _, pod := range pods {
				// Just after a sync, such as that for the startup probe, the kubelet would look at the container first.
				Eventually(ctx, pod).Should(HaveBeenProbed(2, Liveness))
				pod.Complete(ctx)
			}

			for _, pod := range pods {
				Eventually(ctx, pod).Should(End(corev1.PodSucceeded))
			}
		})
})
