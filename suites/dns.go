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
	// A change may wait out a cache: kubeadm's CoreDNS keeps answers for 30 s before 1.32, and a node may add its own.
	patience := h.LongPatience

	It("A StatefulSet member's name resolves, from inside it and from other pods, only while it is ready",
		Behaviour("dns/headless-waits-for-readiness", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients, Lasting(70)),
		func(ctx SpecContext) {
			peers, twin := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Service("twin"))
			member := h.LaunchSet(ctx, Members())[0]
			name := peers.LookupPod(ctx, member).AlsoFrom(member).ControlledBy(twin.Lookup(ctx))
			Eventually(ctx, peers).Should(List(member, AsUnready))
			Eventually(ctx, twin.Lookup(ctx)).Within(patience()).Should(ResolveAs(h.ClusterIP))
			Eventually(ctx, name).Within(patience()).Should(NotResolve())

			member.TurnReady(ctx)
			Eventually(ctx, name).Within(patience()).Should(ResolveTo(member))

			member.TurnUnready(ctx)
			Eventually(ctx, name).Within(patience()).Should(NotResolve())
		})

	It("A pod whose readiness waits for its own name stays unready, and one that waits for a published name does not",
		Behaviour("dns/own-name-deadlock", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients, Lasting(16)),
		func(ctx SpecContext) {
			peers, twin := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Headless("twin", PublishingUnready))
			member := h.LaunchSet(ctx, Members())[0]
			Eventually(ctx, twin).Should(ListAtAll(member))
			Eventually(ctx, member).Should(Stay(Unready, 2, Readiness))
			Eventually(ctx, twin.Lookup(ctx).AlsoFrom(member)).Within(patience()).Should(ResolveTo(member))

			member.Answer(ctx, Readiness, Answer{OnlyIfResolves: peers.HostOf(member)})
			Eventually(ctx, member).Should(Stay(Unready, 5, Readiness))
			Expect(member).To(NeverHaveBeenReady())

			member.TurnReady(ctx, Answer{OnlyIfResolves: twin.Host()})
		})

	It("A pod with no readiness probe gets its name",
		Behaviour("dns/resolves-without-probe", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients, Lasting(35), AboutMissingProbe),
		func(ctx SpecContext) {
			peers := h.Expose(ctx, Headless("peers"))
			member := h.LaunchSet(ctx, Members(Without(Readiness)))[0]
			Eventually(ctx, member).Should(BeReady())
			Eventually(ctx, peers).Should(List(member, AsReady))

			Eventually(ctx, peers.LookupPod(ctx, member).AlsoFrom(member)).Within(patience()).Should(ResolveTo(member))
		})

	It("publishNotReadyAddresses gives an unready pod its records",
		Behaviour("dns/publish-not-ready", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients, Lasting(35)),
		func(ctx SpecContext) {
			plain, peers := h.Expose(ctx, Headless("plain")), h.Expose(ctx, Headless("peers", PublishingUnready))
			member := h.LaunchSet(ctx, Members())[0]
			Eventually(ctx, plain).Should(List(member, AsUnready))
			Eventually(ctx, member).Should(Stay(Unready, 2, Readiness))

			Eventually(ctx, peers.LookupPod(ctx, member).AlsoFrom(member)).Within(patience()).Should(ResolveTo(member))
			Eventually(ctx, peers.Lookup(ctx)).Within(patience()).Should(ResolveTo(member))
			Eventually(ctx, plain.Lookup(ctx).ControlledBy(peers.Lookup(ctx))).Within(patience()).Should(NotResolve())
		})

	It("A pod with a subdomain and no hostname is in the Service's record, and has none under its own name",
		Behaviour("dns/subdomain-without-hostname", Documented(dnsDocs+"#pod-s-hostname-and-subdomain-fields"), Story, WithClients, Lasting(35)),
		func(ctx SpecContext) {
			peers := h.Expose(ctx, Headless("peers"))
			pod := h.Deploy(ctx, Pod("nameless", Named("", "peers")))
			Eventually(ctx, peers).Should(List(pod, AsReady))

			Eventually(ctx, peers.Lookup(ctx)).Within(patience()).Should(ResolveTo(pod))
			Eventually(ctx, peers.LookupPod(ctx, pod).ControlledBy(peers.Lookup(ctx))).Within(patience()).Should(NotResolve())
		})

	for _, record := range []struct {
		id, promise string
		lookup      func(*h.Service, context.Context) *h.Sampler
	}{
		{"headless-follows-readiness", "A headless name holds the addresses of its ready pods, and follows them", (*h.Service).Lookup},
		{"srv-follows-readiness", "A named port's SRV answer holds one record for each ready pod, and follows them", (*h.Service).LookupSRV},
	} {
		It(record.promise,
			Behaviour("dns/"+record.id, Documented(dnsSpec), WithClients, Pods(2), Lasting(70)),
			func(ctx SpecContext) {
				peers := h.Expose(ctx, Headless("peers"))
				a, b := h.DeployPair(ctx, Pod("a", Named("a", "peers"), HTTP(Readiness)), Pod("b", Named("b", "peers")))
				answer := record.lookup(peers, ctx)
				Eventually(ctx, a).Should(BeReady())
				Eventually(ctx, peers).Should(And(List(a, AsReady), List(b, AsReady)))
				Eventually(ctx, answer).Within(patience()).Should(ResolveTo(a, b))

				a.TurnUnready(ctx)
				Eventually(ctx, answer).Within(patience()).Should(ResolveTo(b))
				a.TurnReady(ctx)
				Eventually(ctx, answer).Within(patience()).Should(ResolveTo(a, b))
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
			Eventually(ctx, peers.LookupPod(ctx, pod)).Within(patience()).Should(ResolveTo(pod))
			Eventually(ctx, peers.LookupPTR(ctx, pod)).Within(patience()).Should(ResolveTo(pod))
		})

	It("A cluster IP's name resolves although no pod is ready",
		Behaviour("dns/cluster-ip-ignores-readiness", Documented(dnsSpec), WithClients),
		func(ctx SpecContext) {
			web := h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("web", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, web).Should(List(pod, AsUnready))

			Eventually(ctx, web.Lookup(ctx)).Within(patience()).Should(ResolveAs(h.ClusterIP))
		})

	It("A headless name with no ready pod is NXDOMAIN",
		Behaviour("dns/nxdomain-with-none-ready", Observed(dnsSpec), WithClients),
		func(ctx SpecContext) {
			peers, web := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("a", HTTP(Readiness).Answering(Failing)))
			Eventually(ctx, peers).Should(List(pod, AsUnready))

			Eventually(ctx, peers.Lookup(ctx).ControlledBy(web.Lookup(ctx))).Within(patience()).Should(BeNXDomain())
		})

	It("A terminating pod leaves a headless name even while it is still serving",
		Behaviour("dns/terminating-pod-leaves", Observed(sliceDocs+"#ready"), WithClients, Lasting(40)),
		func(ctx SpecContext) {
			peers, web := h.Expose(ctx, Headless("peers")), h.Expose(ctx, Service("web"))
			pod := h.Deploy(ctx, Pod("a", HTTP(Readiness), IgnoringTerm(), Grace(300)))
			name := peers.Lookup(ctx).ControlledBy(web.Lookup(ctx))
			Eventually(ctx, peers).Should(List(pod, AsReady))
			Eventually(ctx, name).Within(patience()).Should(ResolveTo(pod))

			pod.Delete(ctx)
			Eventually(ctx, name).Within(patience()).Should(NotResolve())
			Eventually(ctx, pod.Traffic(ctx)).Should(ReachOnly(pod))
		})
})
