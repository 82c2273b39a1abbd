apiVersion: v1
kind: Service
metadata:
  name: bridge
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # The status page and the metrics matter most when it is not ready.
  selector: {app: bridge}
  ports:
    - {name: status, port: 8710}
---
# One replica: a second would find the database's lock taken, and exit.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bridge
spec:
  replicas: 1
  serviceName: bridge
  podManagementPolicy: Parallel  # Else a pod that is not ready holds up the change that would fix it.
  selector:
    matchLabels: {app: bridge}
  template:
    metadata:
      labels: {app: bridge}
    spec:
      serviceAccountName: bridge
      terminationGracePeriodSeconds: 90
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bridge
          image: sidekicks-bridge
          env:
            - {name: HOME, value: /tmp}  # For kubectl's cache.
          envFrom:
            - secretRef: {name: secrets}
          ports:
            - {name: status, containerPort: 8710}
          # A migration or a restore may take a while.
          startupProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 5
            failureThreshold: 720
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: status}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sidekicks, readOnly: true}
            - {name: state, mountPath: /var/lib/sidekicks}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: config}}
        - {name: tmp, emptyDir: {}}
  # Also with PostgreSQL, it holds the Matrix keys and the seals.
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
