apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: prestage
resources: [servers.yaml, network.yaml]
labels:
  - pairs: {app.kubernetes.io/name: prestage}
    includeSelectors: true
