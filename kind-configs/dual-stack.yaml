# The tainted topology, with an IPv4 and an IPv6 address for every pod.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  ipFamily: dual
nodes:
  - role: control-plane
  - role: worker
  - role: worker
  - role: worker
    labels:
      probe-conformance.invalid/role: tainted
    kubeadmConfigPatches:
      - |
        kind: JoinConfiguration
        nodeRegistration:
          taints:
            - key: probe-conformance.invalid/role
              value: tainted
              effect: NoSchedule
  - role: worker
    labels:
      probe-conformance.invalid/role: tainted
    kubeadmConfigPatches:
      - |
        kind: JoinConfiguration
        nodeRegistration:
          taints:
            - key: probe-conformance.invalid/role
              value: tainted
              effect: NoSchedule
