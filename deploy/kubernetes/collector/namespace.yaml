# Apart from the server's, since only the collector needs what Pod Security calls privileged.
apiVersion: v1
kind: Namespace
metadata:
  name: flamekeep-collector
  labels:
    pod-security.kubernetes.io/enforce: privileged
