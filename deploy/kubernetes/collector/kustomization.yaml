apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flamekeep-collector
resources: [namespace.yaml, daemonset.yaml]
labels:
  - pairs: { app.kubernetes.io/name: flamekeep-collector }
    includeSelectors: true
