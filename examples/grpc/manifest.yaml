apiVersion: apps/v1
kind: Deployment
metadata:
  name: grpc
spec:
  replicas: 2
  selector:
    matchLabels:
      app: grpc
  template:
    metadata:
      labels:
        app: grpc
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
          image: ko://github.com/drainstop/drainstop/examples/grpc
          ports:
            - name: grpc
              containerPort: 8080
          readinessProbe:
            grpc: {port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: grpc
spec:
  selector:
    app: grpc
  ports:
    - name: grpc
      port: 80
      targetPort: grpc
