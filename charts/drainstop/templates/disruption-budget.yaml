apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "drainstop.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "drainstop.selector" . | nindent 6 }}
