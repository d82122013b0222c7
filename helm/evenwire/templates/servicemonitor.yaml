{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "evenwire.metadata" (list . "api") | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- mergeOverwrite $metadata (pick .Values.serviceMonitor "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "evenwire.selector" (list . "api") | nindent 6 }}
  endpoints:
    - port: api
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ include "evenwire.scheme" . }}
      {{- if include "evenwire.tlsSecret" . }}
      # Pods are scraped by address, which no certificate names. A scrape carries no secret.
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
{{- if .Values.gateway.enabled }}
{{- $metadata := include "evenwire.metadata" (list . "gateway") | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- mergeOverwrite $metadata (pick .Values.serviceMonitor "labels") | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "evenwire.selector" (list . "gateway-admin") | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- end }}
