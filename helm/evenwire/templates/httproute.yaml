{{- if .Values.httpRoute.enabled }}
{{- $route := .Values.httpRoute }}
{{- $service := printf "%s-api" (include "evenwire.name" .) }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "evenwire.metadata" (list . "api") | nindent 2 }}
  {{- with $route.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  parentRefs: {{ toJson $route.parentRefs }}
  hostnames: [{{ quote $route.host }}]
  rules:
    # /metrics and the probes need no token, so they are not published.
    - matches:
        - path: {type: PathPrefix, value: /v1}
        - path: {type: PathPrefix, value: /console}
        - path: {type: Exact, value: /openapi.json}
      # Zero turns the timeout off. It covers a whole request, and a host's stream never ends.
      timeouts: {request: 0s}
      backendRefs:
        - {name: {{ $service }}, port: {{ .Values.service.port }}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  {{- include "evenwire.metadata" (list . "api") | nindent 2 }}
spec:
  targetRefs:
    - {group: "", kind: Service, name: {{ $service }}}
  validation:
    hostname: {{ $route.backendHost | default (include "evenwire.apiHost" .) | quote }}
    {{- with $route.backendCaConfigMap | default (include "evenwire.ownTlsSecret" .) }}
    caCertificateRefs:
      - {group: "", kind: ConfigMap, name: {{ quote . }}}
    {{- else }}
    wellKnownCACertificates: System
    {{- end }}
{{- end }}
