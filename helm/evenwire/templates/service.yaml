{{- $api := list . "api" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "evenwire.metadata" $api | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if .Values.api.ipv6 }}
  ipFamilyPolicy: PreferDualStack
  {{- end }}
  selector:
    {{- include "evenwire.selector" $api | nindent 4 }}
  ports:
    - name: api
      port: {{ .Values.service.port }}
      targetPort: api
      appProtocol: {{ include "evenwire.scheme" . }}
