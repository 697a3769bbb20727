package suites

import (
	"net/http"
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

var _ = Describe("events and metrics", func() {
	It("Each kind of failed probe, even below its threshold, records a Warning event, Unhealthy, that names the kind",
		Behaviour("events/unhealthy", Observed(taskDocs+"#define-a-liveness-command")),
		func(ctx SpecContext) {
			// The kubelet rate-limits a pod's Warning events, so each probe fails once only.
			pod := h.Deploy(ctx, Pod("web",
				HTTP(Startup).Answering(Failing, Passing), HTTP(Liveness).Answering(Failing, Passing), HTTP(Readiness).
					FailureThreshold(3).Answering(Failing, Passing)))

			for _, role := range ProbeRoles {
				Eventually(ctx, pod).Should(HaveFailed(1, role))
				Eventually(ctx, pod.Events(ctx)).Within(h.LongTimeout()).
					Should(HaveEvent(App, corev1.EventTypeWarning, "Unhealthy", string(role)))
			}
		})

	It("A kill by a probe records a Normal event, Killing, that names the kind of probe",
		Behaviour("events/killing", Observed(taskDocs+"#define-a-liveness-command"), Lasting(18)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup).FailureThreshold(3), InBoot(1, Startup, Failing), HTTP(Liveness),
				InBoot(2, Liveness, Failing)))

			for boot, role := range []wire.Role{Startup, Liveness} {
				Eventually(ctx, pod.Boot(boot+1)).Should(BeKilledBy(role))
				Eventually(ctx, pod.Events(ctx)).Within(h.LongTimeout()).
					Should(HaveEvent(App, corev1.EventTypeNormal, "Killing", string(role)))
			}
		})

	It("A failure's event carries a command's output, or an HTTP status without the body",
		Behaviour("events/failure-detail", Observed(execCode), Using(wire.Exec)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web",
				Exec(Startup).Answering(Answer{Fail: true, Output: "said by the command"}, Passing),
				HTTP(Readiness).Answering(Answer{Code: new(http.StatusTeapot), Output: "said in the body"}, Passing)))
			Eventually(ctx, pod).Should(HaveFailed(1, Readiness))

			Eventually(ctx, pod.Events(ctx)).Within(h.LongTimeout()).
				Should(HaveEvent(App, corev1.EventTypeWarning, "Unhealthy", "said by the command"))
			Eventually(ctx, pod.Events(ctx)).Within(h.LongTimeout()).
				Should(HaveEvent(App, corev1.EventTypeWarning, "Unhealthy", "418"))
			Expect(pod.Events(ctx)).To(NotMention("said in the body"))
		})

	It("The event for a command that outlives its timeout says that it timed out",
		Behaviour("events/exec-timeout", Observed(pulls+"106201"), Using(wire.Exec)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Exec(Readiness).Period(5).Timeout(3).Answering(Slow(time.Minute), Passing)))
			Eventually(ctx, pod).Should(HaveFailed(1, Readiness))

			Eventually(ctx, pod.Events(ctx)).Within(h.LongTimeout()).
				Should(HaveEvent(App, corev1.EventTypeWarning, "Unhealthy", "timed out"))
		})

	It("The kubelet counts each container's probe results in prober_probe_total, and drops the series with the pod",
		Behaviour("metrics/probe-total", Observed(probesCode), Lasting(16)),
		func(ctx SpecContext) {
			// The startup probe passes only once the witness listens, so the witness sees every liveness probe.
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup), HTTP(Liveness).Answering(Failing, Failing, Passing)))
			Eventually(ctx, pod).Should(HaveBeenProbed(4, Liveness))

			Eventually(ctx, pod.ProbeCounts).Should(h.Step("probe-counts", And(
				HaveKeyWithValue("Startup/successful", 1.0), HaveKeyWithValue("Liveness/failed", 2.0),
				HaveKey("Liveness/successful"),
			)),
				"the kubelet's counts differ from the probes that the witness answered")

			pod.Delete(ctx)
			Eventually(ctx, pod.ProbeCounts).Should(h.Step("series-dropped", BeEmpty()),
				"the deleted pod still has series")
		})
})
