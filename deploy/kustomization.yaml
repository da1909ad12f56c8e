# Two servers in the namespace `prestage`, with their sandboxes in `prestage-sandboxes`. See docs/scale.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server, sandboxes]
images:
  - name: prestage
    newName: registry.example.com/prestage
    newTag: 0.1.0
configMapGenerator:
  - name: settings
    namespace: prestage
    literals:
      - PRESTAGE_PUBLIC_URL=https://prestage.example.com,http://prestage.prestage.svc:7433
      - PRESTAGE_KUBERNETES_REGISTRY=registry.example.com/sandboxes
