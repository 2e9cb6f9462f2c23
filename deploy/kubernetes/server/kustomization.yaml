apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flamekeep
resources: [namespace.yaml, deployment.yaml, service.yaml]
labels:
  - pairs: { app.kubernetes.io/name: flamekeep }
    includeSelectors: true
