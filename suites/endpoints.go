package suites

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("endpoints", func() {
	It("A Service sends nothing to a pod with one unready container, although the container that it targets answers",
		Behaviour("endpoints/one-container-unready", Documented(podDocs+"#pod-readiness-status"), Story, WithClients,
			Lasting(16)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			twin := h.Expose(ctx, Service("twin", PublishingUnready))
			pod := h.Deploy(ctx, FrontAndBack("shop"))
			traffic := web.Traffic(ctx).ControlledBy(twin.Traffic(ctx))

			By("checking the Service while one of two containers is ready")
			Eventually(ctx, pod.Container("front")).Should(BeReady())
			Eventually(ctx, pod).Should(Stay(Unready, 2, Readiness))
			Eventually(ctx, web).Should(List(pod, AsUnready))
			Eventually(ctx, pod.Traffic(ctx)).Should(ReachOnly(pod))
			Eventually(ctx, twin.Traffic(ctx)).Should(ReachOnly(pod))
			Eventually(ctx, traffic).Should(ReachNobody())
			Expect(web).To(NeverHaveListedAsReady(pod))

			By("checking the Service while both containers are ready")
			pod.Container("back").TurnReady(ctx)
			Eventually(ctx, web).Should(List(pod, AsReady))
			Eventually(ctx, traffic).Should(ReachOnly(pod))
		})

	It("When one container turns unready, every Service moves its traffic to the other pods, and back when it recovers",
		Behaviour("endpoints/traffic-moves-and-returns", Documented(taskDocs+"#define-readiness-probes"), Story,
			WithClients, Pods(2), Lasting(18)),
		func(ctx SpecContext) {
			web, other := h.Expose(ctx, Service("web")), h.Expose(ctx, Service("other"))
			shop, spare := h.DeployPair(ctx, FrontAndBack("shop", In("back", Answers(Readiness, Passing))), Pod("spare"))
			Eventually(ctx, shop).Should(BeReady())
			Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(shop, spare))

			shop.Container("back").TurnUnready(ctx)
			for _, service := range []*h.Service{web, other} {
				Eventually(ctx, service).Should(List(shop, AsUnready))
				Eventually(ctx, service.Traffic(ctx)).Should(ReachOnly(spare))
			}

			shop.Container("back").TurnReady(ctx)
			Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(shop, spare))
		})

	It("An unready pod stays in its EndpointSlice, with ready and serving false",
		Behaviour("endpoints/conditions-follow-readiness", Documented(sliceDocs+"#conditions")),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, web).Should(List(pod, AsReady))

			pod.TurnUnready(ctx)
			Eventually(ctx, web).Should(List(pod, AsUnready))
			pod.TurnReady(ctx)
			Eventually(ctx, web).Should(List(pod, AsReady))
		})

	It("With no ready pod a Service refuses connections at once, while the unready pod still answers on its own IP",
		Behaviour("endpoints/refused-with-none-ready", Observed(proxyCode), Story, WithClients),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, web).Should(List(pod, AsUnready))

			Eventually(ctx, pod.Traffic(ctx)).Should(ReachOnly(pod))
			Eventually(ctx, web.Traffic(ctx).ControlledBy(pod.Traffic(ctx))).Should(BeRefused())
		})

	It("publishNotReadyAddresses keeps an unready pod ready and gets it traffic, while serving follows the pod",
		Behaviour("endpoints/publish-not-ready", Documented(sliceDocs+"#ready"),
			ServerSince("1.22", "the serving condition"), WithClients),
		func(ctx SpecContext) {
			web, twin := h.Expose(ctx, Service("web")), h.Expose(ctx, Service("twin", PublishingUnready))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, pod).Should(Stay(Unready, 1, Readiness))
			Eventually(ctx, web).Should(List(pod, AsUnready))
			Eventually(ctx, twin).Should(List(pod, AsPublishedUnready))
			Eventually(ctx, twin.Traffic(ctx)).Should(ReachOnly(pod))

			pod.TurnReady(ctx)
			Eventually(ctx, twin).Should(List(pod, AsReady))
		})

	It("The legacy Endpoints object lists an unready pod under notReadyAddresses",
		Behaviour("endpoints/legacy-not-ready-addresses", Observed(coreAPI)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, web.LegacyEndpoints).
				Should(h.Step("under-not-ready-addresses", HaveKeyWithValue("web", "notReadyAddresses")),
					"the unready pod is not under notReadyAddresses")

			pod.TurnReady(ctx)
			Eventually(ctx, web.LegacyEndpoints).Should(h.Step("under-addresses", HaveKeyWithValue("web", "addresses")),
				"the ready pod is not under addresses")
		})

	It("A UDP flow leaves a pod that turns unready, although the client keeps its port",
		Behaviour("endpoints/udp-flow-moves", Observed(udpFix), WithClients, Pods(2), Lasting(14)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", OverUDP))
			first, second := h.DeployPair(ctx, Pod("first", HTTP(Readiness)), Pod("second", HTTP(Readiness).Answering(Failing)))
			flow := web.Traffic(ctx)
			Eventually(ctx, first).Should(BeReady())
			Eventually(ctx, flow).Should(ReachOnly(first))

			second.TurnReady(ctx)
			first.TurnUnready(ctx)
			Eventually(ctx, flow).Should(h.Step("flow-moves", ReachOnly(second)))
		})

	It("A UDP flow that began while a Service's only pod was unready reaches that pod once it is ready",
		Behaviour("endpoints/udp-flow-finds-first-pod", Observed(pulls+"106163"), WithClients, Lasting(12)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", OverUDP))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing)))
			flow := web.Traffic(ctx).ControlledBy(pod.Traffic(ctx))
			Eventually(ctx, web).Should(List(pod, AsUnready))
			Eventually(ctx, pod).Should(Stay(Unready, 2, Readiness))
			Eventually(ctx, flow).Should(ReachNobody())

			pod.TurnReady(ctx)
			Eventually(ctx, web).Should(List(pod, AsReady))
			Eventually(ctx, flow).Should(h.Step("flow-arrives", ReachOnly(pod)))
		})

	It("A UDP flow leaves a Service's last pod when that turns unready",
		Behaviour("endpoints/udp-flow-leaves-last-pod", Observed(lastUDPFix), WithClients, Lasting(35)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", OverUDP))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness)))
			flow := web.Traffic(ctx).ControlledBy(pod.Traffic(ctx))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, flow).Should(ReachOnly(pod))

			pod.TurnUnready(ctx)
			Eventually(ctx, web).Should(List(pod, AsUnready))
			Eventually(ctx, flow).Should(ReachNobody())
		})

	It("A pod that its kubelet has terminated, as in an eviction, "+
		"is removed from its Service's endpoints at their next update",
		Behaviour("endpoints/ended-pod-leaves", Observed(endedPodFix), Pods(2), Lasting(12)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			ended, other := h.DeployPair(ctx, Pod("ended", HTTP(Readiness)), Pod("other", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, ended).Should(BeReady())
			Eventually(ctx, web).Should(List(ended, AsReady))

			ended.Expire(ctx)
			Eventually(ctx, ended).Should(End(corev1.PodFailed))
			other.TurnReady(ctx)
			Eventually(ctx, web).Should(List(other, AsReady))
			Eventually(ctx, web).Should(Drop(ended))
		})

	It("An unready pod that ends leaves a Service that publishes unready pods, although nothing else changes",
		Behaviour("endpoints/ended-unready-pod-leaves", Observed(endedPodFix), Lasting(45)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", PublishingUnready))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing), RestartPolicy(corev1.RestartPolicyNever)))
			Eventually(ctx, web).Should(ListAtAll(pod))
			Eventually(ctx, pod).Should(Stay(Unready, 2, Readiness))

			pod.Crash(ctx)
			Eventually(ctx, pod).Should(End(corev1.PodFailed))
			Eventually(ctx, web).Should(Drop(pod))
		})

	It("Session affinity keeps a client on its pod only while that pod is ready",
		Behaviour("endpoints/affinity-yields-to-readiness", Documented(proxyDocs+"#session-affinity"), WithClients,
			Pods(2), Lasting(16)),
		func(ctx SpecContext) {
			web, plain := h.Expose(ctx, Service("web", Sticky)), h.Expose(ctx, Service("plain"))
			first, second := h.DeployPair(ctx, Pod("first", HTTP(Readiness)), Pod("second", HTTP(Readiness).Answering(Failing)))
			traffic := web.Traffic(ctx)
			Eventually(ctx, first).Should(BeReady())
			Eventually(ctx, traffic).Should(ReachOnly(first))

			By("adding a second ready pod, which only the Service without affinity should use")
			second.TurnReady(ctx)
			Eventually(ctx, plain.Traffic(ctx)).Should(ReachOnly(first, second))
			Eventually(ctx, traffic).Should(ReachOnly(first))

			first.TurnUnready(ctx)
			Eventually(ctx, traffic).Should(h.Step("client-moves", ReachOnly(second)))
		})

	It("A Service that targets a port by name follows readiness too",
		Behaviour("endpoints/named-port", Documented(serviceDoc+"#field-spec-ports"), WithClients, Lasting(12)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", ToNamedPort))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness)))
			traffic := web.Traffic(ctx).ControlledBy(pod.Traffic(ctx))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, traffic).Should(ReachOnly(pod))

			pod.TurnUnready(ctx)
			Eventually(ctx, traffic).Should(ReachNobody())
		})

	It("A Service that targets a sidecar's port by name lists the ready pod with that port, and sends it traffic",
		Behaviour("endpoints/sidecar-named-port", Documented(serviceDoc+"#field-spec-ports"), WithSidecars, WithClients),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", ToNamedPort))
			pod := h.Deploy(ctx, Pod("web", Sidecar("side", Serving(), HTTP(Readiness))))
			Eventually(ctx, pod).Should(BeReady())

			Eventually(ctx, web.LegacyEndpoints).Should(h.Step("under-addresses", HaveKeyWithValue("web", "addresses")),
				"the legacy Endpoints object does not list the ready pod")
			Eventually(ctx, web).Should(List(pod, AsReady))
			Eventually(ctx, web.Traffic(ctx)).Should(ReachOnly(pod))
		})

	It("A node port moves its traffic off a pod that turns unready, to one on another node",
		Behaviour("endpoints/node-port", Documented(serviceDoc+"#type-nodeport"), OnTaintedNode, WithClients, Pods(2),
			Lasting(12)),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web", OnNodePort))
			near, far := h.DeployPair(ctx, Pod("near", HTTP(Readiness), h.ReservedNode().Hosting()), Pod("far"))
			traffic := web.NodePortTraffic(ctx, near)
			Eventually(ctx, near).Should(BeReady())
			Eventually(ctx, traffic).Should(ReachOnly(near, far))

			near.TurnUnready(ctx)
			Eventually(ctx, traffic).Should(ReachOnly(far))
		})

	It("Under the Local traffic policy, a node whose own pod is unready sends nothing to a ready one elsewhere",
		Behaviour("endpoints/local-policy", Documented(proxyDocs+"#internal-traffic-policy"),
			Since("1.22", "internalTrafficPolicy"), OnTaintedNode, WithClients, Pods(3), Lasting(15)),
		func(ctx SpecContext) {
			node, web := h.ReservedNode(), h.Expose(ctx, Service("web", NodeLocal))
			client := Pod("client", node.Hosting())
			client.Labels["app"] = "client"
			pods := h.DeployAll(ctx, client, Pod("near", HTTP(Readiness), node.Hosting()), Pod("far"))
			near, far := pods[1], pods[2]
			traffic := web.Traffic(ctx).OnlyFrom(pods[0]).ControlledBy(far.Traffic(ctx))
			Eventually(ctx, near).Should(BeReady())
			Eventually(ctx, web).Should(List(far, AsReady))
			Eventually(ctx, traffic).Should(ReachOnly(near))

			near.TurnUnready(ctx)
			Eventually(ctx, traffic).Should(ReachNobody())
		})
})
