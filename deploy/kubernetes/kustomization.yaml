# docs/guides/kubernetes.md says how to make the two secrets. Then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server, collector]
# No images are published: build them with deploy/Dockerfile, and name yours here.
images:
  - { name: flamekeep, newName: registry.example.com/flamekeep, newTag: 0.2.0 }
  - { name: flamekeep-collector, newName: registry.example.com/flamekeep-collector, newTag: 0.2.0 }
