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
	"probe-conformance/internal/witness/wire"
)

var _ = Describe("startup", func() {
	for _, handler := range Handlers {
		It(fmt.Sprintf("Until its %s startup probe passes, a container is neither started nor ready, "+
			"and gets no other probe", handler),
			Behaviour("startup/gates-other-probes-"+string(handler), Documented(probeDocs+"#startup-probe"),
				Using(handler), Lasting(12)),
			func(ctx SpecContext) {
				pod := h.Deploy(ctx, Pod("web", Via(handler, Startup).Answering(Failing), HTTP(Liveness), HTTP(Readiness)))
				Eventually(ctx, pod).Should(BeHeldByStartup(5))

				pod.Answer(ctx, Startup, Passing)
				Eventually(ctx, pod).Should(And(BeStarted(), BeReady(), HaveBeenProbed(1, Liveness), HaveBeenProbed(1, Startup)))
			})
	}

	It("A startup probe that has passed is not run again in that container",
		Behaviour("startup/runs-until-first-pass", Documented(probeDocs+"#startup-probe")),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Failing, Passing, Failing).FailureThreshold(10),
				HTTP(Liveness)))

			Eventually(ctx, pod).Should(BeStarted())
			Eventually(ctx, pod).Should(Stay(Started, 4, Liveness))
			Expect(pod).To(HavePassedStartupOnce())
		})

	It("A startup probe that passes is the last one, even if it took longer than its period",
		Behaviour("startup/slow-pass-is-the-last", Documented(probeDocs+"#startup-probe"), Lasting(12)),
		func(ctx SpecContext) {
			// The next probe is due by the time of the answer, and so before any status has shown the container started.
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Timeout(10).Answering(Slow(2500*time.Millisecond), Failing),
				HTTP(Liveness)))

			Eventually(ctx, pod).Should(BeStarted())
			Eventually(ctx, pod).Should(Stay(Started, 3, Liveness))
			Expect(pod).To(HavePassedStartupOnce())
		})

	It("Reaching the startup probe's failureThreshold kills the container, and the count starts again for the next one",
		Behaviour("startup/threshold-restarts", Documented(probeDocs+"#startup-probe"), Lasting(20)),
		func(ctx SpecContext) {
			// The delay lets the witness listen, so that it sees every probe.
			probe := HTTP(Startup).Delay(5).FailureThreshold(4).Answering(Failing)
			pod := h.Deploy(ctx, Pod("web", probe, InBoot(2, Startup, Failing, Failing, Failing, Passing)))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledAtThreshold(Startup))
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
			Eventually(ctx, pod.Boot(2)).Should(BeStarted())
			Expect(pod.Boot(1)).To(NeverHaveStarted())
		})

	It("Under restartPolicy Never, a failed startup probe ends the pod",
		Behaviour("startup/failure-ends-never-pod", Documented(probeDocs+"#startup-probe"), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Failing).FailureThreshold(3), ExitingOnTerm(1),
				RestartPolicy(corev1.RestartPolicyNever)))

			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Startup))
			Eventually(ctx, pod).Should(End(corev1.PodFailed))
		})

	It("Once startup has passed, liveness applies with its own threshold",
		Behaviour("startup/hands-over-to-liveness", Documented(taskDocs+"#define-startup-probes"), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Failing), HTTP(Liveness).FailureThreshold(2),
				InBoot(1, Liveness, Failing)))
			Eventually(ctx, pod.Boot(1)).Should(BeHeldByStartup(4))

			pod.Boot(1).Answer(ctx, Startup, Passing)
			Eventually(ctx, pod.Boot(1)).Should(BeKilledAtThreshold(Liveness))
		})

	It("A container is not probed, and so not started, until its postStart hook has finished",
		Behaviour("startup/waits-for-post-start", Documented(coreAPI), Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Hook(PostStart, Slow(4*time.Second)), HTTP(Startup)))

			Eventually(ctx, pod).Should(BeHeldByPostStart())
		})

	// kubernetes#102230 shows only if a startup period has passed since the first container started, and
	// kubernetes#141155 only if the next startup probe is far off. Restarting the container just after one period meets
	// both conditions.
	for _, restart := range []struct {
		id        string
		handler   Handler
		crash     bool
		lifetimes []int // of each pod's first container, in liveness probes
	}{
		{"reruns-after-restart", wire.Exec, false, []int{12, 13, 2}},
		{"reruns-after-restart-http", wire.HTTP, false, []int{12}},
		{"reruns-after-crash-exec", wire.Exec, true, []int{12}},
		{"reruns-after-crash-http", wire.HTTP, true, []int{12}},
	} {
		cause := map[bool]string{false: "a liveness kill", true: "a crash"}[restart.crash]
		It(fmt.Sprintf("After %s, the new container is not started, "+
			"not ready and not otherwise probed until it passes its own %s startup probe", cause, restart.handler),
			Behaviour("startup/"+restart.id, Documented(coreAPI), Story, Using(restart.handler),
				Pods(len(restart.lifetimes)), Lasting(50)),
			func(ctx SpecContext) {
				var apps []*corev1.Pod
				for i, lifetime := range restart.lifetimes {
					app := SlowStarter(fmt.Sprint("app-", i+1), Via(restart.handler, Startup).Period(10),
						Via(restart.handler, Liveness).FailureThreshold(2))
					if !restart.crash {
						Apply(&app.Spec, InBoot(1, Liveness, FailingAfter(lifetime-2)...))
					}
					apps = append(apps, app)
				}
				pods := h.DeployAll(ctx, apps...)
				for i, pod := range pods {
					Eventually(ctx, pod.Boot(1)).Within(h.LongTimeout()).Should(HaveBeenProbed(restart.lifetimes[i], Liveness))
					if restart.crash {
						pod.Boot(1).Crash(ctx)
					}
				}

				for _, pod := range pods {
					Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
					Eventually(ctx, pod.Boot(2)).Should(BeHeldByStartup(1))
				}

				By("letting startup pass")
				pods[0].Boot(2).Answer(ctx, Startup, Passing)
				Eventually(ctx, pods[0].Boot(2)).Should(And(BeReady(), BeProbedAgain(1, Liveness)))
			})
	}

	It("Readiness is probed as soon as startup passes, without waiting a period",
		Behaviour("startup/readiness-follows-at-once", Observed(probesCode), Lasting(25)),
		func(ctx SpecContext) {
			// A kubelet that started less than one period ago first sleeps for part of a period. The startup probe
			// keeps failing until that is over.
			// Each container's periodic probe comes within the limit by chance about half the time, so there are four.
			startup, readiness := HTTP(Startup).Answering(Failing), HTTP(Readiness).Period(15)
			pod := h.Deploy(ctx, Pod("web", startup, readiness, Container("second", startup, readiness),
				Container("third", startup, readiness), Container("fourth", startup, readiness)))
			containers := []*h.Pod{pod, pod.Container("second"), pod.Container("third"), pod.Container("fourth")}
			for _, container := range containers {
				Eventually(ctx, container).Should(HaveFailed(15, Startup))
			}

			for _, container := range containers {
				container.Answer(ctx, Startup, Passing)
			}
			for _, container := range containers {
				Eventually(ctx, container).Should(BeProbedSoonAfterStartup(Readiness, 8*time.Second))
			}
		})

	It("The other probes' initial delays count from the container's start, not from the end of startup",
		Behaviour("startup/delays-count-from-container-start", Disputed(probeDocs,
			"The documentation says that the delays begin when the startup probe passes."), Lasting(18)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).Answering(Failing), HTTP(Liveness).Delay(10)))
			Eventually(ctx, pod).Should(HaveFailed(10, Startup))

			pod.Answer(ctx, Startup, Passing)
			Eventually(ctx, pod).Should(BeProbedSoonAfterStartup(Liveness, 9*time.Second))
		})
})
