{{/* The Service of a bundled server. Takes (list $ SERVER PORT). */}}
{{- define "evenwire.bundledService" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "evenwire.metadata" (initial .) | nindent 2 }}
spec:
  selector:
    {{- include "evenwire.selector" (initial .) | nindent 4 }}
  ports:
    - {name: {{ index . 1 }}, port: {{ last . }}}
{{- end }}

{{/* The spec of a bundled server's pod, less its containers. 999 is the server's user in both images. */}}
{{- define "evenwire.bundledPod" -}}
{{ include "evenwire.pod" (list . (dict "runAsUser" 999 "runAsGroup" 999 "fsGroup" 999)) }}
automountServiceAccountToken: false
volumes:
  - {name: tmp, emptyDir: {}}
{{- end }}
