{{- define "evenwire.planeSelector" -}}
matchLabels:
  {{- include "evenwire.releaseSelector" . | nindent 2 }}
matchExpressions:
  - {key: app.kubernetes.io/component, operator: In, values: [api, worker, migrate, toolbox]}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- $bundled := dict }}
{{- range $server, $port := dict "postgresql" 5432 "redis" 6379 }}
{{- if not (get $.Values $server).existingSecret }}
{{- $_ := set $bundled $server $port }}
{{- end }}
{{- end }}
# Refuses every connection to the control plane's pods. A second policy opens the API's port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "evenwire.metadata" (list . "control-plane") | nindent 2 }}
spec:
  podSelector:
    {{- include "evenwire.planeSelector" . | nindent 4 }}
  {{- if .Values.networkPolicy.egress }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $server, $port := $bundled }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      to:
        - podSelector:
            matchLabels:
              {{- include "evenwire.selector" (list $ $server) | nindent 14 }}
    {{- end }}
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
  {{- else }}
  policyTypes: [Ingress]
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "evenwire.metadata" (list . "api") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "evenwire.selector" (list . "api") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8470, protocol: TCP}]
      {{- with .Values.networkPolicy.apiFrom }}
      from:
        {{- range . }}
        - {{ toJson . }}
        {{- end }}
        {{- if $.Values.gateway.enabled }}
        - podSelector:
            matchLabels:
              {{- include "evenwire.selector" (list $ "gateway") | nindent 14 }}
        {{- end }}
      {{- end }}
{{- if .Values.gateway.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "evenwire.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "evenwire.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443, protocol: TCP}, {port: 8080, protocol: TCP}, {port: 4790, protocol: UDP}]
    - ports: [{port: 8471, protocol: TCP}]
      {{- with .Values.networkPolicy.apiFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- range $server, $port := $bundled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "evenwire.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "evenwire.selector" (list $ $server) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ $port }}, protocol: TCP}]
      from:
        - podSelector:
            {{- include "evenwire.planeSelector" $ | nindent 12 }}
{{- end }}
{{- end }}
