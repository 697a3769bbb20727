package suites

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "probe-conformance/fixtures"
	. "probe-conformance/internal/judge/match"
	. "probe-conformance/internal/spec/declare"
	h "probe-conformance/internal/spec/harness"
)

var _ = Describe("dns", func() {
	// A change may take as long as a DNS cache to show. Before 1.32, kubeadm's CoreDNS keeps answers for 30 s, and a
	// node may have a cache of its own.
	timeout := h.LongTimeout

	It("A StatefulSet member's name resolves, from inside it and from other pods, only while it is ready",
		Behaviour("dns/headless-waits-for-readiness", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story,
			WithClients, Lasting(70)),
		func(ctx SpecContext) {
			peers, twin := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Service("twin"))
			_, members := h.LaunchStatefulSet(ctx, Members())
			member := members[0]
			name := peers.LookupPod(ctx, member).AlsoFrom(member).ControlledBy(twin.Lookup(ctx))
			Eventually(ctx, peers).Should(List(member, AsUnready))
			Eventually(ctx, twin.Lookup(ctx)).Within(timeout()).Should(ResolveAs(h.ClusterIP))
			Eventually(ctx, name).Within(timeout()).Should(NotResolve())

			member.TurnReady(ctx)
			Eventually(ctx, name).Within(timeout()).Should(ResolveTo(member))

			member.TurnUnready(ctx)
			Eventually(ctx, name).Within(timeout()).Should(NotResolve())
		})

	It("A pod whose readiness probe needs its own DNS name stays unready, "+
		"unless the name comes from a Service with publishNotReadyAddresses",
		Behaviour("dns/own-name-deadlock", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients,
			Lasting(16)),
		func(ctx SpecContext) {
			peers, twin := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Headless("twin", PublishingUnready))
			_, members := h.LaunchStatefulSet(ctx, Members())
			member := members[0]
			Eventually(ctx, twin).Should(ListAtAll(member))
			Eventually(ctx, member).Should(Stay(Unready, 2, Readiness))
			Eventually(ctx, twin.Lookup(ctx).AlsoFrom(member)).Within(timeout()).Should(ResolveTo(member))

			member.Answer(ctx, Readiness, Answer{OnlyIfResolves: peers.HostOf(member)})
			Eventually(ctx, member).Should(Stay(Unready, 5, Readiness))
			Expect(member).To(NeverHaveBeenReady())

			member.TurnReady(ctx, Answer{OnlyIfResolves: twin.Host()})
		})

	It("A pod with no readiness probe gets its DNS record",
		Behaviour("dns/resolves-without-probe", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story,
			WithClients, Lasting(35), AboutMissingProbe),
		func(ctx SpecContext) {
			peers := h.Expose(ctx, Headless("peers"))
			_, members := h.LaunchStatefulSet(ctx, Members(Without(Readiness)))
			member := members[0]
			Eventually(ctx, member).Should(BeReady())
			Eventually(ctx, peers).Should(List(member, AsReady))

			Eventually(ctx, peers.LookupPod(ctx, member).AlsoFrom(member)).Within(timeout()).Should(ResolveTo(member))
		})

	It("publishNotReadyAddresses gives an unready pod its records",
		Behaviour("dns/publish-not-ready", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients,
			Lasting(35)),
		func(ctx SpecContext) {
			plain, peers := h.Expose(ctx, Headless("plain")), h.Expose(ctx, Headless("peers", PublishingUnready))
			_, members := h.LaunchStatefulSet(ctx, Members())
			member := members[0]
			Eventually(ctx, plain).Should(List(member, AsUnready))
			Eventually(ctx, member).Should(Stay(Unready, 2, Readiness))

			Eventually(ctx, peers.LookupPod(ctx, member).AlsoFrom(member)).Within(timeout()).Should(ResolveTo(member))
			Eventually(ctx, peers.Lookup(ctx)).Within(timeout()).Should(ResolveTo(member))
			Eventually(ctx, plain.Lookup(ctx).ControlledBy(peers.Lookup(ctx))).Within(timeout()).Should(NotResolve())
		})

	It("A pod with a subdomain and no hostname is in the Service's record, and has none under its own name",
		Behaviour("dns/subdomain-without-hostname", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story,
			WithClients, Lasting(35)),
		func(ctx SpecContext) {
			peers := h.Expose(ctx, Headless("peers"))
			pod := h.Deploy(ctx, Pod("nameless", Named("", "peers")))
			Eventually(ctx, peers).Should(List(pod, AsReady))

			Eventually(ctx, peers.Lookup(ctx)).Within(timeout()).Should(ResolveTo(pod))
			Eventually(ctx, peers.LookupPod(ctx, pod).ControlledBy(peers.Lookup(ctx))).Within(timeout()).Should(NotResolve())
		})

	for _, record := range []struct {
		id, promise string
		lookup      func(*h.Service, context.Context) *h.Sampler
	}{
		{"headless-follows-readiness", "A headless Service's name resolves to its ready pods, and changes with " +
			"their readiness", (*h.Service).Lookup},
		{"srv-follows-readiness", "A named port's SRV answer holds one record for each ready pod, and changes with " +
			"their readiness", (*h.Service).LookupSRV},
	} {
		It(record.promise,
			Behaviour("dns/"+record.id, Documented(dnsSpec), WithClients, Pods(2), Lasting(70)),
			func(ctx SpecContext) {
				peers := h.Expose(ctx, Headless("peers"))
				a, b := h.DeployPair(ctx, Pod("a", Named("a", "peers"), HTTP(Readiness)), Pod("b", Named("b", "peers")))
				answer := record.lookup(peers, ctx)
				Eventually(ctx, a).Should(BeReady())
				Eventually(ctx, peers).Should(And(List(a, AsReady), List(b, AsReady)))
				Eventually(ctx, answer).Within(timeout()).Should(ResolveTo(a, b))

				a.TurnUnready(ctx)
				Eventually(ctx, answer).Within(timeout()).Should(ResolveTo(b))
				a.TurnReady(ctx)
				Eventually(ctx, answer).Within(timeout()).Should(ResolveTo(a, b))
			})
	}

	It("A ready pod behind a headless Service has a PTR record",
		Behaviour("dns/ptr-for-ready-pod", Documented(dnsSpec), WithClients, Lasting(35)),
		func(ctx SpecContext) {
			peers := h.Expose(ctx, Headless("peers"))
			pod := h.Deploy(ctx, Pod("a", Named("a", "peers"), HTTP(Readiness)))
			Eventually(ctx, pod).Should(BeReady())
			Eventually(ctx, peers).Should(List(pod, AsReady))

			// Reverse answers are cached on every version, so the forward name is asked first.
			Eventually(ctx, peers.LookupPod(ctx, pod)).Within(timeout()).Should(ResolveTo(pod))
			Eventually(ctx, peers.LookupPTR(ctx, pod)).Within(timeout()).Should(ResolveTo(pod))
		})

	It("The name of a Service with a cluster IP resolves although no pod is ready",
		Behaviour("dns/cluster-ip-ignores-readiness", Documented(dnsSpec), WithClients),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, web).Should(List(pod, AsUnready))

			Eventually(ctx, web.Lookup(ctx)).Within(timeout()).Should(ResolveAs(h.ClusterIP))
		})

	It("A headless Service's name with no ready pod is NXDOMAIN",
		Behaviour("dns/nxdomain-with-none-ready", Observed(dnsSpec), WithClients),
		func(ctx SpecContext) {
			peers, web := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("a", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, peers).Should(List(pod, AsUnready))

			Eventually(ctx, peers.Lookup(ctx).ControlledBy(web.Lookup(ctx))).Within(timeout()).Should(BeNXDomain())
		})

	It("A terminating pod leaves a headless Service's DNS record even while it is still serving",
		Behaviour("dns/terminating-pod-leaves", Observed(sliceDocs+"#ready"), WithClients, Lasting(40)),
		func(ctx SpecContext) {
			peers, web := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("a", HTTP(Readiness), IgnoringTerm(), Grace(300)))
			name := peers.Lookup(ctx).ControlledBy(web.Lookup(ctx))
			Eventually(ctx, peers).Should(List(pod, AsReady))
			Eventually(ctx, name).Within(timeout()).Should(ResolveTo(pod))

			pod.Delete(ctx)
			Eventually(ctx, name).Within(timeout()).Should(NotResolve())
			Eventually(ctx, pod.Traffic(ctx)).Should(ReachOnly(pod))
		})
})
