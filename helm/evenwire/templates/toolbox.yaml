{{- if .Values.toolbox.enabled }}
{{- $toolbox := list . "toolbox" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evenwire.metadata" $toolbox | nindent 2 }}
spec:
  {{- include "evenwire.selectedTemplate" $toolbox | nindent 2 }}
    spec:
      {{- include "evenwire.planePod" (list . (list "keys" "store")) | nindent 6 }}
      terminationGracePeriodSeconds: 1
      containers:
        - name: toolbox
          command: [sleep, infinity]
          {{- include "evenwire.planeContainer" (list . (list "keys" "store")) | nindent 10 }}
          resources: {{ toJson .Values.jobs.resources }}
{{- end }}
