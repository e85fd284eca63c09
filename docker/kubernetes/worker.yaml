apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # an upgrade must not wait for a spare GPU
  selector:
    matchLabels: {app: unshade-worker}
  template:
    metadata:
      labels: {app: unshade-worker}
    spec:
      terminationGracePeriodSeconds: 330  # above the longest job
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set UNSHADE_* variables of their own
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: unshade-worker-cuda
          envFrom:
            - configMapRef: {name: unshade}
            - secretRef: {name: unshade}
          env:
            - {name: UNSHADE_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
          startupProbe:
            exec: &heartbeat
              command: [sh, -c, find /tmp/heartbeat -mmin -1 | grep -q .]
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            exec: *heartbeat
          resources:
            limits: {nvidia.com/gpu: 1, cpu: 4, memory: 12Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
