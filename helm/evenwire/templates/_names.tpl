{{/* What the name of every object begins with. */}}
{{- define "evenwire.name" -}}
{{ .Release.Name }}{{ if not (contains "evenwire" .Release.Name) }}-evenwire{{ end }}
{{- end }}

{{- define "evenwire.keysSecret" -}}
{{ .Values.encryptionKeys.existingSecret | default (printf "%s-encryption-keys" (include "evenwire.name" .)) }}
{{- end }}

{{/* The Secret with the pods' certificate. Behind an HTTPRoute or an Ingress they always have one. */}}
{{- define "evenwire.tlsSecret" -}}
{{ .Values.api.tlsSecret | default (include "evenwire.ownTlsSecret" .) }}
{{- end }}

{{/* The certificate's Secret, if the chart has to make it. The ConfigMap of its CA has the same name. */}}
{{- define "evenwire.ownTlsSecret" -}}
{{ if and (or .Values.httpRoute.enabled .Values.ingress.enabled) (not .Values.api.tlsSecret) }}{{ include "evenwire.name" . }}-api-tls{{ end }}
{{- end }}

{{/* The name in the certificate that the chart makes. */}}
{{- define "evenwire.apiHost" -}}
{{ include "evenwire.name" . }}-api.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "evenwire.scheme" -}}
{{ if include "evenwire.tlsSecret" . }}https{{ else }}http{{ end }}
{{- end }}

{{/* The labels that all of the release's pods have. */}}
{{- define "evenwire.releaseSelector" -}}
app.kubernetes.io/name: evenwire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels that select a component's pods. Takes (list $ COMPONENT). */}}
{{- define "evenwire.selector" -}}
{{ include "evenwire.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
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
