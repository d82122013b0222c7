{{- with .Values.repointHook.script }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "evenwire.metadata" (list $ "hooks") | nindent 2 }}
data:
  repoint: {{ toJson . }}
{{- end }}
