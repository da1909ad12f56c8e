apiVersion: v1
kind: Namespace
metadata:
  name: prestage-sandboxes
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: prestage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: prestage-sandboxes}
subjects:
  - {kind: ServiceAccount, name: prestage, namespace: prestage}
