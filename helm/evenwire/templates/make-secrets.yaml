{{- /* An upgrade makes only the certificate. A new encryption key or password in place of a lost one would not open the stored data. */}}
{{- define "evenwire.installHook" -}}
{{ include "evenwire.metadata" (list . "make-secrets") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- $name := include "evenwire.name" . }}
{{- $wanted := list }}
{{- if not .Values.encryptionKeys.existingSecret }}
{{- $wanted = append $wanted (printf "%s/encryption-keys" (include "evenwire.keysSecret" .)) }}
{{- end }}
{{- range $server := list "postgresql" "redis" }}
{{- if not (get $.Values $server).existingSecret }}
{{- $wanted = append $wanted (printf "%s-%s/password" $name $server) }}
{{- end }}
{{- end }}
{{- if .Release.IsUpgrade }}
{{- $wanted = list }}
{{- end }}
{{- with include "evenwire.ownTlsSecret" . }}
{{- $wanted = append $wanted (printf "%s/tls.crt/%s" . (include "evenwire.apiHost" $)) }}
{{- end }}
{{- $published := ternary (include "evenwire.ownTlsSecret" .) "" .Values.httpRoute.enabled }}
{{- if $wanted }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "evenwire.installHook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "evenwire.installHook" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  {{- with $published }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ . }}], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ . }}], verbs: [create, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "evenwire.installHook" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-make-secrets}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-make-secrets, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "evenwire.installHook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    metadata:
      {{- include "evenwire.podMetadata" (list . "make-secrets") | nindent 6 }}
    spec:
      {{- include "evenwire.pod" (list . .Values.podSecurityContext) | nindent 6 }}
      serviceAccountName: {{ $name }}-make-secrets
      restartPolicy: Never
      containers:
        - name: make-secrets
          command:
            - python
            - -c
            - |
              {{- .Files.Get "files/make_secrets.py" | trim | nindent 14 }}
          args: {{ toJson $wanted }}
          {{- with $published }}
          env: [{name: PUBLISH_CA_OF, value: {{ . }}}]
          {{- end }}
          {{- include "evenwire.image" . | nindent 10 }}
          resources: {{ toJson .Values.jobs.resources }}
{{- end }}
