apiVersion: apps/v1
kind: Deployment
metadata:
  name: http
spec:
  replicas: 2
  selector:
    matchLabels:
      app: http
  template:
    metadata:
      labels:
        app: http
        drainstop.dev/enabled: "true"
      annotations:
        drainstop.dev/notify: http://127.0.0.1:8099/notify
        drainstop.dev/all-clear: http://127.0.0.1:8099/all-clear
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
      containers:
        - name: app
          image: ko://github.com/drainstop/drainstop/examples/http
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: http
spec:
  selector:
    app: http
  ports:
    - name: http
      port: 80
      targetPort: http
