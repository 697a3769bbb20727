# The bugs that Kubernetes has had in probes, in readiness, and in the endpoints, traffic and DNS that follow readiness.
# docs/track-record.md is made from this file, and says how the list was made. history.go explains the fields.
bugs:
  - number: 52817
    title: A pod that was being deleted went on getting liveness probes, and their failures were reported.
    component: kubelet
    since: before 1.21
    needs: A pod with a liveness probe goes on running after its deletion.
    outOfReach: true
    whyNot: Only releases before 1.21.0 have it.
  - number: 89898
    title: >-
      Each network probe held a socket, a port and a conntrack entry for 60 s, so probes could fail on a busy node.
    component: kubelet
    since: before 1.21
    fixedIn: [1.23.17, 1.24.11, 1.25.7, 1.26.2, 1.27.0]
    needs: Hundreds of probes a second run on a node that is short of ports.
    outOfReach: true
    whyNot: It needs more load than a kind node can take here.
  - number: 92559
    title: >-
      With kubeadm's CoreDNS configuration, cached answers hid changes to a pod's DNS record, and replicas could
      disagree.
    component: dns
    since: before 1.21
    fixedIn: [1.32.0]
    needs: A name is looked up just before its record changes, with kubeadm's CoreDNS settings.
    outOfReach: true
    whyNot: An answer may be cached for its TTL, so the suite allows 30 s on every release.
  - number: 92928
    title: >-
      The EndpointSlice controllers acted on a stale cache, so they made duplicate slices or failed to update one.
    component: controller-manager
    since: before 1.21
    fixedIn: [1.21.0]
    needs: A Service is synced again before the controller's cache shows its last write.
    outOfReach: true
    whyNot: Only releases before 1.21.0 have it.
  - number: 94115
    title: An exec probe that timed out did not fail.
    component: kubelet
    since: before 1.21
    fixedIn: [1.20.0]
    needs: An exec probe outlives its timeout, with the gate ExecProbeTimeout off.
    knownBefore: true
    replay: exec-timeout-ignored-1.32
  - number: 98305
    title: >-
      A UDP flow to a node port could stay lost, because kube-proxy cleared conntrack before it had written the rules.
    component: kube-proxy
    since: before 1.21
    fixedIn: [1.21.0]
    needs: A UDP packet reaches a node port between the clearing of conntrack and the new rules.
    outOfReach: true
    whyNot: Only releases before 1.21.0 have it.
  - number: 98376
    title: >-
      The kubelet was slow to act on a probe's result, so a pod could turn ready long after its startup probe had
      passed.
    component: kubelet
    since: before 1.21
    fixedIn: [1.21.0]
    needs: A container has a startup probe, and a readiness probe with a long period.
    outOfReach: true
    whyNot: Only releases before 1.21.0 have it.
  - number: 99979
    title: The readiness probe that should follow a passed startup probe at once did not always come at once.
    component: kubelet
    since: 1.21.0
    needs: A container has a startup probe, and a readiness probe with a long period.
    unaided: {release: 1.21.0, specs: true, hunt: false}
    replay: readiness-waits-after-startup
  - number: 100198
    title: >-
      With ExecProbeTimeout turned off, the result of an exec probe that outlasted its timeout was thrown away, even
      if it was a failure.
    component: kubelet
    since: before 1.21
    fixedIn: [1.21.1, 1.22.0]
    needs: An exec probe outlives its timeout under dockershim, with ExecProbeTimeout off.
    outOfReach: true
    whyNot: It needs dockershim.
  - number: 100277
    title: A kubelet restart makes a ready pod unready for a while and runs its startup probe again.
    component: kubelet
    since: before 1.21
    fixedIn: [1.35.0]
    needs: The kubelet restarts while a container is ready.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A spec that runs before 1.35
    whyNot: "`kubelet/restart-keeps-status` checks it from 1.35 on. Before that, Kubernetes meant to behave so."
  - number: 101064
    title: >-
      A restarted container never got its startup probe, so its liveness probe could kill it again and again.
    component: kubelet
    since: 1.21.0
    fixedIn: [1.21.1, 1.22.0]
    needs: A container passes its startup probe and is then restarted.
    knownBefore: true
    unaided: {release: 1.21.0, specs: true, hunt: true}
    replay: startup-skipped-after-restart
  - number: 102683
    title: >-
      The mirroring controller copied the unready addresses of a hand-made Endpoints object into its EndpointSlice as
      ready.
    component: controller-manager
    since: before 1.21
    fixedIn: [1.21.2, 1.22.0]
    needs: A Service has no selector, and its Endpoints object has an unready address.
    unaided: {release: 1.21.0, specs: false, hunt: false}
    lacked: A Service with no selector
    replay: unready-mirrored-as-ready
  - number: 103245
    title: The API server accepted a probe's own terminationGracePeriodSeconds of zero or less.
    component: apiserver
    since: 1.21.0
    fixedIn: [1.22.0]
    needs: A probe's own grace period is zero or less, on 1.21.
    outOfReach: true
    whyNot: It needs a feature gate that is off by default.
  - number: 103857
    title: A UDP flow to a load balancer's address never reached the pod that replaced the Service's only pod.
    component: kube-proxy
    since: before 1.21
    fixedIn: [1.21.5, 1.22.1, 1.23.0]
    needs: A client keeps sending UDP to a load balancer's address while the only pod is replaced.
    outOfReach: true
    whyNot: It needs a load balancer, and a client outside the cluster.
  - number: 105215
    title: >-
      Probes went on during a graceful node shutdown, so a failing liveness probe could kill a pod that was already
      stopping.
    component: kubelet
    fixedIn: [1.23.0]
    needs: A node shuts down gracefully while a liveness probe fails.
    outOfReach: true
    whyNot: It needs a node that is set up for graceful shutdown.
  - number: 105650
    title: In IPVS mode, kube-proxy left stale UDP conntrack entries for a load balancer's ingress IP.
    component: kube-proxy
    fixedIn: [1.22.3]
    needs: kube-proxy is in IPVS mode, with a UDP load balancer.
    outOfReach: true
    whyNot: It needs IPVS and a load balancer.
  - number: 105657
    title: >-
      kube-proxy cleared a UDP Service's conntrack entries when an unready endpoint appeared, and not when it turned
      ready, so a flow could stay lost.
    component: kube-proxy
    since: 1.22.0
    fixedIn: [1.22.4, 1.23.0]
    needs: A UDP client keeps its port, and the Service's first endpoint is unready before it is ready.
    replay: udp-flow-stays-lost
  - number: 105780
    title: Readiness probes do not make a pod unready while a graceful node shutdown is stopping it.
    component: kubelet
    needs: A node shuts down gracefully while a readiness probe fails.
    outOfReach: true
    whyNot: It needs a node that is set up for graceful shutdown.
  - number: 105987
    title: A mirrored EndpointSlice stayed behind with its old addresses after its Service was given a selector.
    component: controller-manager
    since: before 1.21
    fixedIn: [1.21.7, 1.22.4, 1.23.0]
    needs: A Service that had hand-written endpoints gets a selector.
    unaided: {release: 1.21.0, specs: false, hunt: false}
    lacked: A Service with no selector
    replay: mirrored-slice-stays
  - number: 106030
    title: A Service that had endpoints, but no usable one, dropped connections instead of refusing them.
    component: kube-proxy
    since: 1.22.0
    fixedIn: [1.22.4, 1.23.0]
    needs: All endpoints of a Service are unusable.
    replay: dropped-and-not-refused
  - number: 106111
    title: The event for an exec probe that had timed out gave no reason for the failure.
    component: kubelet
    fixedIn: [1.23.0]
    needs: An exec probe outlives its timeout.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: A look at the event of a timeout
    replay: exec-timeout-unexplained
  - number: 106182
    title: Session affinity kept sending a client's new connections to a pod that had turned unready.
    component: kube-proxy
    since: 1.22.0
    fixedIn: [1.22.4, 1.23.0]
    needs: A client with session affinity has settled on a pod that turns unready.
    replay: affinity-outlasts-readiness
  - number: 106507
    title: >-
      With topology hints, kube-proxy kept to its own zone although every endpoint hinted for that zone was unready.
    component: kube-proxy
    fixedIn: [1.23.0]
    needs: Topology hints are on, and all endpoints of the client's zone are unready.
    outOfReach: true
    whyNot: It needs a feature gate that is off by default.
  - number: 106510
    title: The EndpointSlice controller counted unready endpoints when it shared out topology hints among zones.
    component: controller-manager
    fixedIn: [1.23.0]
    needs: Topology hints are on, and some pods are unready.
    outOfReach: true
    whyNot: It needs a feature gate that is off by default.
  - number: 107473
    title: Liveness probes still ran and failed after a pod's deletion, despite the fix for 52817.
    component: kubelet
    since: before 1.21
    needs: A pod with a liveness probe goes on running after its deletion.
    unaided: {release: 1.21.0, specs: true, hunt: false}
    replay: liveness-goes-on
  - number: 107927
    title: One pod whose Node object was missing stopped every update to its Service's EndpointSlices.
    component: controller-manager
    fixedIn: [1.24.3, 1.25.0]
    needs: A selected pod has an address, and names a node that does not exist.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: A node that is removed
    replay: missing-node-stops-slices
  - number: 108266
    title: >-
      A ReplicaSet counts a ready pod as available late or not at all, which can stall a Deployment's rollout.
    component: controller-manager
    fixedIn: [1.34.0]
    needs: Pods with minReadySeconds turn ready at different times, beside an unready one.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: minReadySeconds that run out by themselves
    replay: replicaset-never-available
  - number: 108537
    title: >-
      A running static pod is reported as initialising and unready for good, if its init container was removed before
      a kubelet restart.
    component: kubelet
    fixedIn: [1.36.0]
    needs: A static pod's finished init container is removed from the runtime, and the kubelet restarts.
    outOfReach: true
    whyNot: It needs crictl, which the built node image lacks.
  - number: 108594
    title: The kubelet reported a pod as Failed or Succeeded and as Ready in the same status.
    component: kubelet
    since: 1.22.0
    fixedIn: [1.22.11, 1.23.8, 1.24.2, 1.25.0]
    needs: The kubelet itself ends a ready pod that is slow to exit.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: A pod that the kubelet ends
    replay: failed-and-ready
  - number: 108779
    title: >-
      An EndpointSlice that a finalizer kept from being deleted stopped the controller from updating its Service.
    component: controller-manager
    fixedIn: [1.22.11, 1.23.8, 1.24.2, 1.25.0]
    needs: The controller deletes an EndpointSlice that has a finalizer.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: An EndpointSlice that someone else holds
    replay: held-slice-stops-slices
  - number: 108837
    title: A StatefulSet's count of ready pods went stale while the controller could not create its next pod.
    component: controller-manager
    fixedIn: [1.23.16, 1.24.10]
    needs: A StatefulSet's next pod cannot be created.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: A pod that cannot be created
    replay: statefulset-counts-stale
  - number: 109414
    title: The address of a pod that had ended for good stayed in its Service's Endpoints and EndpointSlices.
    component: controller-manager
    since: 1.22.0
    fixedIn: [1.22.11, 1.23.8, 1.24.2, 1.25.0]
    needs: The kubelet ends a pod, and the pod object remains.
    knownBefore: true
    unaided: {release: 1.22.4, specs: true, hunt: false}
    replay: ended-pod-stays-listed
  - number: 110309
    title: The kubelet stopped a pod's readiness probes as soon as the pod was deleted.
    component: kubelet
    since: 1.22.0
    fixedIn: [1.22.11, 1.23.8, 1.24.2, 1.25.0]
    needs: A pod with a readiness probe goes on running after its deletion.
    knownBefore: true
    unaided: {release: 1.22.4, specs: true, hunt: true}
    replay: readiness-stops-on-termination
  - number: 112010
    title: >-
      A DaemonSet's counts of ready and available pods went stale while the controller could not create one of its
      pods.
    component: controller-manager
    since: before 1.21
    fixedIn: [1.25.6, 1.26.1, 1.27.0]
    needs: A quota refuses one of a DaemonSet's pods.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: A pod that cannot be created
    replay: daemonset-counts-stale
  - number: 112837
    title: On Windows, kube-proxy left old rules behind at each change to a Service's endpoints.
    component: kube-proxy
    fixedIn: [1.24.7, 1.25.3, 1.26.0]
    needs: A Service's endpoints change.
    outOfReach: true
    whyNot: It needs a Windows node.
  - number: 114038
    title: On Windows, kube-proxy dropped open TCP connections when a Service's endpoints were scaled.
    component: kube-proxy
    fixedIn: [1.24.10, 1.25.6, 1.26.1, 1.27.0]
    needs: A Service with the Local policy gains or loses endpoints.
    outOfReach: true
    whyNot: It needs a Windows node.
  - number: 114451
    title: On Windows, kube-proxy had no load balancer rules for a Service whose endpoints were all terminating.
    component: kube-proxy
    fixedIn: [1.24.10, 1.25.6, 1.26.1, 1.27.0]
    needs: Every endpoint of a load-balanced Service is terminating.
    outOfReach: true
    whyNot: It needs a Windows node.
  - number: 115907
    title: When two pods of a Service had the same address, one overwrote the other in the EndpointSlice.
    component: controller-manager
    fixedIn: [1.26.3, 1.27.0]
    needs: One Service selects two pods with the same address.
    unaided: {release: 1.22.4, specs: false, hunt: false}
    lacked: Two pods with one address
    replay: shared-address-overwritten
  - number: 116026
    title: A probe whose result was Unknown had no log line or event of its own.
    component: kubelet
    fixedIn: [1.33.0]
    needs: A handler returns Unknown with no error.
    outOfReach: true
    whyNot: No pod is known that makes a handler do so.
  - number: 116965
    title: A pod that its kubelet is evicting stays ready, and in its Service, until its containers have ended.
    component: kubelet
    needs: A soft eviction or a node shutdown stops a pod that is slow to exit.
    outOfReach: true
    whyNot: It needs a node under pressure or shutting down, and no release has a fix.
  - number: 117153
    title: A startup probe that had already passed could be run once more.
    component: kubelet
    fixedIn: [1.32.0]
    needs: A startup probe passes, and takes longer than its period.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: An answer that outlasts the period
    replay: startup-probe-repeated
  - number: 117182
    title: The kubelet treated the names of an HTTP probe's headers as case-sensitive.
    component: kubelet
    since: before 1.21
    fixedIn: [1.24.14, 1.25.10, 1.26.5, 1.27.2, 1.28.0]
    needs: A probe sets a header such as Host in lower case.
    knownBefore: true
    unaided: {release: 1.21.0, specs: true, hunt: true}
    replay: header-names-case-sensitive
  - number: 118815
    title: >-
      An extra readiness probe did not move the periodic timer, so the next probe could follow it after less than a
      period.
    component: kubelet
    fixedIn: [1.32.0]
    needs: An unready container gets an extra readiness probe in the middle of a period.
    outOfReach: true
    whyNot: The container cannot tell an extra probe from a periodic one, and Kubernetes documents both.
  - number: 119234
    title: The rolling update of a StatefulSet with Parallel pod management ignores minReadySeconds.
    component: controller-manager
    fixedIn: [1.34.0]
    needs: A StatefulSet with parallel pod management and minReadySeconds is updated.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: An update of a StatefulSet
    replay: parallel-update-does-not-wait
  - number: 119352
    title: >-
      A StatefulSet counts a ready pod as available late, by up to a second minReadySeconds, which slows its rollouts.
    component: controller-manager
    since: 1.22.0
    fixedIn: [1.35.1, 1.36.0]
    needs: A pod of a StatefulSet with minReadySeconds turns ready soon after a sync.
    replay: statefulset-available-late
  - number: 120247
    title: >-
      After a node reboot, a pod's main containers were launched before its init containers had finished again.
    component: kubelet
    since: 1.28.0
    fixedIn: [1.28.2, 1.29.0]
    needs: A pod with init containers gets a new sandbox.
    replay: launched-beside-init
  - number: 121362
    title: kube-proxy in iptables mode could lose a change to a Service's endpoints until much later.
    component: kube-proxy
    since: 1.27.0
    fixedIn: [1.27.11, 1.28.7, 1.29.2, 1.30.0]
    needs: An endpoint changes in the middle of a partial sync of kube-proxy.
    outOfReach: true
    whyNot: It is a race of milliseconds that no known recipe forces.
  - number: 122902
    title: >-
      In a pod that does not always restart, a sidecar's status stuck at terminated, so the pod's readiness no longer
      followed it.
    component: apiserver
    since: 1.28.0
    fixedIn: [1.28.8, 1.29.3, 1.30.0]
    needs: A sidecar of a Never or OnFailure pod is reported as ended, and runs again.
    whyNot: >-
      `sidecar/liveness-restarts-it-alone` should fail on it, but every release that has it also has 132826, which
      fails the same spec. It has not been replayed.
  - number: 123232
    title: >-
      A DaemonSet's rolling update did not count old unready pods against maxUnavailable, so repeated bad updates
      could take down every pod.
    component: controller-manager
    since: 1.21.0
    fixedIn: [1.29.10, 1.30.6, 1.31.0]
    needs: A DaemonSet is updated again while the pod of its last update is unready.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A second update
    replay: second-update-takes-ready-pod
  - number: 124131
    title: The mirroring controller did not restore a mirrored EndpointSlice that someone had edited.
    component: controller-manager
    fixedIn: [1.31.0]
    needs: Someone edits the mirrored EndpointSlice of a Service with no selector.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A Service with no selector
    replay: mirrored-slice-not-restored
  - number: 124397
    title: A restarted kubelet could report its healthy node as NotReady for a short time.
    component: kubelet
    fixedIn: [1.31.0]
    needs: A restarted kubelet reports its node before it has checked the runtime.
    outOfReach: true
    whyNot: It is a race of milliseconds that no known recipe forces.
  - number: 125185
    title: A Job's count of ready pods still included pods that its controller had just deleted.
    component: controller-manager
    fixedIn: [1.31.0]
    needs: A Job's controller deletes a ready pod.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A Job that is suspended
    replay: job-counts-deleted-pod
  - number: 125354
    title: >-
      A Service lost its mirrored EndpointSlice if its Endpoints object was recreated while the controller manager was
      down.
    component: controller-manager
    fixedIn: [1.31.0]
    needs: An Endpoints object is made again while the controller manager is down.
    outOfReach: true
    whyNot: It needs the controller manager stopped, which all specs share.
  - number: 125467
    title: kube-proxy left a UDP flow on an endpoint that had stopped serving.
    component: kube-proxy
    since: 1.29.0
    fixedIn: [1.29.10, 1.30.6, 1.31.2, 1.32.0]
    needs: A UDP client keeps its port while its pod turns unready.
    knownBefore: true
    unaided: {release: 1.30.3, specs: true, hunt: false}
    replay: udp-flow-stays
  - number: 125638
    title: >-
      The legacy Endpoints object kept the wrong readiness for a pod whose readiness changed twice in quick
      succession.
    component: controller-manager
    fixedIn: [1.29.7, 1.30.3, 1.31.0]
    needs: A pod's readiness changes twice before the controller's cache shows its first write.
    outOfReach: true
    whyNot: It is a race of milliseconds that no known recipe forces.
  - number: 125880
    title: A sidecar got no SIGTERM if its pod was deleted before a later sidecar had been launched.
    component: kubelet
    fixedIn: [1.29.8, 1.30.4, 1.31.0]
    needs: A pod is deleted while one sidecar is starting and a later one has not run.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A check that a deleted pod gets SIGTERM while it initialises
    replay: sidecar-gets-no-sigterm
  - number: 126468
    title: >-
      A starting kube-proxy could leave a conntrack entry that swallowed a client's UDP traffic to a Service.
    component: kube-proxy
    fixedIn: [1.29.9, 1.30.5, 1.31.1, 1.32.0]
    needs: kube-proxy restarts among some 10,000 Services, while a UDP client keeps its port.
    outOfReach: true
    whyNot: It needs more Services than a kind cluster can take here.
  - number: 127370
    title: >-
      The Endpoints controller stopped updating an Endpoints object for good after a write that changed nothing.
    component: controller-manager
    since: 1.28.12
    fixedIn: [1.29.10, 1.30.6, 1.31.2, 1.32.0]
    needs: A Service has over 1,000 addresses.
    outOfReach: true
    whyNot: It needs more pods than a kind cluster can take here.
  - number: 127793
    title: After a node reboot, a pod with a sidecar stayed in the Running phase while it initialised again.
    component: kubelet
    fixedIn: [1.33.0]
    needs: A pod with a sidecar gets a new sandbox, and the sidecar is slow to start there.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A lost sandbox beside a sidecar
    replay: running-in-new-sandbox
  - number: 127958
    title: The Endpoints object left out a Service's target port if a sidecar declared that port's name.
    component: controller-manager
    fixedIn: [1.32.0]
    needs: A Service's target port is a name that only a sidecar declares.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A Service that names a sidecar's port
    replay: sidecar-port-not-in-endpoints
  - number: 128825
    title: A ready pod got no traffic through a Service that targeted a sidecar's port by name.
    component: controller-manager
    fixedIn: [1.33.0]
    needs: A Service's target port is a name that only a sidecar declares.
    unaided: {release: 1.30.3, specs: false, hunt: false}
    lacked: A Service that names a sidecar's port
    replay: sidecar-port-not-in-slices
  - number: 132456
    title: >-
      In nftables mode, kube-proxy refused or dropped traffic for a Service with no endpoints at a different chain
      priority than the standard filter one.
    component: kube-proxy
    fixedIn: [1.34.0]
    needs: kube-proxy is in nftables mode, and a Service has no endpoints.
    outOfReach: true
    whyNot: What users saw is not known.
  - number: 132826
    title: >-
      In a pod that never restarts, a restarted sidecar gets no startup probe, so the main container never starts.
    component: kubelet
    since: 1.29.0
    fixedIn: [1.33.6, 1.34.2, 1.35.0]
    needs: A sidecar of a Never pod is down when its startup probe falls due.
    knownBefore: true
    unaided: {release: 1.30.3, specs: true, hunt: true}
    replay: sidecar-startup-abandoned
  - number: 134631
    title: >-
      With container restart rules on, probing goes on for a container that has ended and will not be restarted.
    component: kubelet
    fixedIn: [1.35.0]
    needs: A container with a probe ends for good, with container restart rules on.
    outOfReach: true
    whyNot: It needs a feature gate that is off by default.
  - number: 135171
    title: On Windows, kube-proxy kept remote endpoints for pods that had gone.
    component: kube-proxy
    fixedIn: [1.32.10, 1.33.6, 1.34.2, 1.35.0]
    needs: Several Services select the pods of one Deployment.
    outOfReach: true
    whyNot: It needs a Windows node.
  - number: 135266
    title: >-
      When a terminating pod and a ready pod of one Service share an IP address, kube-proxy can keep the terminating
      endpoint and send the ready pod nothing.
    component: kube-proxy
    fixedIn: [1.36.0]
    needs: A Service lists one address twice, as terminating and as ready.
    replay: reused-address-gets-nothing
  - number: 135795
    title: A kubelet restart made an unready pod ready for a moment.
    component: kubelet
    fixedIn: [1.35.0]
    needs: The kubelet restarts while a container is unready.
    knownBefore: true
    unaided: {release: 1.30.3, specs: true, hunt: true}
    replay: ready-after-kubelet-restart
  - number: 136910
    title: >-
      After a kubelet restart, a main container that crashes is not restarted if a sidecar has a startup probe.
    component: kubelet
    since: 1.35.0
    fixedIn: [1.35.4, 1.36.0]
    needs: The kubelet restarts, and then a container crashes beside a sidecar with a startup probe.
    knownBefore: true
    replay: not-restarted-after-kubelet-restart
  - number: 137409
    title: >-
      A StatefulSet with Parallel pod management never replaces an old pod that is not ready, because that pod uses up
      maxUnavailable.
    component: controller-manager
    since: 1.35.0
    fixedIn: [1.35.4, 1.36.0, 1.37.0]
    needs: A StatefulSet with parallel pod management is updated while an old pod is unready.
    replay: unready-pod-never-updated
  - number: 137710
    title: >-
      In a new sandbox, the kubelet takes the pod as initialised too early and starts the main container without
      waiting for the later init containers.
    component: kubelet
    fixedIn: [1.37.0]
    needs: A sandbox is replaced while its main container is created but not started.
    outOfReach: true
    whyNot: It needs crictl, which the built node image lacks.
  - number: 138000
    title: >-
      On Windows, a stale remote endpoint sends traffic to the wrong node after a pod's IP address is reused on
      another node.
    component: kube-proxy
    fixedIn: [1.35.5, 1.36.1, 1.37.0]
    needs: A pod's address is used again on another node.
    outOfReach: true
    whyNot: It needs a Windows node.
  - number: 138698
    title: >-
      The node controller marks a healthy node unhealthy, and so its pods unready, when its own cache of leases is
      stale.
    component: controller-manager
    fixedIn: [1.37.0]
    needs: The controller's cache of leases lags by more than the node's grace period.
    outOfReach: true
    whyNot: One watch of the controller manager must stall while its other requests work.
  - number: 139628
    title: A UDP flow keeps going to a Service's last pod after that pod has stopped serving or is gone.
    component: kube-proxy
    since: 1.32.0
    fixedIn: [1.37.0]
    needs: A UDP client keeps its port while a Service's last pod turns unready.
    knownBefore: true
    replay: udp-flow-stays-on-last-pod
  - number: 140881
    title: Exec readiness probes stop running once a pod is terminating, so its Ready condition freezes.
    component: kubelet
    since: 1.35.0
    fixedIn: [1.37.0]
    needs: A pod with an exec readiness probe goes on running after its deletion.
    knownBefore: true
    replay: exec-readiness-stops-on-termination
  - number: 141155
    title: >-
      A restarted container inherits started, so its liveness and readiness probes run before its startup probe has
      passed.
    component: kubelet
    since: 1.35.0
    fixedIn: [1.38.0-alpha.1]
    needs: A container that had started is replaced.
    knownBefore: true
    replay: started-inherited
  - number: 141473
    title: >-
      After a kubelet restart, a container that was replaced while the API server was out of reach is reported ready
      before its own readiness probe has run.
    component: kubelet
    since: 1.35.0
    fixedIn: [1.38.0-alpha.1]
    needs: A container is replaced while the API server is out of reach, and then the kubelet restarts.
    replay: readiness-inherited
  - number: 141592
    title: >-
      A Service that is quickly deleted and made again, with its pods, can be left without up-to-date EndpointSlices.
    component: controller-manager
    fixedIn: [1.38.0-alpha.1]
    needs: A large Service and its pods are deleted and made again at once.
    outOfReach: true
    whyNot: It is a race of milliseconds that no known recipe forces.
  - number: 141766
    title: A sidecar's liveness probe goes on while its pod is terminating.
    component: kubelet
    since: 1.29.0
    needs: A pod whose sidecar has a liveness probe is deleted.
    knownBefore: true
    unaided: {release: 1.30.3, specs: true, hunt: false}
    replay: sidecar-liveness-goes-on
  - number: 142305
    title: A kubelet restart makes a pod that is still starting ready for good.
    component: kubelet
    since: 1.35.0
    needs: The kubelet restarts while a container has not passed its startup probe.
    knownBefore: true
    whyNot: >-
      `kubelet/restart-keeps-startup-gate` fails on it, but there is no control: no release has a fix, and a webhook
      cannot bring back the startup probes.
# These were read and left out: they are unconfirmed, or neither a probe nor readiness has a part in them.
leftOut: [
  96876, 99397, 102821, 105358, 106497, 108196, 110365, 113250, 113833, 114155, 115817, 116879, 118823, 124648,
  125370, 126440, 126650, 127429, 129907, 129982, 139236, 141371
]
