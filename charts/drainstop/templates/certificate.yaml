# The controller, or cert-manager, fills this in. It comes with the chart so that the
# controller needs no right to create Secrets, and so that uninstalling removes it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "drainstop.metadata" . | nindent 2 }}
type: Opaque
{{- if .Values.certManager.enabled }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "drainstop.metadata" . | nindent 2 }}
spec:
  secretName: drainstop
  dnsNames:
    - drainstop.{{ .Release.Namespace }}.svc
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef:
    {{- $_ := required "certManager.enabled needs an issuer; set certManager.issuerRef.name" .Values.certManager.issuerRef.name }}
    {{- toYaml .Values.certManager.issuerRef | nindent 4 }}
{{- end }}
