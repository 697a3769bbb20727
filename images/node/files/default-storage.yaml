# kind applies this file to every cluster. No spec claims a volume, so nothing provisions one.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
provisioner: kubernetes.io/no-provisioner
