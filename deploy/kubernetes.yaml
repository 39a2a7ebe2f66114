# The warehouse job. Set the image and the brokers, and first create its secret:
#   kubectl create secret generic warehouse --from-literal=MYSQL_URL=mysql://millrace:...@db/millrace
# Reach the status page with: kubectl port-forward deployment/warehouse 9464
apiVersion: apps/v1
kind: Deployment
metadata:
  name: warehouse
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: warehouse }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: warehouse }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      # A graceful stop takes at most 20 s.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: warehouse }
      containers:
        - name: warehouse
          image: millrace-warehouse:0.1.0
          env:
            - { name: KAFKA_BROKERS, value: "kafka:9092" }
            - { name: WAREHOUSE_IDLE, value: 5m }
            - { name: WAREHOUSE_MAX_WAIT, value: 30m }
          envFrom:
            - secretRef: { name: warehouse }
          ports:
            - { name: http, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 768Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: warehouse
spec:
  clusterIP: None
  # An instance that is not ready must still be scraped.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: warehouse }
  ports:
    - { name: http, port: 9464 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: warehouse
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: warehouse }
