package suites

import (
	"context"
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

// These specs need a reserved node, because they use its ports or files, or need rights that the gate does not ask for.
var _ = Describe("pods", func() {
	onHost := Edit(func(pod *corev1.PodSpec, _ *corev1.Container) { pod.HostNetwork = true })

	It("A pod on the host's network is probed at the node's address, and its readiness follows",
		Behaviour("pod/host-network", Documented(probeDocs+"#http-probes"), Privileged, OnTaintedNode),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), onHost, h.ReservedNode().Hosting()))
			Eventually(ctx, pod).Should(BeReady())
			Expect(pod).To(HaveBeenAsked(Readiness, AtAddress(pod.IP())))

			pod.TurnUnready(ctx)
		})

	It("HTTP and TCP probes reach an IPv6 address",
		Behaviour("pod/ipv6-host", Documented(probeDocs+"#http-probes"), Privileged, OnTaintedNode),
		func(ctx SpecContext) {
			h.ReservedNode().SkipUnlessIPv6(ctx)
			pod := h.Deploy(ctx,
				Pod("web", TCP(Startup).Host("::1"), HTTP(Readiness).Host("::1"), onHost, h.ReservedNode().Hosting()))
			Eventually(ctx, pod).
				Should(And(HaveBeenAsked(Startup, AtAddress("::1")), HaveBeenAsked(Readiness, AtAddress("::1")), BeReady()))

			pod.TurnUnready(ctx)
		})

	It("A static pod is probed like any other, and its mirror pod shows the results",
		Behaviour("pod/static", Documented(site+"tasks/configure-pod-container/static-pod/"), OnTaintedNode, Lasting(15)),
		func(ctx SpecContext) {
			pod := h.ReservedNode().DeployStatic(ctx, Pod("web", HTTP(Liveness), HTTP(Readiness), h.ReservedNode().Hosting()))
			Eventually(ctx, pod).Should(BeReady())
			pod.TurnUnready(ctx)

			pod.Boot(1).Answer(ctx, Liveness, Failing)
			Eventually(ctx, pod.Boot(1)).Should(BeKilledBy(Liveness))
			Eventually(ctx, pod.Boot(1)).Should(BeReplaced())
		})

	It("A restart of the runtime leaves a container running and ready, and its exec probes go on",
		Behaviour("pod/runtime-restart-keeps-probes", Observed(proberCode), Using(wire.Exec), OnTaintedNode, Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", Exec(Liveness), HTTP(Readiness), h.ReservedNode().Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			h.ReservedNode().RestartRuntime(ctx)
			Eventually(ctx, pod).Should(Survive(4, Liveness))
			Expect(pod).To(HaveStayedReady())
		})

	It("A container that is resized in place stays ready, and is neither restarted nor given its startup probe again",
		Behaviour("pod/resize-keeps-probes", Documented(site+"tasks/configure-pod-container/resize-container-resources/"),
			Since("1.33", "resizing in place"), OnTaintedNode, Lasting(12)),
		func(ctx SpecContext) {
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup), HTTP(Readiness), h.ReservedNode().Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			pod.Resize(ctx, "100m")
			Eventually(ctx, pod.RequestedCPU).Should(h.Step("resized", Equal("100m")),
				"the resize did not take effect")
			Eventually(ctx, pod).Should(Survive(3, Readiness))
			Expect(pod).To(And(HaveStayedReady(), HavePassedStartupOnce()))
		})

	It("A new pod that reuses a deleted pod's name on the same node begins neither started nor ready",
		Behaviour("pod/old-name-inherits-nothing", Documented(podDocs+"#pod-lifetime"), OnTaintedNode, Lasting(14)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", HTTP(Startup), HTTP(Readiness), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			pod = pod.Replace(ctx, HTTP(Startup).Answering(Failing), HTTP(Readiness).Answering(Failing), node.Hosting())
			Eventually(ctx, pod).Should(BeHeldByStartup(2))
			pod.Answer(ctx, Startup, Passing)
			Eventually(ctx, pod).Should(Stay(Unready, 2, Readiness))
		})

	It("In a new sandbox, a pod is pending again until its sidecar has passed its startup probe",
		Behaviour("pod/new-sandbox-waits-for-sidecar", Documented(podDocs+"#pod-phase"), WithSidecars, OnTaintedNode,
			Lasting(18)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", Sidecar("side", HTTP(Startup), InBoot(2, Startup, Failing)), node.Hosting()))
			side := pod.Container("side")
			Eventually(ctx, pod).Should(BeReady())

			node.KillSandbox(ctx, pod)
			Eventually(ctx, side.Boot(2)).Should(HaveFailed(2, Startup))
			Eventually(ctx, pod.Phase).Should(h.Step("pending", Equal(corev1.PodPending)),
				"the pod is not pending while its sidecar starts")
			Expect(pod.Boot(2)).To(NeverHaveRun())

			side.Answer(ctx, Startup, Passing)
			Eventually(ctx, pod.Boot(2)).Should(BeReady())
		})

	It("In a new sandbox, a pod's init container runs again, and completes before the main container is launched",
		Behaviour("pod/new-sandbox-waits-for-init", Documented(initDocs+"#pod-restart-reasons"), OnTaintedNode,
			Lasting(18)),
		func(ctx SpecContext) {
			node := h.ReservedNode()
			pod := h.Deploy(ctx, Pod("web", Init("setup", 4*time.Second), node.Hosting()))
			Eventually(ctx, pod).Should(BeReady())

			node.KillSandbox(ctx, pod)
			Eventually(ctx, pod.Boot(2)).Should(BeLaunchedOnceCompleted("setup"))
			Eventually(ctx, pod.Boot(2)).Should(BeReady())
		})

	It("Two pods that share their node's address each have an endpoint, with their own readiness",
		Behaviour("pod/shared-address", Documented(sliceDocs+"#conditions"), Privileged, OnTaintedNode, Pods(2)),
		func(ctx SpecContext) {
			otherPorts := Edit(func(_ *corev1.PodSpec, c *corev1.Container) {
				c.Args, c.Ports = []string{"serve", fmt.Sprint("control=", wire.ControlPort+1)}, nil
			})
			node, web := h.ReservedNode(), h.Expose(ctx, Service("web"))
			ready, unready := h.DeployPair(ctx, Pod("ready", HTTP(Readiness), onHost, node.Hosting()),
				Pod("unready", otherPorts, HTTP(Readiness).Answering(Failing), onHost, node.Hosting()))
			Eventually(ctx, ready).Should(BeReady())
			Eventually(ctx, web).Should(h.Step("lists-both", And(List(ready, AsReady), List(unready, AsUnready))))
		})

	for _, cause := range []struct {
		id, text, source string
		replace          func(*h.Node, context.Context, *h.Pod)
	}{
		{"pod/image-update-resets-readiness", "whose image is updated",
			site + "concepts/workloads/pods/#pod-update-and-replacement", (*h.Node).UpdateImage},
		{"pod/new-sandbox-resets-readiness", "whose sandbox is lost", podDocs + "#pod-has-network", (*h.Node).KillSandbox},
	} {
		It("A container "+cause.text+
			" is replaced, and the new one gets traffic only once it has passed its own readiness probe",
			Behaviour(cause.id, Documented(cause.source), OnTaintedNode, WithClients, Lasting(18)),
			func(ctx SpecContext) {
				node, web := h.ReservedNode(), h.Expose(ctx, Service("web"))
				pod := h.Deploy(ctx, Pod("web", HTTP(Readiness), InBoot(2, Readiness, Failing), node.Hosting()))
				Eventually(ctx, pod).Should(BeReady())

				cause.replace(node, ctx, pod)
				Eventually(ctx, pod.Boot(2)).Should(HaveFailed(2, Readiness))
				Eventually(ctx, pod.Boot(2)).Should(NeverHaveBeenReady())
				Eventually(ctx, web).Should(List(pod, AsUnready))

				pod.Boot(2).TurnReady(ctx)
				Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(pod))
			})
	}
})
