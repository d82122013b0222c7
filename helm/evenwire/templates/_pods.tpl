{{/* A pod's labels. Takes (list $ COMPONENT). */}}
{{- define "evenwire.podLabels" -}}
{{ merge (include "evenwire.selector" . | fromYaml) (first .).Values.podLabels | toYaml }}
{{- end }}

{{- define "evenwire.podMetadata" -}}
labels:
  {{- include "evenwire.podLabels" . | nindent 2 }}
  {{- if has (last .) (list "api" "worker" "toolbox") }}
  {{- with include "evenwire.ownClaim" (first .) }}
  evenwire.internal/claim: {{ . }}
  {{- end }}
  {{- end }}
{{- with (first .).Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A workload's selector, and its pod template up to the spec. Takes (list $ COMPONENT). */}}
{{- define "evenwire.selectedTemplate" -}}
selector:
  matchLabels:
    {{- include "evenwire.selector" . | nindent 4 }}
template:
  metadata:
    {{- include "evenwire.podMetadata" . | nindent 4 }}
{{- end }}

{{/* What every pod's spec has. Takes (list $ IDS), where IDS holds the user and the groups. */}}
{{- define "evenwire.pod" -}}
{{- $values := (first .).Values -}}
{{/* A Service named evenwire would otherwise put EVENWIRE_ variables among the settings. */ -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- range $field, $id := last . }}
  {{- if $id }}
  {{ $field }}: {{ int64 $id }}
  {{- end }}
  {{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "evenwire.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "evenwire.image" -}}
{{- with .Values.image -}}
image: "{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{ include "evenwire.confined" . }}
{{- end }}

{{/* The spec of a pod that uses the database, less its containers. Takes (list $ VOLUMES). */}}
{{- define "evenwire.planePod" -}}
{{- $ := first . -}}
{{ include "evenwire.pod" (list $ $.Values.podSecurityContext) }}
serviceAccountName: {{ include "evenwire.name" $ }}
automountServiceAccountToken: false
{{- if and (has "store" (last .)) (include "evenwire.ownClaim" $) }}
{{ include "evenwire.besideTheClaim" $ }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if and (has "store" (last .)) (include "evenwire.claim" $) }}
  - name: store
    persistentVolumeClaim: {claimName: {{ include "evenwire.claim" $ | quote }}}
  {{- end }}
  {{- if has "keys" (last .) }}
  - name: keys
    secret:
      secretName: {{ include "evenwire.keysSecret" $ | quote }}
      defaultMode: {{ 0440 }}
      items:
        - key: {{ $.Values.encryptionKeys.existingSecretKey | quote }}
          path: encryption-keys
  {{- end }}
  {{- if has "tls" (last .) }}
  - name: tls
    secret:
      secretName: {{ include "evenwire.tlsSecret" $ | quote }}
      defaultMode: {{ 0440 }}
  {{- end }}
  {{- if has "hooks" (last .) }}
  - name: hooks
    configMap:
      name: {{ include "evenwire.name" $ }}-hooks
      defaultMode: {{ 0555 }}
  {{- end }}
  {{- range $.Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* A container that uses the database, less its command. Takes (list $ VOLUMES). */}}
{{- define "evenwire.planeContainer" -}}
{{- $ := first . -}}
{{ include "evenwire.image" $ }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  {{- include "evenwire.settings" . | nindent 2 }}
  {{- range $.Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- range without (last .) "store" }}
  - {name: {{ . }}, mountPath: /etc/evenwire/{{ . }}, readOnly: true}
  {{- end }}
  {{- if and (has "store" (last .)) (include "evenwire.claim" $) }}
  - {name: store, mountPath: /var/lib/evenwire}
  {{- end }}
  {{- range $.Values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "evenwire.settings" -}}
{{- $ := first . -}}
{{- $name := include "evenwire.name" $ -}}
- {name: EVENWIRE_STATE, value: /tmp/state}
- {name: EVENWIRE_LOG_LEVEL, value: {{ $.Values.logLevel }}}
{{- range $server := list
  (list "postgresql" "DATABASE" "postgresql://evenwire:$(EVENWIRE_POSTGRESQL_PASSWORD)@%s-postgresql:5432/postgres")
  (list "redis" "BROKER" "redis://:$(EVENWIRE_REDIS_PASSWORD)@%s-redis:6379/0") }}
{{- $values := get $.Values (first $server) }}
{{- if $values.existingSecret }}
- name: EVENWIRE_{{ index $server 1 }}_URL
  valueFrom:
    secretKeyRef:
      name: {{ quote $values.existingSecret }}
      key: {{ quote $values.existingSecretKey }}
{{- else }}
{{ include "evenwire.password" (list $ (first $server)) }}
- name: EVENWIRE_{{ index $server 1 }}_URL
  value: {{ printf (last $server) $name }}
{{- end }}
{{- end }}
{{- if has "store" (last .) }}
{{ include "evenwire.storeSettings" $ }}
{{- end }}
{{- if has "keys" (last .) }}
- {name: EVENWIRE_ENCRYPTION_KEY_FILE, value: /etc/evenwire/keys/encryption-keys}
{{- end }}
{{- if has "hooks" (last .) }}
- {name: EVENWIRE_REPOINT_HOOK, value: /etc/evenwire/hooks/repoint}
{{- end }}
{{- with $.Values.keystoneUrl }}
- {name: EVENWIRE_KEYSTONE_URL, value: {{ quote . }}}
{{- end }}
{{- with $.Values.serviceDomain }}
- {name: EVENWIRE_SERVICE_DOMAIN, value: {{ quote . }}}
{{- end }}
{{- with $.Values.gateway.url }}
- {name: EVENWIRE_GATEWAY_URL, value: {{ quote . }}}
{{- end }}
{{- with $.Values.gateway.endpoint }}
- {name: EVENWIRE_GATEWAY_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- end }}

{{/* A bundled server's password, named so that no hook inherits it. Takes (list $ SERVER). */}}
{{- define "evenwire.password" -}}
- name: EVENWIRE_{{ last . | upper }}_PASSWORD
  valueFrom:
    secretKeyRef:
      name: {{ include "evenwire.name" (first .) }}-{{ last . }}
      key: password
{{- end }}

{{/* Holds a pod back until the migration job is done, so that its predecessor keeps running. */}}
{{- define "evenwire.awaitSchema" -}}
initContainers:
  - name: await-schema
    command: [evenwire, migrate, --check, --wait, "600"]
    {{- include "evenwire.planeContainer" (list . list) | nindent 4 }}
    resources: {{ toJson .Values.jobs.resources }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "evenwire.spread" -}}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "evenwire.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}
