{{- if .Values.gateway.enabled }}
{{- $gateway := list . "gateway" }}
{{- $values := .Values.gateway }}
{{- $ownCa := include "evenwire.ownTlsSecret" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evenwire.metadata" $gateway | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  # A new pod is ready only once it has routes, so old ones stay while the control plane is down.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- include "evenwire.selectedTemplate" $gateway | nindent 2 }}
    spec:
      {{- include "evenwire.pod" (list . .Values.podSecurityContext) | nindent 6 }}
      {{- include "evenwire.spread" $gateway | nindent 6 }}
      automountServiceAccountToken: false
      volumes:
        - {name: state, emptyDir: {}}
        - name: token
          secret:
            secretName: {{ quote $values.tokenSecret }}
            defaultMode: {{ 0440 }}
            items: [{key: token, path: token}]
        {{- if $ownCa }}
        - name: ca
          secret:
            secretName: {{ $ownCa }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- else if $values.apiCaConfigMap }}
        - name: ca
          configMap: {name: {{ quote $values.apiCaConfigMap }}}
        {{- end }}
        {{- with $values.tlsSecret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: {{ 0440 }}
        {{- end }}
      containers:
        - name: gateway
          command:
            - evenwire-gateway
            - --url={{ $values.apiUrl | default (printf "https://%s:%v" (include "evenwire.apiHost" .) .Values.service.port) }}
            - --token-file=/etc/evenwire/token/token
            - --state=/var/lib/evenwire-gateway
            - --https=0.0.0.0:8443
            - --http=0.0.0.0:8080
            - --admin=0.0.0.0:8471
            {{- if $values.endpoint }}
            - --udp=0.0.0.0:4790
            {{- end }}
            {{- if or $ownCa $values.apiCaConfigMap }}
            - --ca-file=/etc/evenwire/ca/ca.crt
            {{- end }}
            {{- if $values.tlsSecret }}
            - --cert-file=/etc/evenwire/tls/tls.crt
            - --key-file=/etc/evenwire/tls/tls.key
            {{- end }}
            {{- range $name, $value := $values.acme }}
            {{- if $value }}
            - {{ printf "--acme-%s=%s" $name $value | quote }}
            {{- end }}
            {{- end }}
            {{- /* Helm would print a large number from a file as 1e+06, which JSON does not. */}}
            {{- range $name, $value := $values.options }}
            - {{ printf "--%s=%s" $name (toJson $value | trimAll "\"") | quote }}
            {{- end }}
          {{- include "evenwire.image" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /var/lib/evenwire-gateway}
            - {name: token, mountPath: /etc/evenwire/token, readOnly: true}
            {{- if or $ownCa $values.apiCaConfigMap }}
            - {name: ca, mountPath: /etc/evenwire/ca, readOnly: true}
            {{- end }}
            {{- if $values.tlsSecret }}
            - {name: tls, mountPath: /etc/evenwire/tls, readOnly: true}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 8471}
            {{- if $values.endpoint }}
            - {name: cells, containerPort: 4790, protocol: UDP}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: HTTP}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: HTTP}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Balancers go on sending to a pod for a moment after it has left the Service.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson $values.resources }}
{{- end }}
