{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "evenwire.metadata" (list . "api") | nindent 2 }}
spec:
  maxUnavailable: 1
  # With the database down no pod is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "evenwire.selector" (list . "api") | nindent 6 }}
{{- end }}
