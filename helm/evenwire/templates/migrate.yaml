{{- /*
This is no hook. One that ran before an install would find no bundled database, and one that ran
after it would deadlock with --wait. Pods wait for the schema instead.

A Job cannot change, so its name does: with each revision, and for tools that only render, with its pod.
*/}}
{{- define "evenwire.migratePod" -}}
metadata:
  {{- include "evenwire.podMetadata" (list . "migrate") | nindent 2 }}
spec:
  {{- include "evenwire.planePod" (list . list) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: migrate
      command: [evenwire, migrate, --wait, "600"]
      {{- include "evenwire.planeContainer" (list . list) | nindent 6 }}
      resources: {{ toJson .Values.jobs.resources }}
{{- end }}
{{- $pod := include "evenwire.migratePod" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "evenwire.name" . }}-migrate-{{ print .Release.Revision $pod | sha256sum | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "evenwire.labels" (list . "migrate") | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    {{- $pod | nindent 4 }}
