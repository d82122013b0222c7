{{- if not .Values.redis.existingSecret }}
{{- $redis := list . "redis" }}
{{ include "evenwire.bundledService" (append $redis 6379) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evenwire.metadata" $redis | nindent 2 }}
spec:
  # The old pod ends before a new one starts, because two servers would split the queue.
  strategy: {type: Recreate}
  {{- include "evenwire.selectedTemplate" $redis | nindent 2 }}
    spec:
      {{- include "evenwire.bundledPod" . | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote .Values.redis.bundled.image }}
          {{- include "evenwire.confined" . | nindent 10 }}
          # Redis writes nothing to disk, because a lost message is sent again from its job's row.
          command:
            - sh
            - -ec
            - |
              echo "requirepass $EVENWIRE_REDIS_PASSWORD" > /tmp/redis.conf
              exec redis-server /tmp/redis.conf --save ''
          env:
            {{- include "evenwire.password" $redis | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          resources: {{ toJson .Values.redis.bundled.resources }}
{{- end }}
