{{/*
`drainstop install` renders these templates too, and knows only the functions in
internal/install/functions.go.

Names are fixed: injected pods know the controller by name, and a cluster has one.
*/}}

{{- define "drainstop.selector" -}}
app.kubernetes.io/name: drainstop
app.kubernetes.io/component: controller
{{- end }}

{{- define "drainstop.clusterMetadata" -}}
name: drainstop
labels:
  {{- include "drainstop.selector" . | nindent 2 }}
{{- end }}

{{- define "drainstop.metadata" -}}
{{ include "drainstop.clusterMetadata" . }}
namespace: {{ quote .Release.Namespace }}
{{- end }}

{{/* What all webhooks share. The controller fills in caBundle. */}}
{{- define "drainstop.webhook" -}}
admissionReviewVersions: [v1]
failurePolicy: Ignore
clientConfig:
  service:
    name: drainstop
    namespace: {{ quote .Release.Namespace }}
    port: 443
{{- end }}

{{- define "drainstop.injectWebhook" -}}
{{ include "drainstop.webhook" . }}
{{- if .Retry }}
    path: /inject/retry
timeoutSeconds: 1
matchConditions:
  - name: no-agent
    expression: "!has(object.metadata.annotations) || !('drainstop.dev/injected' in object.metadata.annotations)"
{{- else }}
    path: /inject
timeoutSeconds: {{ .Values.injectTimeoutSeconds }}
{{- end }}
sideEffects: NoneOnDryRun
reinvocationPolicy: IfNeeded
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
    scope: Namespaced
{{ include "drainstop.namespaceSelector" . }}
{{- end }}

{{- define "drainstop.namespaceSelector" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, {{ quote .Release.Namespace }}]
{{- end }}
