{{- if .Values.podDisruptionBudget.enabled }}
{{- range $component := ternary (list "api" "gateway") (list "api") .Values.gateway.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "evenwire.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  # With the database down no API pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "evenwire.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
