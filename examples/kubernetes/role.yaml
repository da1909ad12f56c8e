# All that the Kubernetes backend needs, in the namespace of its sandboxes. The tests run with nothing more.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: prestage-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, patch, watch]
  # An exec over WebSocket is a GET, for which Kubernetes 1.35 and later also ask for `create`.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete, get, list, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
