{{- if not .Values.postgresql.existingSecret }}
{{- $postgresql := list . "postgresql" }}
{{- $bundled := .Values.postgresql.bundled }}
{{ include "evenwire.bundledService" (append $postgresql 5432) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "evenwire.metadata" $postgresql | nindent 2 }}
spec:
  serviceName: {{ include "evenwire.name" . }}-postgresql
  {{- include "evenwire.selectedTemplate" $postgresql | nindent 2 }}
    spec:
      {{- include "evenwire.bundledPod" . | nindent 6 }}
      containers:
        - name: postgresql
          image: {{ quote $bundled.image }}
          {{- include "evenwire.confined" . | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              cd /var/lib/postgresql/data
              if [ ! -d cluster ]; then
                rm -rf draft
                printenv EVENWIRE_POSTGRESQL_PASSWORD | initdb draft --username=evenwire \
                  --pwfile=/dev/stdin --auth=scram-sha-256 --encoding=UTF8 --no-locale
                echo 'host all all all scram-sha-256' > draft/pg_hba.conf
                sync draft/pg_hba.conf
                mv draft cluster
              fi
              # Mounting the volume opens it to the pod's group, which PostgreSQL refuses.
              chmod 700 cluster
              exec postgres -D cluster --listen_addresses='*' --unix_socket_directories=/tmp \
                --max_connections=300
          env:
            {{- include "evenwire.password" $postgresql | nindent 12 }}
          ports:
            - {name: postgresql, containerPort: 5432}
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=evenwire, --dbname=postgres]}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: data, mountPath: /var/lib/postgresql/data}
          resources: {{ toJson $bundled.resources }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $bundled.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $bundled.storage }}}
{{- end }}
