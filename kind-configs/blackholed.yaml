# A cluster with a worker whose kubelet cannot reach its pods. A kind config cannot express the
# packet loss: probe-conformance applies it to every node with this label once the cluster is up.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
  - role: worker
    labels:
      probe-conformance.invalid/role: blackholed
    kubeadmConfigPatches:
      - |
        kind: JoinConfiguration
        nodeRegistration:
          taints:
            - key: probe-conformance.invalid/role
              value: blackholed
              effect: NoSchedule
