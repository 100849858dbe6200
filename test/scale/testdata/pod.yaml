# A pod as a ReplicaSet asks for it, and the status that a kubelet would give it.
metadata:
  generateName: model-7d9c6b5f48-
  labels:
    app.kubernetes.io/name: model
    app.kubernetes.io/instance: model-production
    app.kubernetes.io/version: 4.18.2
    app.kubernetes.io/component: server
    app.kubernetes.io/part-of: storefront
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: service-2.7.1
    pod-template-hash: 7d9c6b5f48
  annotations:
    drainstop.dev/timeout: 10m
    checksum/config: 9f2c4e1ab07d35c86e4f1b2a9d0c7e53f8a6b4d21c0e9f7a5b3d1e8c6a4f2b09
    prometheus.io/scrape: "true"
    prometheus.io/port: "9090"
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
  volumes:
    - {name: config, configMap: {name: settings}}
    - {name: logs, emptyDir: {}}
  containers:
    - name: app
      image: registry.example.com/storefront/server:4.18.2
      args: [serve, --config=/etc/app/settings.yaml]
      ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
        - {name: DATABASE_HOST, value: primary.database.svc.cluster.local}
        - {name: DATABASE_POOL, value: "20"}
        - {name: CACHE_URL, value: "redis://cache.storefront.svc.cluster.local:6379/0"}
        - {name: QUEUE_URL, value: "amqp://queue.storefront.svc.cluster.local:5672"}
        - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.telemetry.svc:4317"}
        - {name: OTEL_RESOURCE_ATTRIBUTES, value: "deployment.environment=production"}
        - {name: LOG_LEVEL, value: info}
      resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 512Mi}}
      readinessProbe: {httpGet: {path: /ready, port: http}}
      livenessProbe: {httpGet: {path: /live, port: http}}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumeMounts: [{name: config, mountPath: /etc/app}, {name: logs, mountPath: /var/log/app}]
    - name: logs
      image: registry.example.com/platform/shipper:1.9.0
      env: [{name: SINK, value: "logs.telemetry.svc:24224"}]
      resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}
      volumeMounts: [{name: logs, mountPath: /logs, readOnly: true}]
status:
  phase: Running
  qosClass: Burstable
  hostIP: 10.1.0.0
  podIP: 10.2.0.0
  startTime: &then "2024-01-01T00:00:00Z"
  conditions:
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *then}
    - {type: Initialized, status: "True", lastTransitionTime: *then}
    - {type: Ready, status: "True", lastTransitionTime: *then}
    - {type: ContainersReady, status: "True", lastTransitionTime: *then}
    - {type: PodScheduled, status: "True", lastTransitionTime: *then}
  initContainerStatuses:
    - name: drainstop-install
      ready: true
      image: drainstop.local/drainstop:dev
      imageID: &image registry.example.com/storefront/server@sha256:5b3d1e8c6a4f2b099f2c4e1ab07d35c86e4f1b2a9d0c7e53f8a6b4d21c0e9f7a
      containerID: &id containerd://c86e4f1b2a9d0c7e53f8a6b4d21c0e9f7a5b3d1e8c6a4f2b099f2c4e1ab07d35
      state: {terminated: {exitCode: 0, reason: Completed, startedAt: *then, finishedAt: *then, containerID: *id}}
  containerStatuses:
    - {name: app, ready: true, started: true, image: *image, imageID: *image, containerID: *id, state: {running: {startedAt: *then}}}
    - {name: logs, ready: true, started: true, image: *image, imageID: *image, containerID: *id, state: {running: {startedAt: *then}}}
