apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: prestage-sandboxes
resources: [../../examples/kubernetes, namespace.yaml]
