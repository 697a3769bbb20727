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

var _ = Describe("sidecars", func() {
	for _, handler := range Handlers {
		It(fmt.Sprintf("A sidecar's %s readiness probe counts toward the pod's readiness and its endpoints, "+
			"and holds back no container", handler),
			Behaviour("sidecar/readiness-counts-"+string(handler),
				Documented(sidecarDoc+"#sidecar-containers-and-pod-lifecycle"), WithSidecars, Using(handler), Lasting(15)),
			func(ctx SpecContext) {
				web := h.Expose(ctx, Service("web"))
				pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), Sidecar("side", Via(handler, Readiness).Answering(Failing))))
				Eventually(ctx, pod.Container(App)).Should(BeReady())
				Eventually(ctx, pod).Should(Stay(Unready, 2, Readiness))

				pod.Container("side").TurnReady(ctx)
				Eventually(ctx, pod).Should(BeReady())
				Eventually(ctx, web).Should(List(pod, AsReady))

				pod.Container("side").TurnUnready(ctx)
				Eventually(ctx, pod).Should(BeUnready())
				Eventually(ctx, web).Should(List(pod, AsUnready))
			})
	}

	It("Later containers, and the sidecar's own other probes, wait for a sidecar's startup probe",
		Behaviour("sidecar/startup-holds-later-containers",
			Documented(sidecarDoc+"#sidecar-containers-and-pod-lifecycle"), WithSidecars, Lasting(14)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Sidecar("side", HTTP(Startup).Answering(Failing), HTTP(Liveness), HTTP(Readiness))))
			Eventually(ctx, pod.Container("side")).Should(BeHeldByStartup(5))
			Expect(pod.Container(App)).To(NeverHaveRun())

			pod.Container("side").Answer(ctx, Startup, Passing)
			Eventually(ctx, pod.Container(App)).Should(BeLaunchedAfter("side"))
			Eventually(ctx, pod).Should(BeReady())
		})

	It("A liveness failure restarts the sidecar alone, even under restartPolicy Never",
		Behaviour("sidecar/liveness-restarts-it-alone", Documented(sidecarDoc+"#differences-from-init-containers"),
			WithSidecars, Lasting(30)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx,
				Pod("web", HTTP(Liveness), Sidecar("side", HTTP(Liveness)), RestartPolicy(corev1.RestartPolicyNever)))
			side := pod.Container("side")
			Eventually(ctx, side).Should(Survive(2, Liveness))

			side.Boot(1).Answer(ctx, Liveness, Failing)
			Eventually(ctx, side.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, side.Boot(1)).Should(BeReplaced())
			Eventually(ctx, side.Boot(2)).Should(HaveBeenProbed(2, Liveness))
			Eventually(ctx, pod.Container(App)).Should(Survive(1, Liveness))
		})

	It("A sidecar that fails its startup probe is restarted while the pod goes on initialising, "+
		"even under restartPolicy Never",
		Behaviour("sidecar/startup-failure-restarts-it", Documented(keps+"753"), WithSidecars, Lasting(30)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Sidecar("side", HTTP(Startup).FailureThreshold(3),
				InBoot(1, Startup, Failing)), RestartPolicy(corev1.RestartPolicyNever)))

			Eventually(ctx, pod.Container("side").Boot(1)).Should(BeKilledBy(Startup))
			Eventually(ctx, pod.Container("side").Boot(1)).Should(BeReplaced())
			Eventually(ctx, pod.Container(App)).Should(BeLaunchedAfter("side"))
		})

	It("A sidecar that crashes before it has started still gets its startup probe when it runs again, "+
		"so a Never pod goes on",
		Behaviour("sidecar/startup-survives-crashes", Documented(keps+"753"), WithSidecars, Pods(2), Lasting(45)),
		func(ctx SpecContext) {
			// kubernetes#132826 shows only if a probe falls due while the sidecar is down. Two pods make that likelier.
			app := func(name string, lifetime time.Duration) *corev1.Pod {
				return Pod(name, HTTP(Startup), RestartPolicy(corev1.RestartPolicyNever),
					Sidecar("side", Crashing(2, lifetime), HTTP(Startup).Answering(Failing), InBoot(3, Startup, Passing)))
			}
			for _, pod := range h.DeployAll(ctx, app("quick", 300*time.Millisecond), app("slow", 2*time.Second)) {
				Eventually(ctx, pod.Container("side").Boot(2)).Within(h.LongTimeout()).Should(BeReplaced())
				Eventually(ctx, pod.Container(App)).Should(BeLaunchedAfter("side"))
			}
		})

	It("A restarted sidecar is not started, and not otherwise probed, until it passes its own startup probe",
		Behaviour("sidecar/startup-reruns-after-restart", Documented(coreAPI), WithSidecars, Lasting(45)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Sidecar("side",
				HTTP(Startup).Period(10).Answering(Failing), InBoot(1, Startup, Passing), HTTP(Liveness).
					FailureThreshold(2), InBoot(1, Liveness, FailingAfter(10)...))))
			side := pod.Container("side")
			Eventually(ctx, side.Boot(1)).Within(h.LongTimeout()).Should(HaveFailed(1, Liveness))

			Eventually(ctx, side.Boot(1)).Should(BeReplaced())
			Eventually(ctx, side.Boot(2)).Should(BeHeldByStartup(1))
		})

	It("Deleting a pod stops a sidecar's liveness probes, as it does any other container's",
		Behaviour("sidecar/liveness-stops-on-termination", Observed(probesCode), WithSidecars, Lasting(14)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", IgnoringTerm(), Grace(300), Sidecar("side", HTTP(Liveness), HTTP(Readiness))))
			side := pod.Container("side")
			Eventually(ctx, side).Should(HaveBeenProbed(1, Liveness))

			pod.Delete(ctx)
			Eventually(ctx, pod).Should(OutliveTermBy(0))
			Eventually(ctx, side).Should(StopBeingProbed(Liveness, 3, Readiness))
		})

	It("A sidecar that has not passed its startup probe gets SIGTERM when its pod is deleted, "+
		"although a later sidecar has never run",
		Behaviour("sidecar/stopped-while-starting", Documented(podDocs+"#termination-with-sidecars"), WithSidecars),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Grace(300), Sidecar("first", HTTP(Startup).Answering(Failing), IgnoringTerm()),
				Sidecar("second")))
			Eventually(ctx, pod.Container("first")).Should(BeHeldByStartup(2))

			pod.Delete(ctx)
			Eventually(ctx, pod.Container("first")).Should(OutliveTermBy(0))
		})

	It("Sidecars start one after another, and are stopped in the opposite order, after the main container",
		Behaviour("sidecar/start-and-stop-in-order", Documented(sidecarDoc+"#sidecar-containers-and-pod-lifecycle"),
			WithSidecars, Lasting(20)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", IgnoringTerm(), Grace(300), Sidecar("first", HTTP(Startup).Answering(Failing)),
				Sidecar("second", HTTP(Startup), IgnoringTerm())))
			first, second := pod.Container("first"), pod.Container("second")
			Eventually(ctx, first).Should(BeHeldByStartup(2))
			Expect(second).To(NeverHaveRun())
			first.Answer(ctx, Startup, Passing)
			Eventually(ctx, second).Should(BeLaunchedAfter("first"))
			Eventually(ctx, pod).Should(BeReady())

			pod.Delete(ctx)
			Eventually(ctx, pod).Should(OutliveTermBy(2 * time.Second))
			Expect(second).To(NotHaveBeenStopped())
			pod.Crash(ctx)
			Eventually(ctx, second).Should(OutliveTermBy(2 * time.Second))
			Expect(first).To(NotHaveBeenStopped())
		})
})
