apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "evenwire.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "evenwire.labels" (list . "control-plane") | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
