apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "drainstop.clusterMetadata" . | nindent 2 }}
webhooks:
  # The API server never calls a failed webhook again, and for a moment after a replica
  # crashes it still picks that replica half the time. So each of the two webhooks is
  # followed by copies, which see a pod only while it has no agent.
  {{- range $retry := list "" "retry-1." "retry-2." "retry-3." "retry-4." }}
  {{- $scope := dict "Release" $.Release "Values" $.Values "Retry" $retry }}
  # Pods in a labelled namespace, unless they opt out.
  - name: {{ $retry }}namespace.inject.drainstop.dev
    {{- include "drainstop.injectWebhook" $scope | nindent 4 }}
        - {key: drainstop.dev/enabled, operator: In, values: ["true"]}
    objectSelector:
      matchExpressions:
        - {key: drainstop.dev/enabled, operator: NotIn, values: ["false"]}
  # Labelled pods in any other namespace.
  - name: {{ $retry }}pod.inject.drainstop.dev
    {{- include "drainstop.injectWebhook" $scope | nindent 4 }}
        - {key: drainstop.dev/enabled, operator: NotIn, values: ["true"]}
    objectSelector:
      matchExpressions:
        - {key: drainstop.dev/enabled, operator: In, values: ["true"]}
  {{- end }}
  {{- if .Values.holds }}
  # Labelled Services, and their endpoints, which inherit the label.
  - name: endpoints.hold.drainstop.dev
    {{- include "drainstop.webhook" . | nindent 4 }}
        path: /hold
    sideEffects: None
    # All Services share the few workers of the endpoint controllers.
    timeoutSeconds: 1
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [services, endpoints]
        scope: Namespaced
      - apiGroups: [discovery.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [endpointslices]
        scope: Namespaced
    {{- include "drainstop.namespaceSelector" . | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: drainstop.dev/hold, operator: Exists}
  {{- end }}
