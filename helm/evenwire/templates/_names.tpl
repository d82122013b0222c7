{{/* What the name of every object begins with. */}}
{{- define "evenwire.name" -}}
{{ .Release.Name }}{{ if not (contains "evenwire" .Release.Name) }}-evenwire{{ end }}
{{- end }}

{{- define "evenwire.keysSecret" -}}
{{ .Values.encryptionKeys.existingSecret | default (printf "%s-encryption-keys" (include "evenwire.name" .)) }}
{{- end }}

{{- define "evenwire.scheme" -}}
{{ if .Values.api.tlsSecret }}https{{ else }}http{{ end }}
{{- end }}

{{/* The labels that all of the release's pods have. */}}
{{- define "evenwire.releaseSelector" -}}
app.kubernetes.io/name: evenwire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This and the next take (list $ COMPONENT). */}}
{{- define "evenwire.selector" -}}
{{ include "evenwire.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "evenwire.labels" -}}
{{- $ := first . -}}
{{ include "evenwire.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{/* The metadata of a component's own object. */}}
{{- define "evenwire.metadata" -}}
{{- $ := first . -}}
name: {{ include "evenwire.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "evenwire.labels" . | nindent 2 }}
{{- end }}
