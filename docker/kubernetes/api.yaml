apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  selector:
    matchLabels: {app: unshade-api}
  template:
    metadata:
      labels: {app: unshade-api}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set UNSHADE_* variables of their own
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: api
          image: unshade-api
          envFrom:
            - configMapRef: {name: unshade}
            - secretRef: {name: unshade}
          env:
            - {name: UNSHADE_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379/0"}
          ports:
            - containerPort: 8000
          # Not /readyz: with no worker alive, the API must go on taking jobs and serving results.
          readinessProbe:
            httpGet: {path: /livez, port: 8000}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /livez, port: 8000}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:  # until the Service has stopped sending requests here
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: unshade-api}
  ports:
    - {port: 80, targetPort: 8000}
