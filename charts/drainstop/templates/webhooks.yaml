apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "drainstop.clusterMetadata" . | nindent 2 }}
webhooks:
  # Pods in a labelled namespace, unless they opt out.
  - name: namespace.inject.drainstop.dev
    {{- include "drainstop.injectWebhook" . | nindent 4 }}
        - {key: drainstop.dev/enabled, operator: In, values: ["true"]}
    objectSelector:
      matchExpressions:
        - {key: drainstop.dev/enabled, operator: NotIn, values: ["false"]}
  # Labelled pods in any other namespace.
  - name: pod.inject.drainstop.dev
    {{- include "drainstop.injectWebhook" . | nindent 4 }}
        - {key: drainstop.dev/enabled, operator: NotIn, values: ["true"]}
    objectSelector:
      matchExpressions:
        - {key: drainstop.dev/enabled, operator: In, values: ["true"]}
