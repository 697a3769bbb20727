package suites

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("workloads", func() {
	It("The first ready replica gets traffic without waiting for the others, whatever maxUnavailable says",
		Behaviour("workloads/first-replica-serves", Documented(taskDocs+"#define-readiness-probes"), Story, WithClients,
			Pods(2), Lasting(12)),
		func(ctx SpecContext) {
			app := TwoReplicas("web", HTTP(Readiness).Answering(Failing))
			app.Spec.Strategy = RollingUpdate(0, 1)
			web := h.Expose(ctx, Service("web"))
			deployment, pods := h.LaunchDeployment(ctx, app)

			pods[0].TurnReady(ctx)
			Eventually(ctx, web).Should(List(pods[1], AsUnready))
			Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(pods[0]))
			Eventually(ctx, deployment.Replicas).
				Should(h.Step("one-ready-replica", Equal(h.Replicas{Total: 2, Updated: 2, Ready: 1, Available: 1})),
					"the Deployment miscounts one ready replica")
		})

	It("A rolling update whose new pods never get ready stops at maxUnavailable, and the old pods go on serving",
		Behaviour("workloads/rollout-stops-at-unready", Documented(deployDocs+"#max-unavailable"), Story, WithClients,
			Pods(3), Lasting(22)),
		func(ctx SpecContext) {
			app := TwoReplicas("web", HTTP(Readiness))
			app.Spec.Strategy = RollingUpdate(1, 0)
			web := h.Expose(ctx, Service("web"))
			deployment, old := h.LaunchDeployment(ctx, app)
			Eventually(ctx, old[0]).Should(BeReady())
			Eventually(ctx, old[1]).Should(BeReady())

			stuck := deployment.RollOut(ctx, 1, Answers(Readiness, Failing))[0]
			Eventually(ctx, stuck).Should(Stay(Unready, 4, Readiness))
			Eventually(ctx, deployment.Replicas).
				Should(h.Step("rollout-stops", Equal(h.Replicas{Total: 2, Updated: 1, Ready: 1, Available: 1})),
					"the rollout did not stop at one new pod")
			Expect(h.Survivors(old)).To(h.Step("one-old-pod-left", ConsistOf(Not(BeNil()))),
				"the rollout did not leave exactly one old pod")
			Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(h.Survivors(old)[0]))
		})

	It("A Deployment counts a ready pod as available once its minReadySeconds are over, not while they run, "+
		"and as neither once it is unready",
		Behaviour("workloads/counts-follow-readiness", Documented(deployDocs+"#min-ready-seconds"), Lasting(14)),
		func(ctx SpecContext) {
			app := TwoReplicas("web", HTTP(Readiness))
			app.Spec.Replicas, app.Spec.MinReadySeconds = new(int32(1)), 500
			deployment, pods := h.LaunchDeployment(ctx, app)
			Eventually(ctx, pods[0]).Should(BeReady())
			Eventually(ctx, pods[0]).Should(Stay(Ready, 2, Readiness))
			Eventually(ctx, deployment.Replicas).
				Should(h.Step("ready-not-yet-available", Equal(h.Replicas{Total: 1, Updated: 1, Ready: 1})),
					"the pod should count as ready, and not yet as available")

			deployment.SetMinReadySeconds(ctx, 1)
			Eventually(ctx, deployment.Replicas).
				Should(h.Step("available", Equal(h.Replicas{Total: 1, Updated: 1, Ready: 1, Available: 1})),
					"the pod should count as available")

			pods[0].TurnUnready(ctx)
			Eventually(ctx, deployment.Replicas).Should(h.Step("unready-not-counted", Equal(h.Replicas{Total: 1, Updated: 1})),
				"the unready pod should not count")
		})

	It("A disruption budget counts only ready pods",
		Behaviour("workloads/budget-counts-ready-pods", Documented(budgetDocs+"#healthiness-of-a-pod"),
			ServerSince("1.22", "policy/v1 evictions"), Pods(2), Lasting(12)),
		func(ctx SpecContext) {
			h.CreateDisruptionBudget(ctx, 1)
			steady, other := h.DeployPair(ctx, Pod("steady"), Pod("other", HTTP(Readiness)))
			Eventually(ctx, other).Should(BeReady())
			Eventually(ctx, steady.Evictable).Should(h.Step("one-of-two-evictable", BeTrue()),
				"one of two ready pods may not be evicted")

			other.TurnUnready(ctx)
			Eventually(ctx, steady.Evictable).Should(h.Step("last-not-evictable", BeFalse()),
				"the last ready pod may be evicted")
		})

	It("A StatefulSet makes its next pod only once the one before is ready",
		Behaviour("workloads/statefulset-waits-for-readiness", Documented(setDocs+"#deployment-and-scaling-guarantees"),
			Pods(2), Lasting(12)),
		func(ctx SpecContext) {
			set := Members()
			set.Spec.Replicas, set.Spec.PodManagementPolicy = new(int32(2)), appsv1.OrderedReadyPodManagement
			_, members := h.LaunchStatefulSet(ctx, set)
			first := members[0]
			Eventually(ctx, first).Should(Stay(Unready, 3, Readiness))
			Expect(h.PodNames()).To(h.Step("second-pod-waits", ConsistOf("member-0")),
				"the second pod did not wait for the first")

			first.TurnReady(ctx)
			Eventually(ctx, h.PodNames).Should(h.Step("second-pod-follows", ConsistOf("member-0", "member-1")),
				"the second pod did not follow the first")
		})

	It("A DaemonSet's rolling update stops at the first new pod that does not get ready, and so does the next update",
		Behaviour("workloads/daemonset-stops-at-unready", Documented(site+"tasks/manage-daemon/update-daemon-set/"),
			OnTaintedNode, Pods(3), Lasting(22)),
		func(ctx SpecContext) {
			set, old := h.ReservedNode().LaunchDaemons(ctx, Pod("web", HTTP(Readiness)))
			Eventually(ctx, old[0]).Should(BeReady())
			Eventually(ctx, old[1]).Should(BeReady())

			stuck := set.RollOut(ctx, Answers(Readiness, Failing))
			Eventually(ctx, stuck).Should(Stay(Unready, 4, Readiness))
			Expect(h.Survivors(old)).To(h.Step("one-old-pod-left", ConsistOf(Not(BeNil()))),
				"the rollout did not leave exactly one old pod")

			stuck = set.RollOut(ctx, Env("ATTEMPT", "2"))
			Eventually(ctx, stuck).Should(Stay(Unready, 2, Readiness))
			Expect(h.Survivors(old)).To(h.Step("old-pod-outlasts-second-update", HaveLen(1)),
				"the second update took down the last ready pod")
		})

	It("A DaemonSet counts its ready pod although a quota refuses its other one",
		Behaviour("workloads/daemonset-counts-over-quota", Observed(pulls+"113787"), OnTaintedNode),
		func(ctx SpecContext) {
			set, pod := h.ReservedNode().LaunchDaemonsOverQuota(ctx, Pod("web", HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, set.Status).Should(h.Step("counts-ready-pod", HaveField("NumberReady", int32(1))),
				"the DaemonSet does not count its ready pod")
		})

	It("A StatefulSet counts its ready pod although it cannot create its next one",
		Behaviour("workloads/statefulset-counts-when-stuck", Observed(pulls+"109694"), Pods(2)),
		func(ctx SpecContext) {
			h.Deploy(ctx, Pod("member-1")) // It has the name that the StatefulSet needs next.
			members := Members()
			members.Spec.Replicas, members.Spec.PodManagementPolicy = new(int32(2)), appsv1.OrderedReadyPodManagement
			set, pods := h.LaunchStatefulSet(ctx, members)

			pods[0].TurnReady(ctx)
			Eventually(ctx, set.Status).Should(h.Step("counts-ready-pod", HaveField("ReadyReplicas", int32(1))),
				"the StatefulSet does not count its ready pod")
		})

	It("A Deployment counts each ready pod as available when its own minReadySeconds are over, "+
		"although another pod is unready",
		Behaviour("workloads/available-one-by-one", Documented(deployDocs+"#min-ready-seconds"), Pods(3), Lasting(22)),
		func(ctx SpecContext) {
			app := TwoReplicas("web", HTTP(Readiness).Answering(Failing))
			app.Spec.Replicas, app.Spec.MinReadySeconds = new(int32(3)), 8
			deployment, pods := h.LaunchDeployment(ctx, app)
			pods[0].TurnReady(ctx)
			Eventually(ctx, pods[0]).Should(Stay(Ready, 3, Readiness))

			pods[1].TurnReady(ctx)
			Eventually(ctx, deployment.Replicas).Should(h.Step("both-available", HaveField("Available", int32(2))),
				"the second ready pod is not counted as available")
		})

	It("A StatefulSet counts a ready pod as available when its minReadySeconds are over, and not twice as late",
		Behaviour("workloads/statefulset-available-in-time", Observed(pulls+"135428"),
			ServerSince("1.23", "minReadySeconds for StatefulSets"), Lasting(50)),
		func(ctx SpecContext) {
			const minReady, allowance = 30 * time.Second, 12 * time.Second
			members := Members()
			members.Spec.MinReadySeconds = int32(minReady.Seconds())
			set, pods := h.LaunchStatefulSet(ctx, members)
			Eventually(ctx, pods[0]).Should(Stay(Unready, 1, Readiness))

			pods[0].TurnReady(ctx)
			Eventually(ctx, set.Status).Within(minReady+h.Scaled(allowance)).
				Should(h.Step("available-in-time", HaveField("AvailableReplicas", int32(1))),
					"the pod is not counted as available, although its minReadySeconds are long over")
		})

	It("A StatefulSet's rolling update waits for minReadySeconds, even if its pods are managed in parallel",
		Behaviour("workloads/statefulset-update-waits", Documented(setDocs+"#minimum-ready-seconds"),
			ServerSince("1.23", "minReadySeconds for StatefulSets"), AsAdministrator, Pods(2), Lasting(40)),
		func(ctx SpecContext) {
			// The times in a pod have whole seconds.
			const minReady, rounding = 6 * time.Second, 2 * time.Second
			members := Members(Answers(Readiness, Passing))
			members.Spec.Replicas, members.Spec.MinReadySeconds = new(int32(2)), int32(minReady.Seconds())
			set, old := h.LaunchStatefulSet(ctx, members)
			Eventually(ctx, set.Status).Should(h.Step("both-available", HaveField("AvailableReplicas", int32(2))),
				"the pods are not counted as available")

			updated := set.RollOut(ctx, Env("VERSION", "2"))
			Eventually(ctx, updated).Should(BeReady())
			Eventually(ctx, old[0].DeletedAt).Should(h.Step("update-goes-on", Not(BeZero())), "the update did not go on")
			Expect(old[0].DeletedAt().Sub(updated.ReadySince())).
				To(h.Step("waits-for-min-ready", BeNumerically(">=", minReady-rounding)),
					"the next pod was deleted before the updated one was available")
		})

	It("A StatefulSet whose pods are managed in parallel replaces an unready pod when it is updated",
		Behaviour("workloads/statefulset-replaces-unready", Observed(pulls+"137666"), AsAdministrator),
		func(ctx SpecContext) {
			set, old := h.LaunchStatefulSet(ctx, Members())
			Eventually(ctx, old[0]).Should(Stay(Unready, 1, Readiness))

			set.Update(ctx, Answers(Readiness, Passing))
			Eventually(ctx, old[0].DeletedAt).Should(h.Step("unready-pod-replaced", Not(BeZero())),
				"the update that would mend the unready pod does not replace it")
		})

	It("A Job counts its pod as ready only while it is",
		Behaviour("workloads/job-counts-ready-pods", Documented(keps+"2879"),
			ServerSince("1.24", "a Job's count of ready pods"), OnTaintedNode),
		func(ctx SpecContext) {
			job, pod := h.ReservedNode().LaunchJob(ctx, Pod("task", HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, job.Ready).Should(h.Step("job-counts-ready-pod", BeEquivalentTo(1)),
				"the Job does not count its ready pod")

			pod.TurnUnready(ctx)
			Eventually(ctx, job.Ready).Should(h.Step("job-drops-unready-pod", BeZero()),
				"the Job still counts its unready pod")
		})

	It("A Job that deletes its pod stops counting it as ready in the same status",
		Behaviour("workloads/job-drops-deleted-pod", Observed(pulls+"125546"),
			ServerSince("1.24", "a Job's count of ready pods"), OnTaintedNode),
		func(ctx SpecContext) {
			job, _ := h.ReservedNode().LaunchJob(ctx, Pod("task"))
			Eventually(ctx, job.Ready).Should(h.Step("job-counts-ready-pod", BeEquivalentTo(1)),
				"the Job does not count its ready pod")

			Expect(job.Suspend(ctx)).To(h.Step("none-ready-once-none-active", BeZero()),
				"the Job has more ready pods than active ones")
		})
})
