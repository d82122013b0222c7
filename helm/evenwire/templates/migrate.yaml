{{- /*
The migration is an ordinary Job, and pods wait for the schema. A pre-install hook would run before
the bundled database exists, and a post-install hook would deadlock with --wait.

A Job cannot be changed, so each revision gets one with a new name. The name also depends on the
pod's spec, for tools that only render and so always see revision 1.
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
