# The default cluster. Specs share two workers; the tainted one is held by one spec at a time.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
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
