apiVersion: v1
kind: Namespace
metadata:
  name: prestage
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# It has no rights in its own namespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: prestage}
---
# Each server has a volume, since images and snapshots are layers in its state folder.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: prestage}
spec:
  replicas: 2
  serviceName: prestage
  podManagementPolicy: Parallel
  template:
    spec:
      serviceAccountName: prestage
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7433
        runAsGroup: 7433
        fsGroup: 7433
        # Otherwise each start would change the modes of the files in every layer.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app.kubernetes.io/name: prestage}}}
      containers:
        - name: server
          image: prestage
          envFrom:
            - configMapRef: {name: settings}
          env:
            - {name: PRESTAGE_BACKEND, value: kubernetes}
            - {name: PRESTAGE_KUBERNETES_NAMESPACE, value: prestage-sandboxes}
            - {name: PRESTAGE_KEY_FILE, value: /run/prestage/store.key}
            - {name: DOCKER_CONFIG, value: /run/prestage}
            - name: PRESTAGE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: prestage, key: database-url}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: PRESTAGE_PEER_ADDRESS, value: "$(POD_IP):7434"}
          ports:
            - {name: http, containerPort: 7433}
            - {name: peers, containerPort: 7434}
          # Not /readyz: while the database is away, a server should keep its clients, whose requests wait for it.
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/prestage}
            - {name: secret, mountPath: /run/prestage, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: secret, secret: {secretName: prestage, defaultMode: 0440}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: prestage}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/name: prestage}}
