# The tainted topology, with kube-proxy in nftables mode. It needs Kubernetes 1.31 or newer.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  kubeProxyMode: nftables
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
