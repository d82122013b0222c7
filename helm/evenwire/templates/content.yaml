{{- if include "evenwire.ownClaim" . }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "evenwire.metadata" (list . "content") | nindent 2 }}
  annotations:
    # The database's volume outlives an uninstall, and its releases refer to these files.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.store.bundled.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.store.bundled.storage }}}
{{- end }}
