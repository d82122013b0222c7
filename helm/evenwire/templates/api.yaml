{{- $api := list . "api" }}
{{- $scheme := include "evenwire.scheme" . }}
{{- $volumes := list "keys" "store" }}
{{- if include "evenwire.tlsSecret" . }}
{{- $volumes = append $volumes "tls" }}
{{- end }}
{{- /* Workers run the hook. The API has it only to know that guests may move. */}}
{{- if .Values.repointHook.script }}
{{- $volumes = append $volumes "hooks" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evenwire.metadata" $api | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- include "evenwire.selectedTemplate" $api | nindent 2 }}
    spec:
      {{- include "evenwire.planePod" (list . $volumes) | nindent 6 }}
      {{- include "evenwire.spread" $api | nindent 6 }}
      {{- include "evenwire.awaitSchema" . | nindent 6 }}
      containers:
        - name: api
          command:
            - evenwire
            - serve
            - --listen={{ ternary "[::]" "0.0.0.0" .Values.api.ipv6 }}:8470
            - --no-operator-token
            {{- if include "evenwire.tlsSecret" . }}
            - --tls-cert=/etc/evenwire/tls/tls.crt
            - --tls-key=/etc/evenwire/tls/tls.key
            {{- end }}
          {{- include "evenwire.planeContainer" (list . $volumes) | nindent 10 }}
          ports:
            - {name: api, containerPort: 8470}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ upper $scheme }}}
            timeoutSeconds: 8
          lifecycle:
            # Proxies go on sending to a pod for a moment after it has left the Service.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.api.resources }}
