package suites

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	"probe-conformance/internal/judge/model"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
	"probe-conformance/internal/witness/wire"
)

var _ = Describe("termination", func() {
	It("A liveness kill is graceful: the preStop hook, then SIGTERM, then SIGKILL when the pod's grace period ends",
		Behaviour("termination/probe-kill-is-graceful", Documented(podDocs+"#pod-termination-flow"), Lasting(22)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), InBoot(1, Liveness, Failing), Hook(PreStop, Slow(time.Second)),
				IgnoringTerm(), Grace(8)))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, pod.Boot(1)).Should(Keep(model.Graceful))
			Eventually(ctx, pod.Boot(1)).Should(Keep(model.GracePeriod))
		})

	for _, role := range []wire.Role{Liveness, Startup} {
		It(fmt.Sprintf("A %s probe's own terminationGracePeriodSeconds wins for the kills that it causes", role),
			Behaviour("termination/probe-grace-"+string(role),
				Documented(probeDocs+"#probe-level-terminationgraceperiodseconds"),
				Since("1.25", "probe-level grace periods"), Lasting(20)),
			func(ctx SpecContext) {
				pod := h.Deploy(ctx, Pod("web", HTTP(role).FailureThreshold(3).Grace(6), InBoot(1, role, Failing),
					IgnoringTerm(), Grace(300)))

				Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(role))
				Eventually(ctx, pod.Boot(1)).Should(Keep(model.GracePeriod))
			})
	}

	It("Under restartPolicy Never, a kill that ends the pod takes the pod's grace period, and not the probe's",
		Behaviour("termination/probe-grace-ignored-in-never-pod",
			Disputed(probeDocs+"#probe-level-terminationgraceperiodseconds", "The documentation says that the probe's "+
				"own grace period always applies. The kubelet stops such a pod as a whole, with the pod's grace period."),
			Since("1.25", "probe-level grace periods"), Lasting(18)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness).Grace(1).Answering(Failing), IgnoringTerm(), Grace(300),
				RestartPolicy(corev1.RestartPolicyNever)))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, pod.Boot(1)).Should(OutliveTermBy(6 * time.Second))
		})

	It("A probe's own grace period does not shorten the deletion of the pod",
		Behaviour("termination/probe-grace-not-for-deletion",
			Documented(probeDocs+"#probe-level-terminationgraceperiodseconds"),
			Since("1.25", "probe-level grace periods"), Lasting(14)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness).Grace(1), IgnoringTerm(), Grace(300)))
			Eventually(ctx, pod).Should(HaveBeenProbed(1, Liveness))

			pod.Delete(ctx)
			Eventually(ctx, pod).Should(OutliveTermBy(6 * time.Second))
		})

	It("A pod that its kubelet ends, as in an eviction, is never reported as both failed and ready",
		Behaviour("termination/ended-pod-is-unready", Documented(podDocs+"#pod-conditions"), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), IgnoringTerm(), Grace(3)))
			Eventually(ctx, pod).Should(BeReady())

			pod.Expire(ctx)
			Eventually(ctx, pod).Should(End(corev1.PodFailed))
			Expect(pod).To(Keep(model.Phase))
		})

	It("A container that fails its readiness probe is not reported ready when its pod passes its deadline",
		Behaviour("termination/deadline-makes-nothing-ready", Documented(coreAPI), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing), IgnoringTerm(), Grace(3)))
			Eventually(ctx, pod).Should(Stay(Unready, 1, Readiness))

			pod.Expire(ctx)
			Eventually(ctx, pod).Should(End(corev1.PodFailed))
			Expect(pod.Container(App)).To(NeverHaveBeenReady())
		})

	It("Deleting a pod stops its liveness probes",
		Behaviour("termination/liveness-stops", Observed(probesCode), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Liveness), HTTP(Readiness), IgnoringTerm(), Grace(300)))
			Eventually(ctx, pod).Should(HaveBeenProbed(1, Liveness))

			pod.Delete(ctx)
			Eventually(ctx, pod).Should(OutliveTermBy(0))
			Eventually(ctx, pod).Should(StopBeingProbed(Liveness, 3, Readiness))
		})

	for _, handler := range Handlers {
		It(fmt.Sprintf("A terminating pod goes on getting its %s readiness probe, "+
			"which can turn it unready while its container still runs", handler),
			Behaviour("termination/readiness-continues-"+string(handler), Documented(probeDocs+"#readiness-probe"),
				Using(handler), Lasting(15)),
			func(ctx SpecContext) {
				pod := h.Deploy(ctx, Pod("web", Via(handler, Readiness), IgnoringTerm(), Grace(300)))
				Eventually(ctx, pod).Should(BeReady())

				pod.Delete(ctx)
				Eventually(ctx, pod).Should(OutliveTermBy(0))
				Eventually(ctx, pod).Should(Stay(Ready, 3, Readiness))
				pod.TurnUnready(ctx)
			})
	}

	It("A terminating endpoint is terminating and not ready, and serving goes on following readiness",
		Behaviour("termination/endpoint-conditions", Documented(sliceDocs+"#conditions"),
			ServerSince("1.22", "the terminating condition"), Lasting(12)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), IgnoringTerm(), Grace(300)))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, web).Should(List(pod, AsReady))

			pod.Delete(ctx)
			Eventually(ctx, web).Should(List(pod, AsDraining))
			pod.TurnUnready(ctx)
			Eventually(ctx, web).Should(List(pod, AsTerminatingUnready))
		})

	It("A terminating pod gets traffic only while it is serving and no ready pod remains",
		Behaviour("termination/traffic-drains", Documented(keps+"1669"),
			Since("1.26", "traffic to terminating endpoints"), WithClients, Pods(2), Lasting(20)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			leaving, staying := h.DeployPair(ctx, Pod("leaving", HTTP(Readiness), IgnoringTerm(), Grace(300)),
				Pod("staying", HTTP(Readiness)))
			traffic := web.Traffic(ctx).ControlledBy(leaving.Traffic(ctx))
			Eventually(ctx, traffic).Should(ReachOnly(leaving, staying))

			leaving.Delete(ctx)
			Eventually(ctx, traffic).Should(ReachOnly(staying))
			staying.TurnUnready(ctx)
			Eventually(ctx, traffic).Should(ReachOnly(leaving))
			leaving.TurnUnready(ctx)
			Eventually(ctx, traffic).Should(ReachNobody())
		})
})
