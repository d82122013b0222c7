{{- /* A Service for readers, less its ports. Takes (list $ NAME ANNOTATIONS). */}}
{{- define "evenwire.readersService" -}}
{{- $ := first . -}}
{{- $service := $.Values.gateway.service -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "evenwire.metadata" (initial .) | nindent 2 }}
  {{- with last . }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  # Limits are by address, and any other policy would give all readers a node's.
  externalTrafficPolicy: Local
  {{- end }}
  {{- if $service.ipv6 }}
  ipFamilyPolicy: PreferDualStack
  {{- end }}
  selector:
    {{- include "evenwire.selector" (list $ "gateway") | nindent 4 }}
{{- end }}
{{- with .Values.gateway }}
{{- if .enabled }}
{{ include "evenwire.readersService" (list $ "gateway" .service.annotations) }}
  ports:
    - {name: https, port: {{ regexFind ":[0-9]+$" .url | trimPrefix ":" | default 443 }}, targetPort: https}
    - {name: http, port: 80, targetPort: http}
{{- if .endpoint }}
---
# Not every balancer takes TCP and UDP in one Service.
{{ include "evenwire.readersService" (list $ "gateway-udp" .service.udpAnnotations) }}
  ports:
    - {name: cells, port: {{ regexFind "[0-9]+$" .endpoint }}, targetPort: cells, protocol: UDP}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "evenwire.metadata" (list $ "gateway-admin") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "evenwire.selector" (list $ "gateway") | nindent 4 }}
  ports:
    - {name: admin, port: 8471, targetPort: admin}
{{- end }}
{{- end }}
