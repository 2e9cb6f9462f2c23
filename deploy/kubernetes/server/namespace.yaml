apiVersion: v1
kind: Namespace
metadata:
  name: flamekeep
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
