{{- if .Values.ingress.enabled }}
{{- /* These let hosts hold streams open, and tenants upload up to 2 GiB. Only ingress-nginx reads them. */}}
{{- $nginx := dict
  "nginx.ingress.kubernetes.io/backend-protocol" (include "evenwire.scheme" . | upper)
  "nginx.ingress.kubernetes.io/proxy-body-size" "2048m"
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-request-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "600"
  "nginx.ingress.kubernetes.io/proxy-send-timeout" "600" }}
{{- /* A URL may hold an object's name, which must stay out of logs. */}}
{{- $_ := set $nginx "nginx.ingress.kubernetes.io/enable-access-log" "false" }}
{{- with include "evenwire.ownTlsSecret" . }}
{{- $_ := set $nginx "nginx.ingress.kubernetes.io/proxy-ssl-secret" (printf "%s/%s" $.Release.Namespace .) }}
{{- $_ := set $nginx "nginx.ingress.kubernetes.io/proxy-ssl-name" (include "evenwire.apiHost" $) }}
{{- $_ := set $nginx "nginx.ingress.kubernetes.io/proxy-ssl-verify" "on" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "evenwire.metadata" (list . "api") | nindent 2 }}
  annotations:
    {{- mergeOverwrite $nginx .Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .Values.ingress.host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        # /metrics and the probes need no token, so they are not published.
        paths:
          {{- /* Some releases of ingress-nginx refuse an Exact path that has a dot. */}}
          {{- range $path, $type := dict "/v1" "Prefix" "/console" "Prefix" "/openapi.json" "ImplementationSpecific" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service:
                name: {{ include "evenwire.name" $ }}-api
                port: {name: api}
          {{- end }}
{{- end }}
