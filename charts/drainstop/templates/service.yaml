apiVersion: v1
kind: Service
metadata:
  {{- include "drainstop.metadata" . | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "drainstop.selector" . | nindent 4 }}
  ports:
    - {name: webhooks, port: 443, targetPort: webhooks}
    - {name: agents, port: 8443, targetPort: agents}
    - {name: metrics, port: 8080, targetPort: metrics}
