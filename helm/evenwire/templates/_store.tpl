{{/* The claim that the chart makes for a trial's content, if it makes one. */}}
{{- define "evenwire.ownClaim" -}}
{{ if not (or .Values.store.url .Values.store.existingClaim) }}{{ include "evenwire.name" . }}-content{{ end }}
{{- end }}

{{/* The claim that holds the content. There is none with a bucket. */}}
{{- define "evenwire.claim" -}}
{{ .Values.store.existingClaim | default (include "evenwire.ownClaim" .) }}
{{- end }}

{{/* These are not named AWS_, so that the repoint hook neither inherits them nor clashes with them. */}}
{{- define "evenwire.storeSettings" -}}
{{- with .Values.store -}}
- {name: EVENWIRE_STORE_URL, value: {{ .url | default "file:///var/lib/evenwire/content" | quote }}}
{{- with .endpoint }}
- {name: EVENWIRE_STORE_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- with .region }}
- {name: EVENWIRE_STORE_REGION, value: {{ quote . }}}
{{- end }}
{{- with $secret := .existingSecret }}
{{- range list "ACCESS_KEY_ID" "SECRET_ACCESS_KEY" }}
- name: EVENWIRE_STORE_{{ . }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: AWS_{{ . }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Only one node can mount a trial's volume, so each pod that does joins the others there. */}}
{{- define "evenwire.besideTheClaim" -}}
affinity:
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- include "evenwire.releaseSelector" . | nindent 12 }}
            evenwire.internal/claim: {{ include "evenwire.ownClaim" . }}
{{- end }}
