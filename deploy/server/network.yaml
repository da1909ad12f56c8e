# Plain HTTP: put an ingress that does TLS in front of it.
apiVersion: v1
kind: Service
metadata: {name: prestage}
spec:
  ports:
    - {name: http, port: 7433, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: prestage}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: prestage}}
  ingress:
    - ports: [{port: http}]
    - ports: [{port: peers}]
      from: [{podSelector: {matchLabels: {app.kubernetes.io/name: prestage}}}]
